"""Transforms of colour, tone and sharpness."""
