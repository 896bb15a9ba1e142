"""Seeing a pipeline: its plan, its time, its rows and its cache. Imported only on use."""
