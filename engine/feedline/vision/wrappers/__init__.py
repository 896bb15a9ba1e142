"""Other libraries' image transforms as steps of a pipeline."""
