"""Transforms of size and position."""
