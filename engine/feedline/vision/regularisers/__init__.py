"""Erasing, mixing and augmentation policies."""
