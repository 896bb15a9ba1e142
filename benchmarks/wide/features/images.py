"""Makes the features that work on images, each with its twin in torchvision."""

from collections.abc import Callable
from typing import Any

from .. import data
from ..case import Feature, Loop, Size

Steps = Callable[[Any, int], Any]


def _channels_last(image: Any, *others: Any) -> tuple[Any, ...]:
    return image.movedim(-3, -1), *others


def _tensors(images: Any, interleaved: bool = False) -> list[Any]:
    """Channels-first tensors. torchvision's guide has resizes prefer interleaved memory."""
    import torch

    views = [torch.from_numpy(each).permute(2, 0, 1) for each in images]
    return views if interleaved else [each.contiguous() for each in views]


def import_v2() -> Any:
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
    return lambda size: _loop(_tensors(data.images(size)), theirs(import_v2(), size.side))


def mapped(steps: Steps, inputs: Callable[[Size], Any]) -> Callable[[Any, Size], Any]:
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
        return _loop(images, theirs(import_v2(), size.side), planar_result)

    return Feature(
        f"vision.{name}",
        mapped(steps, inputs),
        mindspore if isinstance(mindspore, bool) else mapped(mindspore, inputs),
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

        canvas, step = (size.side, size.side), theirs(import_v2(), size.side)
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
        return Loop(
            rows, None, getattr(import_v2(), theirs)(num_classes=data.CLASSES), _channels_last
        )

    return Feature(f"vision.{name}", build, True, loop, images=True, random=True, batches=True)
