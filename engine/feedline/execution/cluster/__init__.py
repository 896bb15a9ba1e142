"""Runs a stage's tasks on a Ray cluster. Imported only when that executor is chosen."""
