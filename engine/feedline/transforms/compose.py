"""Transforms made of other transforms."""

from collections.abc import Sequence

from feedline.blocks.block import Block
from feedline.draws import Draws
from feedline.transforms.base import Chain, Transform
from feedline.transforms.function import Operations, as_transforms


class Compose(Transform):
    """Apply transforms and callables in order, exactly as a list given to `map` would."""

    def __init__(self, transforms: Operations) -> None:
        self.transforms = as_transforms("transforms", transforms)
        self.random = any(each.random for each in self.transforms)
        self.calls_python = any(each.calls_python for each in self.transforms)

    def flatten(self) -> Sequence[Transform]:
        return [each for transform in self.transforms for each in transform.flatten()]

    def run(self, block: Block, draws: Draws) -> Block:
        return Chain(self.transforms).run(block, draws)
