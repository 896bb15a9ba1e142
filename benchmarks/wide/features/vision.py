"""The image transforms. Each entry gives the engines' steps, then torchvision's.

Both are functions of the module that holds the transforms and of the image's side.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .. import data
from ..case import Feature, Loop, Size
from .images import Steps, import_v2, mapped, mixer, transform, with_boxes

MEAN, STD = [124.0, 116.0, 104.0], [58.0, 57.0, 57.5]


def _functional(name: str, *arguments: Any, **options: Any) -> Steps:
    def make(v2: Any, side: int) -> Any:
        function = getattr(v2.functional, name)
        return lambda image: function(image, *arguments, **options)

    return make


def _from_numpy(arrays: Any) -> list[Any]:
    import torch

    return list(map(torch.from_numpy, arrays))


def _decode(file: Any) -> Any:
    from torchvision.io import decode_jpeg

    return decode_jpeg(file)


def _to_float(v2: Any, scale: bool) -> Any:
    import torch

    return v2.ToDtype(torch.float32, scale=scale)


def _through_pil(make: Callable[[Any], Any]) -> Steps:
    """MindSpore has some transforms for PIL images alone."""
    return lambda v, n: [v.ToPIL(), make(v), v.ToNumpy()]


def _albumentations(side: int) -> Any:
    import albumentations

    crop = albumentations.RandomCrop(most(side), most(side))
    return albumentations.Compose([crop, albumentations.HorizontalFlip()])


def _albumentations_loop(size: Size) -> Loop:
    step = _albumentations(size.side)
    rows = list(zip(data.images(size), data.labels(size.images).tolist(), strict=True))
    return Loop(rows, lambda image, label: (np.array(step(image=image)["image"]), label))


def _crop_and_flip(v2: Any, side: int) -> Any:
    return v2.Compose([v2.RandomCrop(most(side)), v2.RandomHorizontalFlip()])


def most(side: int) -> int:
    return side * 3 // 4


def _square(side: int) -> tuple[int, int]:
    return most(side), most(side)


DECODING = [
    transform(
        "Decode",
        lambda v, n: v.Decode(),
        lambda v, n: _decode,
        inputs=data.jpegs,
        given=_from_numpy,
    ),
    transform(
        "RandomCropDecodeResize",
        lambda v, n: v.RandomCropDecodeResize(most(n)),
        lambda v, n: v.Compose([_decode, v.RandomResizedCrop(most(n), antialias=False)]),
        inputs=data.jpegs,
        given=_from_numpy,
    ),
]

GEOMETRY = [
    transform(
        "Resize", lambda v, n: v.Resize(most(n)), lambda v, n: v.Resize(most(n), antialias=False)
    ),
    transform(
        "Resize ragged",
        lambda v, n: v.Resize(_square(n)),
        lambda v, n: v.Resize(_square(n), antialias=False),
        inputs=data.ragged_images,
    ),
    transform(
        "Resize antialiased",
        lambda v, n: v.Resize(most(n), v.Inter.PILCUBIC),
        lambda v, n: v.Resize(most(n), v.InterpolationMode.BICUBIC),
    ),
    transform(
        "RandomResizedCrop",
        lambda v, n: v.RandomResizedCrop(most(n)),
        lambda v, n: v.RandomResizedCrop(most(n), antialias=False),
    ),
    transform(
        "Crop",
        lambda v, n: v.Crop((2, 3), most(n)),
        lambda v, n: _functional("crop", 2, 3, *_square(n))(v, n),
    ),
    transform("CenterCrop", *[lambda v, n: v.CenterCrop(most(n))] * 2),
    transform(
        "CenterCrop ragged", *[lambda v, n: v.CenterCrop(n // 2)] * 2, inputs=data.ragged_images
    ),
    transform("RandomCrop", *[lambda v, n: v.RandomCrop(most(n))] * 2),
    transform("RandomCrop padded", *[lambda v, n: v.RandomCrop(n, 4)] * 2),
    transform("Pad", *[lambda v, n: v.Pad(4)] * 2),
    transform("HorizontalFlip", lambda v, n: v.HorizontalFlip(), _functional("horizontal_flip")),
    transform("VerticalFlip", lambda v, n: v.VerticalFlip(), _functional("vertical_flip")),
    transform("RandomHorizontalFlip", *[lambda v, n: v.RandomHorizontalFlip()] * 2),
    transform("RandomVerticalFlip", *[lambda v, n: v.RandomVerticalFlip()] * 2),
    transform("Rotate", lambda v, n: v.Rotate(30), _functional("rotate", 30)),
    transform("RandomRotation", *[lambda v, n: v.RandomRotation(30)] * 2),
    transform(
        "Affine",
        lambda v, n: v.Affine(15, (0, 0), 1.2, 0),
        _functional("affine", 15, [0, 0], 1.2, [0]),
    ),
    transform("RandomAffine", *[lambda v, n: v.RandomAffine(15, scale=(0.9, 1.1))] * 2),
]

VALUES = [
    transform(
        "ToTensor",
        lambda v, n: v.ToTensor(),
        lambda v, n: v.Compose([v.ToImage(), _to_float(v, True), v.ToPureTensor()]),
        given=list,
        planar_result=True,
    ),
    transform("Rescale", lambda v, n: v.Rescale(1 / 255, 0), lambda v, n: _to_float(v, True)),
    transform(
        "Normalize",
        lambda v, n: v.Normalize(MEAN, STD),
        lambda v, n: v.Compose([_to_float(v, False), v.Normalize(MEAN, STD, inplace=True)]),
    ),
    transform(
        "Normalize floats",
        *[lambda v, n: v.Normalize([0.4] * 3, [0.2] * 3)] * 2,
        inputs=data.float_images,
    ),
    transform(
        "HWC2CHW",
        lambda v, n: v.HWC2CHW(),
        lambda v, n: v.Compose([v.ToImage(), v.ToPureTensor()]),
        given=list,
        planar_result=True,
    ),
    transform(
        "ToPIL",
        lambda v, n: [v.ToPIL(), v.ToTensor()],
        lambda v, n: v.Compose([v.ToPILImage(), v.PILToTensor(), _to_float(v, True)]),
        given=list,
        planar_result=True,
    ),
    transform(
        "ToNumpy",
        lambda v, n: [v.ToPIL(), v.ToNumpy()],
        lambda v, n: v.Compose([v.ToPILImage(), v.PILToTensor()]),
        given=list,
    ),
]

COLOUR = [
    transform(
        "AdjustBrightness",
        lambda v, n: v.AdjustBrightness(1.3),
        _functional("adjust_brightness", 1.3),
    ),
    transform(
        "AdjustContrast", lambda v, n: v.AdjustContrast(1.3), _functional("adjust_contrast", 1.3)
    ),
    transform(
        "AdjustSaturation",
        lambda v, n: v.AdjustSaturation(1.3),
        _functional("adjust_saturation", 1.3),
    ),
    transform(
        "AdjustSharpness",
        lambda v, n: v.AdjustSharpness(1.7),
        _functional("adjust_sharpness", 1.7),
    ),
    transform("AdjustHue", lambda v, n: v.AdjustHue(0.2), _functional("adjust_hue", 0.2)),
    transform("AdjustGamma", lambda v, n: v.AdjustGamma(0.7), _functional("adjust_gamma", 0.7)),
    transform(
        "RandomColorAdjust",
        lambda v, n: v.RandomColorAdjust(0.4, 0.4, 0.4, 0.1),
        lambda v, n: v.ColorJitter(0.4, 0.4, 0.4, 0.1),
    ),
    transform(
        "Grayscale",
        *[lambda v, n: v.Grayscale(3)] * 2,
        mindspore=_through_pil(lambda v: v.Grayscale(3)),
    ),
    transform(
        "RandomGrayscale",
        *[lambda v, n: v.RandomGrayscale(0.5)] * 2,
        mindspore=_through_pil(lambda v: v.RandomGrayscale(0.5)),
    ),
    transform("GaussianBlur", *[lambda v, n: v.GaussianBlur(5, 1.5)] * 2),
    transform("Invert", lambda v, n: v.Invert(), _functional("invert")),
    transform("Solarize", lambda v, n: v.Solarize((128, 255)), _functional("solarize", 128)),
    transform("Posterize", lambda v, n: v.Posterize(3), _functional("posterize", 3)),
    transform("AutoContrast", lambda v, n: v.AutoContrast(), _functional("autocontrast")),
    transform("Equalize", lambda v, n: v.Equalize(), _functional("equalize")),
    replace(transform("RandAugment", *[lambda v, n: v.RandAugment()] * 2), checked_epochs=12),
]

ERASING = [
    transform(
        "Erase",
        lambda v, n: v.Erase(2, 3, n // 4, n // 4),
        lambda v, n: _functional("erase", 2, 3, n // 4, n // 4, 0)(v, n),
    ),
    transform(
        "CutOut",
        lambda v, n: v.CutOut(n // 4),
        lambda v, n: v.RandomErasing(1, (1 / 16, 1 / 16), (1, 1)),
        random=True,
    ),
    transform(
        "RandomErasing",
        *[lambda v, n: v.RandomErasing()] * 2,
        inputs=data.planar_images,
        given=_from_numpy,
        planar_result=True,
    ),
    mixer("MixUpBatch", lambda v: v.MixUpBatch(), "MixUp"),
    mixer("CutMixBatch", lambda v: v.CutMixBatch(v.ImageBatchFormat.NHWC), "CutMix"),
]

BOXES = [
    with_boxes(
        "ResizeWithBBox",
        lambda v, n: v.ResizeWithBBox(most(n)),
        lambda v, n: v.Resize(most(n), antialias=False),
    ),
    with_boxes(
        "RandomResizedCropWithBBox",
        lambda v, n: v.RandomResizedCropWithBBox(most(n)),
        lambda v, n: v.RandomResizedCrop(most(n), antialias=False),
    ),
    with_boxes(
        "RandomCropWithBBox",
        lambda v, n: v.RandomCropWithBBox(most(n)),
        lambda v, n: v.RandomCrop(most(n)),
    ),
    with_boxes(
        "RandomHorizontalFlipWithBBox",
        lambda v, n: v.RandomHorizontalFlipWithBBox(),
        lambda v, n: v.RandomHorizontalFlip(),
    ),
    with_boxes(
        "RandomVerticalFlipWithBBox",
        lambda v, n: v.RandomVerticalFlipWithBBox(),
        lambda v, n: v.RandomVerticalFlip(),
    ),
]

WRAPPERS = [
    transform(
        "from_torchvision",
        lambda v, n: v.from_torchvision(_crop_and_flip(import_v2(), n)),
        _crop_and_flip,
        mindspore=False,
        random=True,
    ),
    Feature(
        "vision.from_albumentations",
        mapped(lambda v, n: v.from_albumentations(_albumentations(n)), data.images),
        False,
        _albumentations_loop,
        images=True,
        random=True,
    ),
]

FEATURES = [*DECODING, *GEOMETRY, *VALUES, *COLOUR, *ERASING, *BOXES, *WRAPPERS]
