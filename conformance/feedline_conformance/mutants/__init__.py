"""Deliberately broken engines, which prove that the scenarios can fail."""
