"""Tells apart the columns that come with an image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from feedline.blocks.column import Array
from feedline.vision.images import Picture, check_image, size_of

_BOX_FIELDS = range(4, 17)


class Targets(NamedTuple):
    """Places among the columns after the image."""

    mask: int | None
    boxes: int | None
    labels: Sequence[int]

    def keep_boxes(self, others: list[Array], places: Array, numbers: Array) -> None:
        """Keep the boxes with these numbers, at their new places, and their labels."""
        assert self.boxes is not None
        for at in (self.boxes, *self.labels):
            others[at] = others[at][numbers]
        boxes = others[self.boxes]
        others[self.boxes] = boxes = boxes if boxes.dtype.kind == "f" else boxes.astype(np.float32)
        boxes[:, :4] = places


def targets_of(image: Picture, others: Sequence[Array]) -> Targets:
    """A mask has the image's size, boxes are (n, 4 to 16), and labels have one value a box."""
    check_image(image)
    if isinstance(image, np.ndarray) and image.ndim > 3:
        raise ValueError(f"expected one image, got shape {image.shape}; put this step before batch")
    mask = boxes = None
    labels = []
    for at, value in enumerate(others):
        if mask is None and value.shape[:2] == size_of(image):
            mask = at
        elif boxes is None and value.ndim == 2 and value.shape[1] in _BOX_FIELDS:
            boxes = at
        elif boxes is not None and value.shape in ((len(others[boxes]),), (len(others[boxes]), 1)):
            labels.append(at)
        else:
            raise ValueError(
                f"input column {at + 2} has shape {value.shape}. After an image of size "
                f"{size_of(image)} may come a mask of that size, boxes of shape (n, 4 to 16) "
                "and, after the boxes, labels of shape (n,)"
            )
    return Targets(mask, boxes, labels)
