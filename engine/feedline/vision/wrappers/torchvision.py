"""torchvision transforms."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from feedline import arguments, extras
from feedline.blocks.column import Array
from feedline.blocks.convert import is_pil_image
from feedline.draws import rng
from feedline.plan.describe import name_of
from feedline.vision import opencv
from feedline.vision.images import Picture, size_of, to_pil
from feedline.vision.wrappers.targets import Targets, targets_of

_MAKE_TENSORS = frozenset({"ToTensor", "PILToTensor", "ToImage"})
_V1_MODULE = "torchvision.transforms.transforms"


def _steps(transform: Any) -> Iterator[Any]:
    yield transform
    inner = transform.children() if name_of(type(transform)) == "Sequential" else ()
    for each in getattr(transform, "transforms", inner):
        yield from _steps(each)


def _channels_first(pixels: Array) -> Any:
    import torch

    return torch.from_numpy(opencv.split(pixels))


def _channels_last(tensor: Any, rank: int) -> Array:
    planes = np.asarray(tensor)
    pixels = opencv.merge(planes) if planes.ndim == 3 else np.moveaxis(planes, -3, -1)
    return pixels[..., 0] if rank == 2 and pixels.shape[-1] == 1 else pixels


class _Torchvision:
    def __init__(self, transform: Callable[..., Any]) -> None:
        self.__name__ = f"from_torchvision({name_of(transform)})"
        self.transform = transform
        names = [name_of(type(step)) for step in _steps(transform)]
        converters = [name for name in names if name in _MAKE_TENSORS or name == "ToPILImage"]
        # A recipe that makes tensors was written for PIL images, and means its CHW result.
        self._wants_pil = bool(converters) and converters[0] in _MAKE_TENSORS
        self._makes_tensors = not _MAKE_TENSORS.isdisjoint(converters)

    def __call__(self, image: Picture, *columns: Any) -> tuple[Any, ...]:
        from feedline.vision.wrappers.torch_draws import OwnGenerator

        others = list(map(np.asarray, columns))
        targets = targets_of(image, others)
        given = self._given(image, wrap=bool(others))
        target = _target(targets, others, size_of(image))
        with OwnGenerator(int(rng().integers(2**63))):
            if not others:
                return (self._returned(self.transform(given), image),)
            result, target = self.transform(given, target)
        if targets.mask is not None:
            others[targets.mask] = _channels_last(target["masks"][0], others[targets.mask].ndim)
        if targets.boxes is not None:
            targets.keep_boxes(others, np.asarray(target["boxes"]), np.asarray(target["labels"]))
        return self._returned(result, image), *others

    def _given(self, image: Picture, wrap: bool) -> Any:
        from torchvision import tv_tensors

        if is_pil_image(image):
            return image
        if self._wants_pil and image.dtype == np.uint8 and image.shape[2:] <= (4,):
            return to_pil(image)
        tensor = _channels_first(image)
        return tv_tensors.Image(tensor) if wrap else tensor

    def _returned(self, result: Any, image: Picture) -> Picture:
        if isinstance(result, list | tuple):
            return np.stack([self._returned(each, image) for each in result])
        if is_pil_image(result):
            return result if is_pil_image(image) else np.asarray(result)
        if self._makes_tensors or is_pil_image(image) or result.ndim < 3:
            return np.asarray(result)
        return _channels_last(result, image.ndim)


def _target(targets: Targets, others: list[Array], size: tuple[int, int]) -> dict[str, Any]:
    import torch
    from torchvision import tv_tensors

    target = {}
    if targets.mask is not None:
        # With as many masks as boxes, a dropped box would take the mask with it.
        copies = 2 if targets.boxes is not None and len(others[targets.boxes]) == 1 else 1
        target["masks"] = tv_tensors.Mask(
            torch.stack([_channels_first(others[targets.mask])] * copies)
        )
    if targets.boxes is not None:
        places = torch.tensor(others[targets.boxes][:, :4], dtype=torch.float32)
        target["boxes"] = tv_tensors.BoundingBoxes(places, format="XYWH", canvas_size=size)
        # Each box's label is its number, which tells afterwards which of them are left.
        target["labels"] = torch.arange(len(places))
    return target


def from_torchvision(transform: Callable[..., Any]) -> Callable[..., Any]:
    """A torchvision transform as a step of `map`, seeded for each row from `rng()`.

    The input columns are an image and, for v2, optionally its mask, its boxes and their labels.
    The image comes back as HWC unless the transform holds `ToTensor`, `PILToTensor` or `ToImage`.
    """
    for step in _steps(arguments.function("transform", transform)):
        kind = type(step)
        if kind.__module__ == _V1_MODULE and kind.__name__ in ("RandomChoice", "RandomOrder"):
            raise ValueError(
                f"{kind.__name__} draws from Python's global generator, which threads share; "
                f"use torchvision.transforms.v2.{kind.__name__}"
            )
    extras.require("torchvision", "from_torchvision()")
    return _Torchvision(transform)
