"""A seeded run of faults against one cache server and eight clients: `python -m cache_chaos`."""
