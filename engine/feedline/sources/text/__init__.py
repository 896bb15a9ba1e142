"""Sources that read files line by line: plain text, CSV and CLUE."""
