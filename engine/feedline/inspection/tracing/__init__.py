"""A copy of a plan that records which step does what, for `explain` and `profile`."""
