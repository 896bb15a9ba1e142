"""The device queue: a bounded hand-off from a pipeline to a training loop."""
