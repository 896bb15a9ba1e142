import numpy as np
import pytest
from engine_support import assert_same_rows, rows_of

import feedline as ds

pytestmark = pytest.mark.mindspore
mindspore = pytest.importorskip("mindspore")


def test_rows_arrive_unchanged():
    columns = {"x": np.arange(10, dtype=np.uint32), "text": list("abcdefghié")}
    data = ds.NumpySlicesDataset(columns, shuffle=False).batch(4)
    converted = data.to_mindspore()
    assert (converted.get_dataset_size(), converted.output_shapes()) == (3, [[4], [4]])
    assert_same_rows(rows_of(converted), rows_of(data))


@pytest.mark.parametrize("keeps", [None, 0.5], ids=["sized", "varying"])
def test_epochs_are_feedlines(keeps):
    ds.config.set_seed(1)
    data = ds.range(40).shuffle(40)
    data = (data.filter(lambda x: ds.rng().random() < keeps) if keeps else data).batch(2)
    rows = data.to_mindspore().create_tuple_iterator(num_epochs=3, output_numpy=True)
    for _ in range(3):
        assert [batch.tolist() for (batch,) in rows] == [batch.tolist() for (batch,) in data]


@pytest.mark.parametrize("sink", [False, True])
def test_model_train_fits_a_line(sink):
    x = np.random.default_rng(0).normal(size=(64, 2)).astype(np.float32)
    data = ds.NumpySlicesDataset({"x": x, "y": x @ np.float32([[2], [-3]])}).batch(8)
    network = mindspore.nn.Dense(2, 1, has_bias=False)
    optimizer = mindspore.nn.SGD(network.trainable_params(), 0.1)
    model = mindspore.Model(network, mindspore.nn.MSELoss(), optimizer)
    model.train(8, data.to_mindspore(), dataset_sink_mode=sink)
    np.testing.assert_allclose(network.weight.asnumpy(), [[2, -3]], atol=0.01)
