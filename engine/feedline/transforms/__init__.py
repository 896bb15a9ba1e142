"""Transforms for any kind of column."""

from feedline.transforms.branching import RandomApply, RandomChoice, RandomOrder
from feedline.transforms.compose import Compose
from feedline.transforms.constants import Fill, Mask, Relational
from feedline.transforms.fan_out import Duplicate, Unique
from feedline.transforms.function import not_random
from feedline.transforms.one_hot import OneHot
from feedline.transforms.pointwise import TypeCast
from feedline.transforms.shaping import Concatenate, PadEnd, Slice

__all__ = [
    "Compose",
    "Concatenate",
    "Duplicate",
    "Fill",
    "Mask",
    "OneHot",
    "PadEnd",
    "RandomApply",
    "RandomChoice",
    "RandomOrder",
    "Relational",
    "Slice",
    "TypeCast",
    "Unique",
    "not_random",
]
