"""The datasets that read files and Python objects. One module for each format."""
