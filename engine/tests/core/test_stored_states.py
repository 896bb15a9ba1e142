"""States that released versions saved must keep resuming to the rows that those would have given.

Each entry of `stored_states.json` was recorded once, from an unbroken run. Never edit one.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import feedline as ds

STORED = json.loads(Path(__file__).with_name("stored_states.json").read_text())


def images():
    data = ds.NumpySlicesDataset(np.arange(24 * 9).reshape(24, 3, 3), num_shards=2, shard_id=1)
    augment = [ds.vision.RandomCrop((1, 2)), ds.vision.RandomHorizontalFlip()]
    return data.map(augment).repeat(2).batch(3)


def stream():
    data = ds.GeneratorDataset(lambda: iter(range(40)), ["x"])
    return data.filter(lambda x: x % 4).shuffle(8).skip(1).batch(5, drop_remainder=True)


@pytest.mark.parametrize("stored", STORED, ids=lambda stored: stored["pipeline"])
def test_a_stored_state_resumes_as_it_did(stored):
    rows = {"images": images, "stream": stream}[stored["pipeline"]]().create_tuple_iterator()
    rows.load_state_dict(stored["state"])
    assert [[row[0].ravel().tolist() for row in rows] for _ in range(2)] == stored["rest"]
