"""Operators, samplers and getters, and the list of names that feedline lacks."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest
from engine_support import assert_same_rows, rows_of

import feedline as ds

pytestmark = pytest.mark.mindspore
theirs = pytest.importorskip("mindspore.dataset")


def table(engine, **selection):
    columns = {"a": np.arange(10), "b": np.arange(20.0).reshape(10, 2), "s": list("abcdefghij")}
    return engine.NumpySlicesDataset(columns, **(selection or {"shuffle": False}))


def ragged(engine):
    rows = [(np.arange(1, n + 1), np.int32(n)) for n in (1, 4, 2, 5, 3, 1, 4)]
    return engine.GeneratorDataset(rows, ["x", "n"], shuffle=False)


def chained(engine):
    parent = engine.DistributedSampler(2, 1, False)
    parent.add_child(engine.SubsetSampler([9, 8, 7, 6, 5]))
    return table(engine, sampler=parent)


def numbered(a, info):
    return ([value + 100 * info.get_batch_num() for value in a],)


PIPELINES = {
    "map": lambda e: table(e).map(lambda a: a * 2),
    "map-renaming": lambda e: table(e).map(lambda b, a: (a, b), ["b", "a"], ["p", "q"]),
    "map-merging": lambda e: table(e).map(lambda a, b: a + b, ["a", "b"], "sum"),
    "map-splitting": lambda e: table(e).map(lambda b: (b[0], [1, 2]), "b", ["p", "q"]),
    "map-python-values": lambda e: table(e).map(lambda a: (1, 1.5, True, "é"), "a", list("wxyz")),
    "batch": lambda e: table(e).batch(4),
    "batch-dropping": lambda e: table(e).repeat(3).batch(4, True),
    "batch-then-repeat": lambda e: table(e).batch(4).repeat(2),
    "batch-callable": lambda e: table(e).batch(lambda info: info.get_batch_num() + 1),
    "per-batch-map": lambda e: table(e).batch(4, per_batch_map=numbered, input_columns="a"),
    "padded": lambda e: ragged(e).padded_batch(3, pad_info={"x": ([3], -1)}),
    "padded-all": lambda e: ragged(e).padded_batch(3, pad_info={}),
    "buckets": lambda e: ragged(e).bucket_batch_by_length(["x"], [3, 5], [2, 2, 2]),
    "buckets-to-boundary": lambda e: ragged(e).bucket_batch_by_length(
        ["n"], [3, 7], [2, 3, 1], lambda n: int(n), {"x": ([None], 9)}, True, True
    ),
    "skip-take": lambda e: table(e).skip(3).take(4).repeat(2),
    "filter": lambda e: table(e).filter(lambda a: a % 3 > 0, "a"),
    "zip": lambda e: e.zip((table(e), ragged(e))),
    "concat": lambda e: table(e).take(2) + table(e).skip(7),
    "project-rename": lambda e: table(e).project(["s", "a"]).rename("a", "z"),
    "split": lambda e: table(e).split([0.25, 0.25, 0.5], randomize=False)[1],
    "sequential": lambda e: table(e, sampler=e.SequentialSampler(3, 4)),
    "subset": lambda e: table(e, sampler=[7, 7, 1]),
    "shard": lambda e: table(e, shuffle=False, num_shards=3, shard_id=2),
    "shard-limited": lambda e: table(e, shuffle=False, num_shards=3, shard_id=1, num_samples=2),
    "chained-samplers": chained,
}


@pytest.mark.parametrize("name", PIPELINES)
def test_rows_and_getters_agree(name):
    ours, peer = PIPELINES[name](ds), PIPELINES[name](theirs)
    assert_same_rows(rows_of(ours), rows_of(peer))
    for getter in ("get_dataset_size", "get_col_names", "output_shapes", "get_repeat_count"):
        assert getattr(ours, getter)() == getattr(peer, getter)(), getter


def test_the_docs_list_every_name_that_feedline_lacks():
    docs = Path(__file__).parents[3] / "docs"
    pages = (docs / "migrating.md").read_text() + (docs / "reference/vision.md").read_text()
    listed = set(re.findall(r"`(\w+)", pages))
    pairs = [(ds, theirs)] + [
        (getattr(ds, part), getattr(theirs, part))
        for part in ("Dataset", "config", "vision", "transforms", "text")
    ]
    lacking = {
        re.sub("^[gs]et_", "", name) if ours is ds.config else name
        for ours, peer in pairs
        for name in getattr(peer, "__all__", None) or dir(peer)
        if name[0] != "_" and not hasattr(ours, name)
        if not inspect.ismodule(getattr(peer, name, None))
    }
    assert lacking - listed == set()
