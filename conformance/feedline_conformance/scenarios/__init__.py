"""The scenarios: ordinary pytest tests, each with a stable id and the rule that it checks."""
