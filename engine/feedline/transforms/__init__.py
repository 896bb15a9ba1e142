"""Transforms for any kind of column."""

from feedline.transforms.compose import Compose
from feedline.transforms.function import not_random
from feedline.transforms.pointwise import TypeCast

__all__ = ["Compose", "TypeCast", "not_random"]
