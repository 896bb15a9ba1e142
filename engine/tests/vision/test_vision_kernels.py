"""Each compiled loop gives what the library that it replaces gives, on any shape."""

import cv2
import numpy as np
import PIL
import pytest
from PIL import Image
from vision_support import assert_identical, mapped, noise, photo

from feedline import vision
from feedline.vision import Inter

SIZES = [(1, 1), (1, 9), (9, 1), (2, 2), (3, 21), (7, 22), (31, 65), (150, 131)]
IMAGES = [make(*size) for size in SIZES for make in (photo, lambda *size: noise(*size, 3))]
IMAGES += [noise(20, 33), noise(20, 33, 1), noise(9, 40, 6), noise(40, 50, 3)[::-2, ::3] // 4 + 9]
each_image = pytest.mark.parametrize("image", IMAGES, ids=lambda image: str(image.shape))


def by_plane(function, image):
    planes = [function(plane.copy()) for plane in np.atleast_3d(image).transpose(2, 0, 1)]
    return np.dstack(planes) if image.ndim == 3 else planes[0]


@each_image
@pytest.mark.parametrize(("ours", "theirs"), [("PILCUBIC", "BICUBIC"), ("ANTIALIAS", "LANCZOS")])
def test_antialiased_resizing_is_pillows(image, ours, theirs):
    for size in [(1, 1), (5, 64), (len(image), 17), (200, image.shape[1]), (97, 180)]:
        if int(PIL.__version__.split(".")[0]) < 13 and size[0] < len(image):
            continue  # These always resample across first, and so may round otherwise.
        options = {"size": size[::-1], "resample": Image.Resampling[theirs]}
        expected = by_plane(lambda x, o=options: np.array(Image.fromarray(x).resize(**o)), image)
        assert_identical(vision.Resize(size, Inter[ours])(image), expected)


@each_image
def test_equalize_is_opencvs(image):
    assert_identical(vision.Equalize()(image), by_plane(cv2.equalizeHist, image))


@each_image
def test_smoothing_is_opencvs_within_the_edges(image):
    weights = np.float32([[1, 1, 1], [1, 5, 1], [1, 1, 1]]) / 13
    expected = image.copy()
    expected[1:-1, 1:-1] = by_plane(lambda x: cv2.filter2D(x, -1, weights), image)[1:-1, 1:-1]
    assert_identical(vision.AdjustSharpness(0)(image), expected)


@each_image
def test_tables_and_flips_are_numpys(image):
    assert_identical(mapped(vision.Invert(), np.array([image] * 3)), [255 - image] * 3)
    assert_identical(vision.Posterize(2).apply_image(image), image & 192)
    assert_identical(mapped(vision.HorizontalFlip(), np.array([image] * 3)), [image[:, ::-1]] * 3)


def test_contrast_is_the_same_through_a_table():
    small = noise(16, 16, 3)
    adjust, tiles = vision.AdjustContrast(1.37), (10, 10, 1)
    assert_identical(adjust(np.tile(small, tiles)), np.tile(adjust(small), tiles))
