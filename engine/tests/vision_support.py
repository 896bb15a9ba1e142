"""Images and helpers for the tests of image transforms."""

import io

import numpy as np
from engine_support import rows_of
from PIL import Image

import feedline as ds


def noise(*shape, dtype=np.uint8, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape).astype(dtype)


def photo(height=48, width=64, seed=0):
    """Smooth enough for a lossy codec, with every channel different."""
    return np.array(
        Image.fromarray(noise(5, 6, 3, seed=seed)).resize((width, height), Image.Resampling.BICUBIC)
    )


def coordinates(height, width):
    """An image whose pixels hold their own row and column, and 255."""
    rows, columns = np.indices((height, width), np.uint8)
    return np.dstack([rows, columns, np.full_like(rows, 255)])


def encoded(image, format, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(
        file, format, **options
    )
    return np.frombuffer(file.getvalue(), np.uint8)


def dataset_of(**columns):
    """Columns given as one array are held densely, and lists row by row."""
    if all(isinstance(each, np.ndarray) for each in columns.values()):
        return ds.NumpySlicesDataset(columns, shuffle=False)
    rows = list(zip(*columns.values(), strict=True))
    return ds.GeneratorDataset(rows, list(columns), shuffle=False)


def mapped_rows(transforms, *, seed=1, workers=None, **columns):
    ds.config.set_seed(seed)
    return rows_of(
        dataset_of(**columns).map(transforms, list(columns), num_parallel_workers=workers)
    )


def mapped(transforms, images, **options):
    return [row["image"] for row in mapped_rows(transforms, image=images, **options)]


def assert_identical(actual, expected):
    np.testing.assert_array_equal(np.asarray(actual), np.asarray(expected), strict=True)


def assert_close(actual, expected, tolerance):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual.astype(float), expected, rtol=0, atol=tolerance)


def extent(mask):
    """The (top, left, height, width) that holds all of a 2-D mask's true pixels."""
    places = np.argwhere(mask)
    return (*places.min(axis=0).tolist(), *(np.ptp(places, axis=0) + 1).tolist())
