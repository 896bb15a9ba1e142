"""Parquet files, read through PyArrow. Only `dataset` may be imported eagerly."""
