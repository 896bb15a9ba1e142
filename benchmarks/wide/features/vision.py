"""The image transforms. Each entry gives the engines' steps, then torchvision's.

Both are functions of the module that holds the transforms and of the image's side.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import data
from ..case import Feature, Loop, Size

Steps = Callable[[Any, int], Any]
MEAN, STD = [124.0, 116.0, 104.0], [58.0, 57.0, 57.5]


def _channels_last(image: Any, *others: Any) -> tuple[Any, ...]:
    return image.movedim(-3, -1), *others


def _tensors(images: Any, interleaved: bool = False) -> list[Any]:
    """Channels-first tensors. torchvision's guide has resizes prefer interleaved memory."""
    import torch

    views = [torch.from_numpy(each).permute(2, 0, 1) for each in images]
    return views if interleaved else [each.contiguous() for each in views]


def _v2() -> Any:
    from torchvision.transforms import v2

    return v2


def _loop(inputs: Any, step: Callable[[Any], Any], planar_result: bool = False) -> Loop:
    def each_row(image: Any, label: int) -> tuple[Any, int]:
        result = step(image)
        # A crop is only a view of the dataset, where the engines hand over a row of its own.
        shared = hasattr(image, "untyped_storage") and (
            result.untyped_storage().data_ptr() == image.untyped_storage().data_ptr()
        )
        return result.clone() if shared else result, label

    rows = list(zip(inputs, data.labels(len(inputs)).tolist(), strict=True))
    return Loop(rows, each_row) if planar_result else Loop(rows, each_row, None, _channels_last)


def image_loop(theirs: Steps) -> Callable[[Size], Loop]:
    return lambda size: _loop(_tensors(data.images(size)), theirs(_v2(), size.side))


def _mapped(steps: Steps, inputs: Callable[[Size], Any]) -> Callable[[Any, Size], Any]:
    return lambda ds, size: data.labelled(ds, inputs(size)).map(steps(ds.vision, size.side), "x")


def transform(
    name: str,
    steps: Steps,
    theirs: Steps | None = None,
    *,
    inputs: Callable[[Size], Any] = data.images,
    given: Callable[[Any], Any] | None = None,
    planar_result: bool = False,
    mindspore: Steps | bool = True,
    random: bool = False,
) -> Feature:
    """`given` turns the inputs into what torchvision's step takes."""

    def loop(size: Size) -> Loop:
        assert theirs
        images = given(inputs(size)) if given else _tensors(inputs(size), "Resize" in name)
        return _loop(images, theirs(_v2(), size.side), planar_result)

    return Feature(
        f"vision.{name}",
        _mapped(steps, inputs),
        mindspore if isinstance(mindspore, bool) else _mapped(mindspore, inputs),
        theirs and loop,
        images=True,
        random=random or name.startswith("Rand"),
    )


def with_boxes(name: str, steps: Steps, theirs: Steps) -> Feature:
    def build(ds: Any, size: Size) -> Any:
        rows = data.source(ds, x=data.images(size), boxes=data.boxes(size))
        return rows.map(steps(ds.vision, size.side), ["x", "boxes"])

    def mindspore(ds: Any, size: Size) -> Any:
        # MindSpore moves boxes in the source's own memory, so each epoch needs fresh ones.
        def fresh_rows() -> Any:
            return zip(data.images(size), data.boxes(size).copy(), strict=True)

        rows = ds.GeneratorDataset(fresh_rows, ["x", "boxes"], shuffle=False)
        return rows.map(steps(ds.vision, size.side), ["x", "boxes"])

    def loop(size: Size) -> Loop:
        from torchvision.tv_tensors import BoundingBoxes

        canvas, step = (size.side, size.side), theirs(_v2(), size.side)
        boxes = [BoundingBoxes(b, format="XYWH", canvas_size=canvas) for b in data.boxes(size)]
        rows = list(zip(_tensors(data.images(size), "Resize" in name), boxes, strict=True))

        def each_row(*row: Any) -> tuple[Any, Any]:
            image, moved = step(*row)
            return image.clone() if image._base is not None else image, moved.data

        return Loop(rows, each_row, None, _channels_last)

    drops_boxes = name == "RandomResizedCropWithBBox"
    options = {"random": "Random" in name, "ragged": drops_boxes}
    return Feature(f"vision.{name}", build, mindspore, loop, images=True, **options)


def mixer(name: str, make: Callable[[Any], Any], theirs: str) -> Feature:
    def build(ds: Any, size: Size) -> Any:
        rows = data.labelled(ds, data.float_images(size))
        batches = rows.map(ds.transforms.OneHot(data.CLASSES), "label").batch(size.image_batch)
        return batches.map(make(ds.vision), ["x", "label"])

    def loop(size: Size) -> Loop:
        images = _tensors(data.float_images(size))
        rows = list(zip(images, data.labels(size.images).tolist(), strict=True))
        return Loop(rows, None, getattr(_v2(), theirs)(num_classes=data.CLASSES), _channels_last)

    return Feature(f"vision.{name}", build, True, loop, images=True, random=True, batches=True)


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
    transform("RandAugment", *[lambda v, n: v.RandAugment()] * 2),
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
        lambda v, n: v.from_torchvision(_crop_and_flip(_v2(), n)),
        _crop_and_flip,
        mindspore=False,
        random=True,
    ),
    Feature(
        "vision.from_albumentations",
        _mapped(lambda v, n: v.from_albumentations(_albumentations(n)), data.images),
        False,
        _albumentations_loop,
        images=True,
        random=True,
    ),
]

FEATURES = [*DECODING, *GEOMETRY, *VALUES, *COLOUR, *ERASING, *BOXES, *WRAPPERS]
