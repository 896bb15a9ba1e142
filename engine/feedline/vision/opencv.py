"""Calling OpenCV: its thread pool, and the dtypes and channel counts that it lacks."""

import os
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from feedline.blocks.column import Array
from feedline.vision.modes import Inter

FILTERS = {
    Inter.NEAREST: "INTER_NEAREST",
    Inter.BILINEAR: "INTER_LINEAR",
    Inter.BICUBIC: "INTER_CUBIC",
    Inter.AREA: "INTER_AREA",
    Inter.PILCUBIC: "INTER_CUBIC",
}
_NATIVE = frozenset(map(np.dtype, ("uint8", "uint16", "int16", "float32", "float64")))
_MOST_CHANNELS = 4
_SMALL_BYTES, _CACHE_BYTES = 32 << 10, 8 << 20


class _SingleThreaded:
    """Turns OpenCV's pool off while any worker is in a block, and back on after the last.

    The workers already fill the cores. OpenCV has only a process-wide setting for this.
    """

    def __init__(self) -> None:
        self._users = self._before = self._during = 0
        self._renew_lock()
        os.register_at_fork(after_in_child=self._renew_lock)

    def _renew_lock(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        import cv2

        with self._lock:
            if not self._users:
                self._before = cv2.getNumThreads()
                cv2.setNumThreads(1)
                self._during = cv2.getNumThreads()
            self._users += 1

    def __exit__(self, *error: object) -> None:
        import cv2

        with self._lock:
            self._users -= 1
            # A count that the user set in the meantime stands.
            if not self._users and cv2.getNumThreads() == self._during != self._before:
                cv2.setNumThreads(self._before)


single_threaded = _SingleThreaded()


def rounded_to(values: Array, dtype: np.dtype[Any]) -> Array:
    """Floats as the nearest values of a dtype."""
    if dtype.kind == "b":
        return values >= 0.5
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        # The largest 64-bit integers round up as floats, past what the dtype holds.
        most = limits.max - (2048 if dtype.itemsize == 8 else 0)
        values = np.rint(values, dtype=np.float64).clip(float(limits.min), float(most))
    return values.astype(dtype)


def call(function: Callable[..., Array], image: Array, *values: Any, **options: Any) -> Array:
    """Run an OpenCV function that treats channels alike, keeping the image's dtype and rank."""
    if image.dtype not in _NATIVE:
        return rounded_to(call(function, image.astype(np.float64), *values, **options), image.dtype)
    if image.ndim == 3 and image.shape[2] > _MOST_CHANNELS:
        groups = np.split(image, range(_MOST_CHANNELS, image.shape[2], _MOST_CHANNELS), axis=2)
        return np.concatenate([call(function, each, *values, **options) for each in groups], 2)
    result = function(image, *values, **options)
    return result if result.ndim == image.ndim else result[..., None]


def warmed(image: Array) -> Array:
    """Read an image in order, for a function that jumps about: from memory that is 3x slower."""
    if _SMALL_BYTES < image.nbytes < _CACHE_BYTES and image.flags.c_contiguous:
        image.max()
    return image


def _splits(image: Array) -> bool:
    return image.dtype in _NATIVE and image.ndim == 3 and 1 < image.shape[2] <= _MOST_CHANNELS


def split(image: Array) -> Array:
    """A new (C, H, W) array of an (H, W) or (H, W, C) image."""
    import cv2

    if not _splits(image):
        return np.array(np.atleast_3d(image).transpose(2, 0, 1), order="C")
    planes = np.empty((image.shape[2], *image.shape[:2]), image.dtype)
    cv2.split(image, list(planes))
    return planes


def merge(planes: Array) -> Array:
    """The inverse of `split`, as (H, W, C)."""
    import cv2

    image = planes.transpose(1, 2, 0)
    return cv2.merge(list(planes)) if _splits(image) and image.size else image


def blend(image: Array, other: Array, weight: float, out: Array | None = None) -> Array:
    """`image * weight + other * (1 - weight)`; integers are rounded and saturate."""
    import cv2

    out = np.empty(image.shape, image.dtype) if out is None else out
    if image.dtype in _NATIVE:
        share = np.float32(weight)
        rest = float(np.float32(1) - share)
        other, image = other.reshape(1, -1), image.reshape(1, -1)
        cv2.addWeighted(other, rest, image, float(share), 0, out.reshape(1, -1))
    else:
        wide = blend(image.astype(np.float64), other.astype(np.float64), weight)
        out[...] = rounded_to(wide, image.dtype)
    return out
