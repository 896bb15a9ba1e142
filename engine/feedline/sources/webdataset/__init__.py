"""WebDataset tar shards. Only `dataset` may be imported eagerly."""
