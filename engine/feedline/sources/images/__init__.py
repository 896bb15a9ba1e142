"""The image datasets. One module for each format."""
