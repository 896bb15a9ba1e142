"""The goldens of MindSpore's own tests, reproduced on its own data."""

import hashlib

import numpy as np
import pytest
from engine_support import rows_of

import feedline as ds


@pytest.fixture
def upstream(real_data):
    return real_data / "mindspore" / "dataset"


def golden_columns(upstream, name):
    with np.load(upstream / "golden" / f"{name}.npz", allow_pickle=True) as archive:
        return dict(archive["arr_0"].tolist())


def columns_of(dataset, convert):
    rows = rows_of(dataset)
    return {name: [convert(row[name]) for row in rows] for name in rows[0]}


@pytest.mark.parametrize(
    ("name", "schema"),
    [
        ("tfrecord_no_schema", None),
        ("tfrecord_files_basic", "datasetSchema.json"),
        ("tfrecord_pad_bytes10", "datasetSchemaPadBytes10.json"),
    ],
)
def test_tfrecord_values(upstream, name, schema):
    folder = upstream / "testTFTestAllTypes"
    data = ds.TFRecordDataset(
        [folder / "test.data"], schema and folder / schema, shuffle=ds.Shuffle.FILES
    )
    assert columns_of(data, np.ndarray.tolist) == golden_columns(upstream, name)


def md5(value):
    return hashlib.md5(value.tobytes()).digest()


@pytest.mark.parametrize(
    ("name", "cached_step"), [("cache_map_01_result", "source"), ("cache_map_02_result", "decode")]
)
def test_decoded_images_through_a_cache_server(upstream, cache_session, name, cached_step):
    cache = {cached_step: cache_session.cache(size=0, spilling=True)}
    data = ds.ImageFolderDataset(upstream / "testImageNetData" / "train", cache=cache.get("source"))
    data = data.map(ds.vision.Decode(), ["image"], cache=cache.get("decode")).repeat(4)
    # The golden holds each digest as four floats, some of which may be NaN.
    expected = {
        column: [np.asarray(digest, "<f4").tobytes() for digest in digests]
        for column, digests in golden_columns(upstream, name).items()
    }
    for _cold_then_warm in range(2):
        assert columns_of(data, md5) == expected
        assert cache[cached_step].get_stat().num_mem_cached == 2
