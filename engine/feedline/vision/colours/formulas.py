"""The colour formulas. Arrays go to OpenCV, and PIL images to Pillow."""

from collections.abc import Sequence

import numpy as np

from feedline.blocks.column import Array
from feedline.vision import opencv
from feedline.vision.images import Picture

_SMOOTH = np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]], np.float32) / np.float32(13)
_LEVELS = np.arange(256, dtype=np.float32)


def require_bytes(values: Array, expected: str = "uint8") -> None:
    if values.dtype != np.uint8:
        raise ValueError(f"expected a {expected} image, got {values.dtype}")


def look_up(image: Array, table: Array) -> Array:
    import cv2

    require_bytes(image)
    return cv2.LUT(image, table).reshape(image.shape)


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


def brightness(image: Picture, factor: float) -> Picture:
    if not isinstance(image, np.ndarray):
        return _enhanced(image, "Brightness", factor)
    return opencv.blend(image, np.zeros(image.shape, image.dtype), factor) if image.size else image


def contrast(image: Picture, factor: float) -> Picture:
    import cv2

    if not isinstance(image, np.ndarray):
        return _enhanced(image, "Contrast", factor)
    luma = _luma(image)
    mean = cv2.mean(luma)[0] if luma.dtype == np.uint8 else luma.mean(dtype=np.float64)
    level = mean if image.dtype.kind == "f" else round(mean)
    return opencv.blend(image, np.full(image.shape, level, image.dtype), factor)


def saturation(image: Picture, factor: float) -> Picture:
    if not isinstance(image, np.ndarray):
        return _enhanced(image, "Color", factor)
    return image if _is_grey(image) else opencv.blend(image, grey(image, 3), factor)


def sharpness(image: Picture, factor: float) -> Picture:
    import cv2

    if not isinstance(image, np.ndarray):
        return _enhanced(image, "Sharpness", factor)
    smooth = opencv.call(cv2.filter2D, image, -1, _SMOOTH)
    smooth[0], smooth[-1] = image[0], image[-1]
    smooth[:, 0], smooth[:, -1] = image[:, 0], image[:, -1]
    return opencv.blend(image, smooth, factor)


def hue(image: Picture, turns: float) -> Picture:
    import cv2

    step = np.uint8(int(turns * 255) % 256)
    if not isinstance(image, np.ndarray):
        return _hue_by_pillow(image, int(step))
    if _is_grey(image):
        return image
    if image.dtype == np.uint8:
        hsv = cv2.cvtColor(image, cv2.COLOR_RGB2HSV_FULL)
        hsv[..., 0] += step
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


def equalize(image: Picture) -> Picture:
    import cv2
    from PIL import ImageOps

    if not isinstance(image, np.ndarray):
        return ImageOps.equalize(image)
    require_bytes(image)
    return cv2.merge([cv2.equalizeHist(plane) for plane in cv2.split(image)]).reshape(image.shape)


def auto_contrast(image: Picture, cutoff: float = 0, ignore: Sequence[int] = ()) -> Picture:
    import cv2
    from PIL import ImageOps

    if not isinstance(image, np.ndarray):
        return ImageOps.autocontrast(image, cutoff, ignore)
    require_bytes(image)
    planes = [_stretched(plane, cutoff, ignore) for plane in cv2.split(image)]
    return cv2.merge(planes).reshape(image.shape)


def _stretched(plane: Array, cutoff: float, ignore: Sequence[int]) -> Array:
    import cv2

    if cutoff or ignore:
        counts = cv2.calcHist([plane], [0], None, [256], [0, 256]).ravel().astype(np.int64)
        counts[list(ignore)] = 0
        below = counts.cumsum()
        dropped = int(below[-1] * cutoff / 100)
        low, high = below.searchsorted([dropped + 1, below[-1] - dropped]).tolist()
    else:
        low, high = cv2.minMaxLoc(plane)[:2]
    if high <= low:
        return plane
    scale = np.float32(255 / (high - low))
    return look_up(plane, (_LEVELS * scale - np.float32(low) * scale).clip(0, 255).astype(np.uint8))
