"""One run of the scenarios: collecting its results, and showing them."""
