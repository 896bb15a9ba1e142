"""Random pipelines as plain data, built both on the engine and on Python lists."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
from hypothesis import strategies as st

import feedline as ds
from feedline.runtime.pace import Pace

small = st.integers(1, 6)
shards = st.integers(1, 4).flatmap(
    lambda count: st.tuples(st.just(count), st.integers(0, count - 1))
)

sources = st.one_of(
    st.tuples(st.just("generator"), st.integers(1, 40)),
    st.tuples(st.sampled_from(["slices", "indexable"]), st.integers(1, 40), shards),
    st.tuples(st.just("text"), st.lists(st.integers(1, 12), min_size=1, max_size=4), shards),
)
exact_steps = st.one_of(
    st.tuples(st.sampled_from(["add", "filter", "skip_errors", "prefetch", "batch_sum"]), small),
    st.tuples(st.sampled_from(["take", "skip"]), st.integers(1, 30)),
    st.tuples(st.just("repeat"), st.integers(1, 3)),
    st.tuples(st.sampled_from(["concat", "zip_add", "flat_map"]), st.just(2)),
)
random_steps = st.one_of(
    st.tuples(st.just("shuffle"), st.integers(2, 50)),
    st.tuples(st.sampled_from(["noise", "random_filter", "crop"]), small),
)
endings = st.one_of(
    st.none(),
    st.tuples(st.sampled_from(["batch", "map_and_batch", "bucket"]), small, st.booleans()),
)


@contextmanager
def blocks_of(rows):
    """Force every task and piece to this many rows."""
    with mock.patch.object(Pace, "record", lambda pace, *measured: setattr(pace, "rows", rows)):
        yield


def build_source(source, folder, shuffle=False, cache=None):
    kind, size, *rest = source
    if kind == "generator":
        return ds.GeneratorDataset(lambda: iter(range(size)), ["x"])
    selection = {"shuffle": shuffle, "num_shards": rest[0][0], "shard_id": rest[0][1]}
    if kind == "text":
        paths, first = [], 0
        for number, count in enumerate(size):
            paths.append(folder / f"{number}-{first}-{count}.txt")
            if not paths[-1].exists():
                paths[-1].write_text("".join(f"{row}\n" for row in range(first, first + count)))
            first += count
        data = ds.TextFileDataset(paths, **selection)
        return data.map(ds.transforms.TypeCast(np.int64), "text", "x", cache=cache)
    if kind == "indexable":
        return ds.GeneratorDataset(list(range(size)), ["x"], **selection)
    data = ds.NumpySlicesDataset(np.arange(size), ["x"], **selection)
    return data.map(ds.transforms.TypeCast(np.int64), cache=cache)


def model_source(source):
    kind, size, *rest = source
    if kind == "generator":
        return list(range(size))
    total, (count, shard) = sum(size) if kind == "text" else size, rest[0]
    each = -(-total // count)
    if kind == "text":
        return [(shard * each + row) % total for row in range(each)]
    return [(row * count + shard) % total for row in range(each)]


def _fail_on_multiples(value, divisor):
    if value % (divisor + 1) == 0:
        raise ValueError(value)
    return value


def build_step(data, step, processes=False):
    kind, n = step
    match kind:
        case "add":
            return data.map(lambda x: x + n, python_multiprocessing=processes)
        case "noise":
            return data.map(
                lambda x: x + 100 * ds.rng().integers(1000), python_multiprocessing=processes
            )
        case "crop":
            image = data.map(lambda x: x + 100 * np.arange(64).reshape(8, 8, 1))
            cropped = image.map([ds.vision.RandomCrop(n), ds.vision.RandomHorizontalFlip()])
            return cropped.map(lambda x: x[0, 0, 0])
        case "filter":
            return data.filter(lambda x: x % (n + 1))
        case "random_filter":
            return data.filter(lambda x: ds.rng().random() > 0.2)
        case "skip_errors":
            return data.map(lambda x: _fail_on_multiples(x, n), on_error="skip")
        case "batch_sum":
            return data.batch(n).map(lambda x: x.sum())
        case "concat":
            return data + data
        case "zip_add":
            other = data.skip(n).rename("x", "y")
            return data.zip(other).map(lambda x, y: x + 2 * y, ["x", "y"], "x")
        case "flat_map":
            inner = data.concat(ds.range(1).rename("value", "x"))
            return inner.flat_map(lambda x: ds.range(int(x), int(x) + n)).rename("value", "x")
    return getattr(data, kind)(n)


def model_step(rows, step):
    kind, n = step
    return {
        "add": lambda: [x + n for x in rows],
        "filter": lambda: [x for x in rows if x % (n + 1)],
        "skip_errors": lambda: [x for x in rows if x % (n + 1)],
        "batch_sum": lambda: [sum(rows[at : at + n]) for at in range(0, len(rows), n)],
        "concat": lambda: rows + rows,
        "zip_add": lambda: [x + 2 * y for x, y in zip(rows, rows[n:], strict=False)],
        "flat_map": lambda: [x + more for x in [*rows, 0] for more in range(n)],
        "prefetch": lambda: rows,
        "take": lambda: rows[:n],
        "skip": lambda: rows[n:],
        "repeat": lambda: rows * n,
    }[kind]()


def build_ending(data, ending):
    if ending is None:
        return data
    kind, size, drop = ending
    if kind == "batch":
        return data.batch(size, drop)
    if kind == "map_and_batch":
        return data.map_and_batch(lambda x: x, size, drop_remainder=drop)
    return data.bucket_batch_by_length(
        "x", [1, 2], [size] * 3, lambda x: x % 3, drop_remainder=drop
    )


def model_ending(rows, ending):
    if ending is None:
        return rows
    kind, size, drop = ending
    batches, buckets = [], [[], [], []]
    for x in rows:
        bucket = buckets[x % 3 if kind == "bucket" else 0]
        bucket.append(x)
        if len(bucket) == size:
            batches.append(bucket.copy())
            bucket.clear()
    return batches if drop else batches + [bucket for bucket in buckets if bucket]


def build(source, steps, ending, folder, shuffle=False, cache=None, processes=False):
    data = build_source(source, folder, shuffle, cache)
    for step in steps:
        data = build_step(data, step, processes)
    return build_ending(data, ending)


def model(source, steps, ending):
    rows = model_source(source)
    for step in steps:
        rows = model_step(rows, step)
    return model_ending(rows, ending)
