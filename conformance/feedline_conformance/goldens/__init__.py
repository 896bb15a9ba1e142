"""Goldens: the MD5, shape and dtype of every value that a pipeline yields."""
