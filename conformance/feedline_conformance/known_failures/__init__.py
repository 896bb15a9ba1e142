"""Lists of the scenarios that an engine is known to fail, and the peers' own lists."""
