"""Rules for a user's own pipeline, behind `feedline-conform check` and `PipelineChecks`."""
