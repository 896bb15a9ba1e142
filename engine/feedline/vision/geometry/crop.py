"""Cropping and padding: both show an image through a frame, which may reach beyond its edges."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from feedline import arguments
from feedline.blocks import pool
from feedline.blocks.column import Column, Index, read_only
from feedline.blocks.strided import Strided
from feedline.draws import Draws
from feedline.transforms.base import ColumnTransform
from feedline.vision import checks, limits
from feedline.vision.geometry.windows import (
    WindowTransform,
    channels_first,
    image_axes,
    images_of,
    same_kind,
    sizes_of,
)
from feedline.vision.images import holds_pil, per_channel
from feedline.vision.modes import Border

Padding = int | Sequence[int]


def framed(
    view: Strided,
    corners: ArrayLike,
    sizes: ArrayLike,
    border: Border = Border.CONSTANT,
    fill: Sequence[int] = (0,),
) -> Strided:
    """Each image's part of (height, width) `sizes` from (top, left) `corners`."""
    frames = np.empty((len(view), 4), np.int64)
    frames[:, :2], frames[:, 2:] = corners, sizes
    if frames.min() < 0 or (frames[:, :2] + frames[:, 2:] > sizes_of(view)).any():
        return _copied(view, frames, border, fill)
    for at, axis in enumerate(image_axes(view)):
        view = view.crop(axis, frames[:, at], frames[:, at + 2])
    return view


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


def _check_fit(view: Strided, room: Index, what: str) -> None:
    if (room < 0).any():
        raise ValueError(f"{what} exceeds the image, {view.row_type(-1)}")


class Crop(WindowTransform):
    """Cut out `size` from the (top, left) `coordinates`."""

    def __init__(self, coordinates: Sequence[int], size: checks.Size) -> None:
        corner = checks.several("coordinates", coordinates, 2)
        self.coordinates = [checks.pixels("coordinates", each) for each in corner]
        self.size = checks.height_and_width("size", size)

    def apply_images(self, view: Strided, draws: Draws) -> Strided:
        room = sizes_of(view) - self.size - self.coordinates
        _check_fit(view, room, f"crop size {self.size} at {tuple(self.coordinates)}")
        return framed(view, self.coordinates, self.size)


class CenterCrop(ColumnTransform):
    """Cut out the middle. A smaller image is padded with zeros."""

    def __init__(self, size: checks.Size) -> None:
        self.size = checks.height_and_width("size", size)

    def apply_column(self, column: Column, draws: Draws) -> Column:
        view = images_of(column)
        room = sizes_of(view) - self.size
        corners = np.rint(room / 2) if holds_pil(column) else room // 2
        return same_kind(column, framed(view, corners, self.size))


class _Padded(WindowTransform):
    def __init__(self, padding: Padding, fill_value: checks.Fill, padding_mode: Border) -> None:
        sides = checks.one_or_several("padding", padding, 4, 2)
        self.padding = ([checks.pixels("padding", side) for side in sides] * 2)[:4]
        self.fill_value = checks.fill_colour(fill_value)
        self.padding_mode = arguments.instance("padding_mode", padding_mode, Border)

    def padded(self, view: Strided) -> tuple[Index, Index]:
        """The corner of the padded images, and their sizes."""
        left, top, right, bottom = self.padding
        return np.array([-top, -left]), sizes_of(view) + np.array([top + bottom, left + right])


class Pad(_Padded):
    """Pad all sides alike, by (left and right, top and bottom), or (left, top, right, bottom)."""

    def __init__(
        self, padding: Padding, fill_value: checks.Fill = 0, padding_mode: Border = Border.CONSTANT
    ) -> None:
        super().__init__(padding, fill_value, padding_mode)

    def apply_images(self, view: Strided, draws: Draws) -> Strided:
        return framed(view, *self.padded(view), self.padding_mode, self.fill_value)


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

    def corners(self, view: Strided, draws: Draws) -> Index:
        """Each crop's top and left, in the unpadded image."""
        origin, sizes = self.padded(view)
        room = sizes - self.size
        if self.pad_if_needed:
            origin, room = origin + room.clip(max=0), np.abs(room)
        _check_fit(view, room, f"crop size {self.size}, without pad_if_needed,")
        return origin + (draws.uniform(2) * (room + 1)).astype(np.int64)

    def apply_images(self, view: Strided, draws: Draws) -> Strided:
        corners = self.corners(view, draws)
        return framed(view, corners, self.size, self.padding_mode, self.fill_value)
