"""Sources that read no files: arrays in memory, and made-up rows."""
