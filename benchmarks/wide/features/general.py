"""The transforms for any kind of column, and those for text."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import data
from ..case import Feature, Size
from .images import image_loop
from .vision import most

Steps = Callable[[Any, Size], Any]


def transform(
    name: str,
    steps: Steps,
    inputs: Callable[[Size], Any] = data.numbers,
    outputs: list[str] | None = None,
    **options: Any,
) -> Feature:
    """`steps` is given the module that holds the transform."""

    def build(ds: Any, size: Size) -> Any:
        module = getattr(ds, name.partition(".")[0])
        return data.labelled(ds, inputs(size)).map(steps(module, size), "x", outputs)

    return Feature(name, build, random="Random" in name, **options)


def on_images(name: str, *arguments: Any) -> Feature:
    """A transform of transforms, which torchvision has too."""

    def members(module: Any, side: int) -> list[Any]:
        return [module.RandomHorizontalFlip(), module.RandomCrop(side, side - most(side))]

    def build(ds: Any, size: Size) -> Any:
        step = getattr(ds.transforms, name)(members(ds.vision, size.side), *arguments)
        return data.labelled(ds, data.images(size)).map(step, "x")

    loop = image_loop(lambda v2, side: getattr(v2, name)(members(v2, side), *arguments))
    return Feature(f"transforms.{name} images", build, True, loop, images=True, random=True)


def _two_steps(t: Any, size: Size) -> list[Any]:
    return [t.PadEnd([size.values], 0), t.Slice(slice(size.values))]


def _classes(size: Size) -> np.ndarray:
    return data.numbers(size)[:, 0] % size.values


def _vocab(text: Any) -> Any:
    return text.Vocab.from_list(data.WORDS[::2], ["<unk>"])


def _joining(t: Any, size: Size) -> Any:
    return t.Concatenate(0, np.int32([1]), np.int32([2]))


GENERAL = [
    transform("transforms.TypeCast", lambda t, size: t.TypeCast(np.float32)),
    transform(
        "transforms.TypeCast ragged",
        lambda t, size: t.TypeCast(np.float32),
        data.ragged_numbers,
        ragged=True,
    ),
    transform("transforms.OneHot", lambda t, size: t.OneHot(size.values), _classes),
    transform("transforms.Fill", lambda t, size: t.Fill(7)),
    transform("transforms.Mask", lambda t, size: t.Mask(t.Relational.GT, 500)),
    transform("transforms.Mask strings", lambda t, size: t.Mask(t.Relational.GT, "n"), data.tokens),
    transform("transforms.Slice", lambda t, size: t.Slice(slice(size.values // 2))),
    transform(
        "transforms.Slice ragged",
        lambda t, size: t.Slice(slice(size.values // 2)),
        data.ragged_numbers,
    ),
    transform(
        "transforms.Slice strings", lambda t, size: t.Slice(slice(1, size.words)), data.tokens
    ),
    transform(
        "transforms.PadEnd ragged",
        lambda t, size: t.PadEnd([size.values], -1),
        data.ragged_numbers,
    ),
    transform(
        "transforms.PadEnd strings", lambda t, size: t.PadEnd([size.words + 2], "_"), data.tokens
    ),
    transform("transforms.Concatenate", _joining),
    transform("transforms.Concatenate ragged", _joining, data.ragged_numbers, ragged=True),
    transform("transforms.Duplicate", lambda t, size: t.Duplicate(), outputs=["x", "copy"]),
    transform(
        "transforms.Unique",
        lambda t, size: t.Unique(),
        # MindSpore's takes no row of one axis.
        lambda size: data.numbers(size)[:, None],
        outputs=["x", "places", "counts"],
        ragged=True,
    ),
    transform("transforms.Compose", lambda t, size: t.Compose(_two_steps(t, size))),
    transform("transforms.RandomApply", lambda t, size: t.RandomApply(_two_steps(t, size))),
    transform("transforms.RandomChoice", lambda t, size: t.RandomChoice(_two_steps(t, size))),
    transform("transforms.RandomOrder", lambda t, size: t.RandomOrder(_two_steps(t, size))),
    on_images("Compose"),
    on_images("RandomApply", 0.5),
    on_images("RandomChoice"),
    on_images("RandomOrder"),
]

TEXT = [
    transform(
        "text.WhitespaceTokenizer",
        lambda t, size: t.WhitespaceTokenizer(),
        data.sentences,
        ragged=True,
    ),
    transform(
        "text.PythonTokenizer",
        lambda t, size: t.PythonTokenizer(str.split),
        data.sentences,
        ragged=True,
    ),
    transform("text.Lookup", lambda t, size: t.Lookup(_vocab(t), "<unk>"), data.tokens),
    transform(
        "text.Lookup ragged",
        lambda t, size: [t.WhitespaceTokenizer(), t.Lookup(_vocab(t), "<unk>")],
        data.sentences,
        ragged=True,
    ),
]

FEATURES = [*GENERAL, *TEXT]
