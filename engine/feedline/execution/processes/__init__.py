"""Worker processes, which the runner's threads borrow for Python code that holds the GIL."""
