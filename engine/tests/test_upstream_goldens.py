"""The goldens of MindSpore's own tests, reproduced on its own data."""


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
