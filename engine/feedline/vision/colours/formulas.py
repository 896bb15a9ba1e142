"""The colour formulas. Arrays go to OpenCV or a kernel, and PIL images to Pillow."""

from collections.abc import Callable, Sequence
from functools import cache
from types import ModuleType

import numpy as np

from feedline.blocks.column import Array
from feedline.vision import opencv
from feedline.vision.images import Picture, lines_of

_SMOOTH = np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]], np.float32) / np.float32(13)
# For less than this, making a table costs more than it saves.
_TABLED_BYTES = 1 << 14
EVERY_BYTE = np.arange(256, dtype=np.uint8)


@cache
def _kernels() -> ModuleType:
    """An import statement would cost a tenth of a small image's time."""
    from feedline.vision.colours import kernels

    return kernels


def require_bytes(values: Array, expected: str = "uint8") -> None:
    if values.dtype != np.uint8:
        raise ValueError(f"expected a {expected} image, got {values.dtype}")


def look_up(image: Array, table: Array) -> Array:
    require_bytes(image)
    out = np.empty(image.shape, np.uint8)
    _kernels().look_up(lines_of(image).ravel(), table, out.ravel())
    return out


def _enhanced(image: Picture, quality: str, factor: float) -> Picture:
    from PIL import ImageEnhance

    return getattr(ImageEnhance, quality)(image).enhance(factor)


def _is_grey(image: Array) -> bool:
    if image.ndim == 3 and image.shape[2] not in (1, 3):
        raise ValueError(f"expected 1 or 3 channels on the last axis, got shape {image.shape}")
    return image.ndim == 2 or image.shape[2] == 1


def _luma(image: Array) -> Array:
    """Shape (H, W)."""
    import cv2

    if _is_grey(image):
        return image.reshape(image.shape[:2])
    if image.dtype in (np.uint8, np.uint16, np.float32):
        return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return opencv.rounded_to(_luma(image.astype(np.float32)), image.dtype)


def grey(image: Picture, channels: int) -> Picture:
    import cv2

    if not isinstance(image, np.ndarray):
        return image.convert("L").convert("L" if channels == 1 else "RGB")
    luma = _luma(image)
    if channels == 3 and luma.dtype == np.uint8:
        return cv2.cvtColor(luma, cv2.COLOR_GRAY2RGB)
    return np.dstack([luma] * channels)


def _blend_with_level(image: Array, level: float, factor: float) -> Array:
    if image.dtype == np.uint8 and image.size >= _TABLED_BYTES:
        return look_up(image, _blend_with_level(EVERY_BYTE, level, factor))
    return opencv.blend(image, np.full(image.shape, level, image.dtype), factor)


def brightness(image: Picture, factor: float) -> Picture:
    if not isinstance(image, np.ndarray):
        return _enhanced(image, "Brightness", factor)
    return _blend_with_level(image, 0, factor) if image.size else image


def contrast(image: Picture, factor: float) -> Picture:
    import cv2

    if not isinstance(image, np.ndarray):
        return _enhanced(image, "Contrast", factor)
    luma = _luma(image)
    mean = cv2.mean(luma)[0] if luma.dtype == np.uint8 else luma.mean(dtype=np.float64)
    level = mean if image.dtype.kind == "f" else round(mean)
    return _blend_with_level(image, level, factor)


def saturation(image: Picture, factor: float) -> Picture:
    if not isinstance(image, np.ndarray):
        return _enhanced(image, "Color", factor)
    return image if _is_grey(image) else opencv.blend(image, grey(image, 3), factor)


def sharpness(image: Picture, factor: float) -> Picture:
    import cv2

    if not isinstance(image, np.ndarray):
        return _enhanced(image, "Sharpness", factor)
    if image.dtype == np.uint8:
        smooth = np.empty(image.shape, np.uint8)
        _kernels().smooth(lines_of(image), image[0, 0].size, smooth.reshape(len(image), -1))
    else:
        smooth = opencv.call(cv2.filter2D, image, -1, _SMOOTH)
        smooth[0], smooth[-1] = image[0], image[-1]
        smooth[:, 0], smooth[:, -1] = image[:, 0], image[:, -1]
    return opencv.blend(image, smooth, factor)


def hue(image: Picture, turns: float) -> Picture:
    import cv2

    step = int(turns * 255) % 256
    if not isinstance(image, np.ndarray):
        return _hue_by_pillow(image, step)
    if _is_grey(image):
        return image
    if image.dtype == np.uint8:
        hsv = cv2.cvtColor(image, cv2.COLOR_RGB2HSV_FULL)
        _kernels().turn_hues(hsv.ravel(), step)
        return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB_FULL)
    hsv = cv2.cvtColor(image.astype(np.float32, copy=False), cv2.COLOR_RGB2HSV)
    hsv[..., 0] = (hsv[..., 0] + 360 * turns) % 360
    return opencv.rounded_to(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB), image.dtype)


def _hue_by_pillow(image: Picture, step: int) -> Picture:
    if image.mode not in ("RGB", "RGBA"):
        if image.mode in ("1", "L", "LA", "I", "I;16", "F"):
            return image
        raise ValueError(f"expected a grey or RGB PIL image, got mode {image.mode}")
    levels = list(range(256))
    turned = image.convert("HSV").point(levels[step:] + levels[:step] + 2 * levels).convert("RGB")
    if image.mode == "RGBA":
        turned.putalpha(image.getchannel("A"))
    return turned


def _by_plane(kernel: Callable[..., None], image: Array, *options: object) -> Array:
    require_bytes(image)
    planes = opencv.split(image)
    out = np.empty_like(planes)
    kernel(planes.reshape(len(out), -1), *options, out.reshape(len(out), -1))
    return opencv.merge(out).reshape(image.shape)


def equalize(image: Picture) -> Picture:
    if not isinstance(image, np.ndarray):
        from PIL import ImageOps

        return ImageOps.equalize(image)
    return _by_plane(_kernels().equalize, image)


def auto_contrast(image: Picture, cutoff: float = 0, ignore: Sequence[int] = ()) -> Picture:
    if not isinstance(image, np.ndarray):
        from PIL import ImageOps

        return ImageOps.autocontrast(image, cutoff, ignore)
    return _by_plane(_kernels().stretch, image, float(cutoff), np.array(ignore, np.uint8))
