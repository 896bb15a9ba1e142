"""The operators of a dataset, its samplers and the ways to read it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import data, files
from ..case import BATCH, ROWS, Feature, Size

KINDS = {
    "numbers": data.numbers,
    "ragged": data.ragged_numbers,
    "strings": data.sentences,
    "images": data.images,
}
INTERFACES = ["create_dict_iterator", "create_tuple_iterator", "to_torch", "device_que"]


def operator(
    name: str,
    step: Callable[[Any], Any],
    mindspore: Callable[[Any], Any] | None = None,
    kind: str = "numbers",
    **options: Any,
) -> Feature:
    def on_rows(step: Callable[[Any], Any]) -> Callable[[Any, Size], Any]:
        return lambda ds, size: step(data.labelled(ds, KINDS[kind](size)))

    return Feature(
        f"Dataset.{name}" + ("" if kind == "numbers" else f" {kind}"),
        on_rows(step),
        on_rows(mindspore) if mindspore else True,
        ragged=kind == "ragged",
        images=kind == "images",
        **options,
    )


def _unchanged(rows: Any) -> Any:
    return rows


def _plus_one(x: Any, label: Any) -> tuple[Any, Any]:
    return x + 1, label


def _share(ds: Any, size: Size, shares: int) -> Any:
    return data.labelled(ds, data.numbers(size)[: ROWS // shares])


def _zipped(ds: Any, size: Size) -> Any:
    return ds.zip((data.source(ds, x=data.numbers(size)), data.source(ds, y=data.sentences(size))))


def _flat_mapped(ds: Any, size: Size) -> Any:
    groups = data.source(ds, x=data.numbers(size).reshape(8, -1, size.values))
    return groups.flat_map(lambda group: data.source(ds, x=group))


def _bucketed(ds: Any, size: Size, length: Callable[[Any], int] | None = None) -> Any:
    rows = data.labelled(ds, data.ragged_numbers(size))
    return rows.bucket_batch_by_length(["x"], [size.values * 3 // 4], [BATCH, BATCH], length)


def _shuffled_stream(ds: Any, size: Size) -> Any:
    return ds.TextFileDataset(files.text(size), shuffle=False).shuffle(ROWS // 4)


def _resampled(method: str) -> Feature:
    def build(ds: Any, size: Size) -> Any:
        rows = data.labelled(ds, data.numbers(size))
        getattr(rows, method)(ds.SequentialSampler(BATCH))
        return rows

    return Feature(f"Dataset.{method}", build)


OPERATORS = [
    operator("map", lambda d: d.map(lambda x: x + 1, "x")),
    operator("map", lambda d: d.map(lambda x: x + 1, "x"), kind="ragged"),
    operator("map", lambda d: d.map(lambda x: x.item().upper(), "x"), kind="strings"),
    operator("map", lambda d: d.map(lambda x: x // 2, "x"), kind="images"),
    operator("batch", lambda d: d.batch(BATCH // 4).batch(4), batches=True),
    operator(
        "batch per_batch_map",
        lambda d: d.batch(
            BATCH, per_batch_map=lambda rows, info: ([x + 1 for x in rows],), input_columns=["x"]
        ),
        batches=True,
    ),
    operator(
        "padded_batch",
        lambda d: d.padded_batch(BATCH, pad_info={"x": (None, -1)}),
        kind="ragged",
        batches=True,
    ),
    Feature("Dataset.bucket_batch_by_length", _bucketed, batches=True),
    Feature(
        "Dataset.bucket_batch_by_length function",
        lambda ds, size: _bucketed(ds, size, lambda x: len(x)),
        batches=True,
    ),
    operator(
        "map_and_batch",
        lambda d: d.map_and_batch(_plus_one, BATCH),
        lambda d: d.map(_plus_one, ["x", "label"]).batch(BATCH),
        batches=True,
    ),
    operator("shuffle", lambda d: d.shuffle(ROWS // 4), random=True),
    operator("shuffle", lambda d: d.shuffle(ROWS // 4), kind="ragged", random=True),
    Feature("Dataset.shuffle stream", _shuffled_stream, random=True),
    Feature("Dataset.repeat", lambda ds, size: _share(ds, size, 4).repeat(4)),
    operator("take", lambda d: d.take(ROWS - BATCH)),
    operator("skip", lambda d: d.skip(BATCH)),
    operator("filter", lambda d: d.filter(lambda label: label > 1, ["label"])),
    operator("filter", lambda d: d.filter(lambda x: x.item() > "b", ["x"]), kind="strings"),
    Feature("Dataset.zip", _zipped),
    Feature("Dataset.concat", lambda ds, size: _share(ds, size, 2) + _share(ds, size, 2)),
    operator("project", lambda d: d.project(["x"])),
    operator("rename", lambda d: d.rename("x", "y")),
    Feature("Dataset.flat_map", _flat_mapped),
    operator("split", lambda d: d.split([0.75, 0.25])[0], random=True),
    operator("apply", lambda d: d.apply(lambda rows: rows.skip(1))),
    # MindSpore always prefetches, and outside a job there is one shard.
    operator("prefetch", lambda d: d.prefetch(BATCH), _unchanged),
    operator("shard_by_rank", lambda d: d.shard_by_rank(), _unchanged),
    _resampled("add_sampler"),
    _resampled("use_sampler"),
]


def sampler(name: str, make: Callable[[Any, int], Any], random: bool = True) -> Feature:
    """`make` is given the number of rows, of which an epoch takes `ROWS`."""

    def build(ds: Any, size: Size) -> Any:
        rows = np.arange(size.population, dtype=np.int32)
        return ds.NumpySlicesDataset(rows, ["x"], sampler=make(ds, size.population))

    return Feature(name, build, random=random)


def _spread(count: int) -> list[int]:
    return [row * count // ROWS for row in range(ROWS)]


def _own_sampler(ds: Any, count: int) -> Any:
    class Spread(ds.Sampler):
        def __iter__(self) -> Iterator[int]:
            yield from _spread(count)

    return Spread()


def _by_class(ds: Any, size: Size) -> Any:
    chosen = ds.PKSampler(ROWS // data.CLASSES, shuffle=True)
    return ds.MnistDataset(files.mnist(size.population), "train", sampler=chosen)


SAMPLERS = [
    sampler("SequentialSampler", lambda ds, n: ds.SequentialSampler(1, ROWS), random=False),
    sampler("RandomSampler", lambda ds, n: ds.RandomSampler(False, ROWS)),
    sampler("RandomSampler with replacement", lambda ds, n: ds.RandomSampler(True, ROWS)),
    sampler("DistributedSampler", lambda ds, n: ds.DistributedSampler(2, 1, True, ROWS - BATCH)),
    sampler("SubsetSampler", lambda ds, n: ds.SubsetSampler(_spread(n)), random=False),
    sampler("SubsetRandomSampler", lambda ds, n: ds.SubsetRandomSampler(_spread(n))),
    sampler(
        "WeightedRandomSampler", lambda ds, n: ds.WeightedRandomSampler([1.0, 3.0] * (n // 2), ROWS)
    ),
    sampler("Sampler", _own_sampler, random=False),
    Feature("PKSampler", _by_class, random=True),
]

READING = [
    operator(interface, _unchanged, kind=kind, interface=interface)
    for interface in INTERFACES
    for kind in KINDS
]

FEATURES = [*OPERATORS, *SAMPLERS, *READING]
