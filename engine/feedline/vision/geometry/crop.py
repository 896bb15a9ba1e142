"""Cropping and padding: both show an image through a frame, which may reach beyond its edges."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from feedline import arguments
from feedline.blocks import pool
from feedline.blocks.column import Column, Index, read_only
from feedline.blocks.listed import Listed
from feedline.blocks.strided import Strided
from feedline.draws import Draws
from feedline.vision import checks, limits
from feedline.vision.geometry.windows import (
    WindowTransform,
    channels_first,
    image_axes,
    sizes_of,
)
from feedline.vision.images import cut, holds_pil, per_channel
from feedline.vision.modes import Border

Padding = int | Sequence[int]

_LARGE_BYTES = 1 << 16


class _Framing(WindowTransform):
    padding_mode = Border.CONSTANT
    fill_value: Sequence[int] = (0,)

    @abstractmethod
    def place(self, sizes: Index, draws: Draws) -> tuple[ArrayLike, ArrayLike]:
        """The (top, left) and the (height, width) of the frames for images of these sizes."""

    def frames(self, sizes: Index, draws: Draws) -> Index:
        frames = np.empty((len(sizes), 4), np.int64)
        frames[:, :2], frames[:, 2:] = self.place(sizes, draws)
        return frames

    def apply_column(self, column: Column, draws: Draws) -> Column:
        if _holds_large_arrays(column):
            # Packing them for windows would copy what is cut away, too.
            images = column.views()
            sizes = np.array([image.shape[:2] for image in images])
            if _fit(frames := self.frames(sizes, draws), sizes):
                return Listed(list(map(cut, images, *frames.T.tolist())))
        return super().apply_column(column, draws)

    def apply_images(self, view: Strided, draws: Draws) -> Strided:
        sizes = sizes_of(view)
        if not _fit(frames := self.frames(sizes, draws), sizes):
            return _copied(view, frames, self.padding_mode, self.fill_value)
        for at, axis in enumerate(image_axes(view)):
            view = view.crop(axis, frames[:, at], frames[:, at + 2])
        return view


def _holds_large_arrays(column: Column) -> bool:
    if not isinstance(column, Listed) or not isinstance(first := column.views()[0], np.ndarray):
        return False
    return first.ndim in (2, 3) and first.dtype.kind in "biuf" and first.nbytes >= _LARGE_BYTES


def _fit(frames: Index, sizes: Index) -> bool:
    return bool(frames.min() >= 0 and (frames[:, :2] + frames[:, 2:] <= sizes).all())


def _copied(view: Strided, frames: Index, border: Border, fill: Sequence[int]) -> Strided:
    from feedline.vision.geometry import frame_kernel

    if not view.shapes.all():
        raise ValueError("an image with no pixels cannot be padded")
    largest = frames[:, 2:].prod(axis=1, dtype=float).argmax()
    limits.check_result(frames[largest, 2:].tolist(), sizes_of(view)[largest].tolist())
    if view.table is not None or view.rank > 3:
        view = view.compact()
    counts = [1] if view.rank == 2 else np.unique(view.shapes[:, -1]).tolist()
    colour = np.array([per_channel(fill, count) for count in counts][-1]).astype(view.dtype)
    framed_shapes = view.shapes.copy()
    framed_shapes[:, image_axes(view)] = frames[:, 2:]
    # Images stored plane by plane stay so: their lines are then copied in runs, now and later.
    planar = view.rank == 3 and view.take(slice(1)).steps()[0, -1] > 1
    source = channels_first(view) if planar else view
    shapes, strides = np.ones((len(view), 4), np.int64), np.ones((len(view), 4), np.int64)
    if view.rank > 3:
        shapes[:, 0], shapes[:, 1:] = view.shapes[:, :-3].prod(axis=1), view.shapes[:, -3:]
        strides[:] = view.steps()[:, -4:]
    else:
        axes = slice(0, 3) if planar else slice(1, 1 + view.rank)
        shapes[:, axes], strides[:, axes] = source.shapes, source.steps()
    out = pool.empty((int(framed_shapes.prod(axis=1).sum()),), view.dtype)
    bits = f"u{out.itemsize}"
    frame_kernel.copy_frames(
        read_only(view.buffer.view(bits)),
        np.array(view.starts, np.int64),
        shapes,
        strides,
        frames,
        frame_kernel.BORDER_CODES[border],
        colour.view(bits),
        int(planar),
        out.view(bits),
    )
    if planar:
        return Strided.packed(out, framed_shapes[:, [2, 0, 1]]).transpose((-2, -1, -3))
    return Strided.packed(out, framed_shapes)


def _check_room(sizes: Index, room: Index, what: str) -> None:
    if (room < 0).any():
        raise ValueError(f"{what} exceeds the image, of size {tuple(sizes[-1].tolist())}")


class Crop(_Framing):
    """Cut out `size` from the (top, left) `coordinates`."""

    def __init__(self, coordinates: Sequence[int], size: checks.Size) -> None:
        corner = checks.several("coordinates", coordinates, 2)
        self.coordinates = [checks.pixels("coordinates", each) for each in corner]
        self.size = checks.height_and_width("size", size)

    def place(self, sizes: Index, draws: Draws) -> tuple[ArrayLike, ArrayLike]:
        room = sizes - self.size - self.coordinates
        _check_room(sizes, room, f"crop size {self.size} at {tuple(self.coordinates)}")
        return self.coordinates, self.size


class CenterCrop(_Framing):
    """Cut out the middle. A smaller image is padded with zeros."""

    def __init__(self, size: checks.Size) -> None:
        self.size = checks.height_and_width("size", size)

    def place(self, sizes: Index, draws: Draws) -> tuple[ArrayLike, ArrayLike]:
        return (sizes - self.size) // 2, self.size

    def apply_column(self, column: Column, draws: Draws) -> Column:
        if holds_pil(column):
            return _PillowCenterCrop(self.size).apply_column(column, draws)
        return super().apply_column(column, draws)


@dataclass(eq=False)
class _PillowCenterCrop(_Framing):
    """MindSpore and torchvision round a PIL image's corner to even."""

    size: tuple[int, int]

    def place(self, sizes: Index, draws: Draws) -> tuple[ArrayLike, ArrayLike]:
        return np.rint((sizes - self.size) / 2), self.size


class _Padded(_Framing):
    def __init__(self, padding: Padding, fill_value: checks.Fill, padding_mode: Border) -> None:
        sides = checks.one_or_several("padding", padding, 4, 2)
        self.padding = ([checks.pixels("padding", side) for side in sides] * 2)[:4]
        self.fill_value = checks.fill_colour(fill_value)
        self.padding_mode = arguments.instance("padding_mode", padding_mode, Border)

    def padded(self, sizes: Index) -> tuple[Index, Index]:
        """The corner of the padded images, and their sizes."""
        left, top, right, bottom = self.padding
        return np.array([-top, -left]), sizes + np.array([top + bottom, left + right])


class Pad(_Padded):
    """Pad all sides alike, by (left and right, top and bottom), or (left, top, right, bottom)."""

    def __init__(
        self, padding: Padding, fill_value: checks.Fill = 0, padding_mode: Border = Border.CONSTANT
    ) -> None:
        super().__init__(padding, fill_value, padding_mode)

    def place(self, sizes: Index, draws: Draws) -> tuple[ArrayLike, ArrayLike]:
        return self.padded(sizes)


class RandomCrop(_Padded):
    """Pad as `Pad` does, then cut out `size` at a uniformly chosen place."""

    random = True

    def __init__(
        self,
        size: checks.Size,
        padding: Padding | None = None,
        pad_if_needed: bool = False,
        fill_value: checks.Fill = 0,
        padding_mode: Border = Border.CONSTANT,
    ) -> None:
        self.size = checks.height_and_width("size", size)
        self.pad_if_needed = arguments.flag("pad_if_needed", pad_if_needed)
        super().__init__(0 if padding is None else padding, fill_value, padding_mode)

    def place(self, sizes: Index, draws: Draws) -> tuple[ArrayLike, ArrayLike]:
        origin, padded = self.padded(sizes)
        room = padded - self.size
        if self.pad_if_needed:
            origin, room = origin + room.clip(max=0), np.abs(room)
        _check_room(sizes, room, f"crop size {self.size}, without pad_if_needed,")
        return origin + (draws.uniform(2) * (room + 1)).astype(np.int64), self.size
