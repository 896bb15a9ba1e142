"""One run of the scenarios, and the results that it collects."""
