"""One small class for each step of a plan."""
