"""Albumentations transforms."""

import copy
import random
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from feedline import arguments
from feedline.draws import rng
from feedline.vision import opencv
from feedline.vision.images import Picture
from feedline.vision.wrappers.targets import targets_of


class _Albumentations:
    def __init__(self, transform: Any) -> None:
        self.__name__ = f"from_albumentations({type(transform).__name__})"
        self.transform = transform
        self._own = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        marks = {"random": self.random} if hasattr(self, "random") else None
        return type(self), (self.transform,), marks

    def _seeded(self) -> Any:
        # A transform keeps its generators and its last parameters, so each thread has a copy.
        if not hasattr(self._own, "transform"):
            self._own.transform = copy.deepcopy(self.transform)
        generator = rng()
        self._own.transform.set_random_state(generator, random.Random(generator.bytes(16)))
        return self._own.transform

    def __call__(self, image: Picture, *columns: Any) -> tuple[Any, ...]:
        others = list(map(np.asarray, columns))
        targets = targets_of(image, others)
        inputs = {"image": np.asarray(image)}
        if targets.mask is not None:
            inputs["mask"] = others[targets.mask]
        if targets.boxes is not None:
            boxes = others[targets.boxes]
            # Each box carries its number, which tells afterwards which of them are left.
            numbers = np.arange(len(boxes))
            inputs["bboxes"] = np.column_stack([boxes[:, :4], numbers]).astype(np.float32)
            inputs |= dict.fromkeys(self._label_fields(), numbers)
        with opencv.single_threaded:
            outputs = self._seeded()(**inputs)
        if targets.mask is not None:
            others[targets.mask] = np.asarray(outputs["mask"])
        if targets.boxes is not None:
            moved = np.asarray(outputs["bboxes"], np.float32).reshape(-1, 5)
            targets.keep_boxes(others, moved[:, :4], moved[:, 4].astype(np.int64))
        return np.asarray(outputs["image"]), *others

    def _label_fields(self) -> list[str]:
        processor = getattr(self.transform, "processors", {}).get("bboxes")
        if processor is None:
            raise ValueError('boxes need Compose(..., bbox_params=BboxParams("coco"))')
        return list(processor.params.label_fields or ())


def from_albumentations(transform: Any) -> Callable[..., Any]:
    """An Albumentations transform as a step of `map`, seeded for each row from `rng()`.

    The input columns are an image and, optionally, its mask, its boxes and their labels.
    """
    if not hasattr(transform, "set_random_state"):
        raise arguments.wrong_type("transform", "a transform of Albumentations 2", transform)
    return _Albumentations(transform)
