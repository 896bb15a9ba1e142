import numpy as np
import pytest

import feedline as ds
from feedline import vision

pytestmark = pytest.mark.extras


def test_batches_reach_jax_uncopied_and_outlive_their_arrays():
    jax = pytest.importorskip("jax")
    images = np.random.default_rng(0).integers(0, 256, (640, 32, 32, 3), np.uint8)
    source = ds.NumpySlicesDataset((images, np.arange(640, dtype=np.uint32)), shuffle=False)
    data = source.map(vision.Rescale(0.5, 0)).batch(64)
    kept = []
    for batch in data:
        kept.append([jax.dlpack.from_dlpack(column) for column in batch])
        assert kept[-1][0].unsafe_buffer_pointer() == batch[0].ctypes.data
    # Another epoch would overwrite any buffer that had gone back to the pool.
    list(iter(source.map(vision.Rescale(0, 0)).batch(64)))
    pixels, labels = (jax.numpy.concatenate(column) for column in zip(*kept, strict=True))
    np.testing.assert_array_equal(jax.jit(lambda x: 2 * x)(pixels), images)
    assert labels.tolist() == list(range(640))
