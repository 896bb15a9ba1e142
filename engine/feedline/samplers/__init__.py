"""Samplers: which rows of a random-access source an epoch visits."""
