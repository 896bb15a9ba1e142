import json
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest

import feedline as ds
from feedline import errors

STREAM = """
import feedline as ds
data = ds.GeneratorDataset(lambda: iter(range(200)), ["x"]).shuffle(50)
data = data.map(lambda x: x + ds.rng().random()).batch(8)
rows = data.create_tuple_iterator(num_epochs=2)
"""


def values(rows):
    return [row[0].tolist() for row in rows]


def test_a_new_process_continues_a_shuffled_augmented_stream():
    scope = {}
    exec(STREAM, scope)
    rows = scope["rows"]
    values(islice(rows, 5))
    state = json.dumps(rows.state_dict())
    assert len(state) < 200
    rest = (
        "import json, sys; ds.config.set_num_parallel_workers(1)\n"
        "rows.load_state_dict(json.load(sys.stdin))\n"
        "print([[row[0].tolist() for row in rows] for _ in range(2)])"
    )
    command = [sys.executable, "-c", STREAM + rest]
    printed = subprocess.check_output(command, input=state, text=True, timeout=120)
    assert json.loads(printed) == [values(rows), values(rows)]


class Counting:
    def __init__(self):
        self.read = []

    def __len__(self):
        return 50

    def __getitem__(self, row):
        self.read.append(row)
        return row


def resumed_after(count, build):
    first = build(Counting()).create_tuple_iterator(num_epochs=1)
    values(islice(first, count))
    source = Counting()
    second = build(source).create_tuple_iterator(num_epochs=1)
    second.load_state_dict(first.state_dict())
    return source, np.concatenate(values(second)).tolist()


def test_no_earlier_row_is_read_where_order_does_not_depend_on_data():
    def build(source):
        data = ds.GeneratorDataset(source, ["x"]).map(abs).repeat(2).shuffle(30)
        return (data + data).prefetch(4).batch(10)

    source, rest = resumed_after(13, build)
    assert len(rest) == 70
    assert sorted(source.read) == sorted(rest)


def test_a_replay_skips_the_maps_above_the_last_filter():
    def build(source):
        data = ds.range(50).filter(lambda x: x % 2)
        return data.map(lambda x: source[int(x)]).batch(5)

    source, rest = resumed_after(3, build)
    assert sorted(source.read) == rest == list(range(31, 50, 2))


@pytest.mark.parametrize("sees_the_end", [False, True])
def test_state_saved_as_an_epoch_ends_resumes_with_the_next_whole(sees_the_end):
    data = ds.NumpySlicesDataset(np.arange(20))
    rows = data.create_tuple_iterator(num_epochs=2)
    first = values(islice(rows, 21 if sees_the_end else 20))
    state = rows.state_dict()
    second = values(rows) or values(rows)
    resumed = data.create_tuple_iterator(num_epochs=2)
    resumed.load_state_dict(state)
    assert resumed.epoch == 1
    assert values(resumed) == second != first


def test_state_saved_after_the_last_row_of_all_resumes_to_nothing():
    data = ds.range(3)
    rows, resumed = (data.create_tuple_iterator(num_epochs=1) for _ in range(2))
    values(rows)
    resumed.load_state_dict(rows.state_dict())
    assert values(resumed) == []


def test_a_running_iterator_can_be_wound_back():
    rows = ds.range(40).shuffle(9).create_tuple_iterator(num_epochs=1)
    values(islice(rows, 10))
    state = rows.state_dict()
    rest = values(rows)
    for _ in range(2):
        rows.load_state_dict(state)
        assert values(islice(rows, 7)) == rest[:7]


def test_a_plain_loop_continues_with_the_epoch_after_the_one_loaded():
    ds.config.set_seed(2)
    unbroken, resumed = (ds.range(20).shuffle(20) for _ in range(2))
    values(unbroken)
    rows, again = iter(unbroken), iter(resumed)
    next(rows)
    again.load_state_dict(rows.state_dict())
    assert [values(again), values(resumed)] == [values(rows), values(unbroken)]


def test_a_failure_does_not_spoil_the_state():
    broken = {7}
    data = ds.range(10).map(lambda x: 1 / 0 if int(x) in broken else x)
    rows = iter(data)
    with pytest.raises(RuntimeError):
        values(rows)
    broken.clear()
    again = iter(data)
    again.load_state_dict(rows.state_dict())
    assert values(again) == [7, 8, 9]


def images(count=8, crop=2, batch=2, **selection):
    data = ds.NumpySlicesDataset(np.zeros((count, 4, 4)), **selection)
    return data.map(ds.vision.RandomCrop(crop)).batch(batch)


@pytest.mark.parametrize(
    "other",
    [
        images(count=9),
        images(crop=3),
        images(batch=4),
        images(shuffle=False),
        images(num_shards=2, shard_id=0),
        images().map(abs),
    ],
)
def test_state_from_another_pipeline_is_refused(other):
    with pytest.raises(errors.StateError, match="another pipeline"):
        iter(other).load_state_dict(iter(images()).state_dict())


@pytest.mark.parametrize(
    ("change", "phrase"),
    [({"version": 99}, "version 99"), ({"row": -1}, "'row'"), ({"seed": "1"}, "'seed'")],
)
def test_damaged_state_is_refused(change, phrase):
    rows = iter(images())
    with pytest.raises(errors.StateError, match=phrase):
        rows.load_state_dict({**rows.state_dict(), **change})


def test_state_is_refused_once_a_streams_file_has_grown(tmp_path):
    (path := tmp_path / "lines.txt").write_text("a\nb\n")
    state = iter(ds.TextFileDataset(path)).state_dict()
    path.write_text("a\nb\nc\n")
    with pytest.raises(errors.StateError):
        iter(ds.TextFileDataset(path)).load_state_dict(state)
