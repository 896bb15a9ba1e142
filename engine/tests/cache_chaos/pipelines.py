"""The inputs, and the pipelines over them. A row is its number, its file's version, and an edition.

The edition is a value in the cached function, so a new one makes a cache cold.
"""

import os
import random
from pathlib import Path
from typing import NamedTuple

import numpy as np

import feedline as ds

ROWS = 80
FILES = {"mappable": ROWS, "stream": 4, "cached": ROWS}
# Where a cache has a size, its rows come to 2.5 times that.
SIZE_MIB, WIDE_ROW = 1, 4096


class Pipeline(NamedTuple):
    kind: str
    edition: int
    session: int | str
    limited: bool
    spilling: bool

    @property
    def too_large(self):
        """A stream must be stored whole, so it fails if that cannot be."""
        return self.kind == "stream" and self.limited and not self.spilling


class Reading(NamedTuple):
    """What differs between the clients that share one cache."""

    shuffle: bool
    shard: int | None
    fallback: bool


class Inputs:
    def __init__(self, folder, kind):
        self._folder, self._kind = folder, kind
        self._rows = np.arange(ROWS).reshape(FILES[kind], -1)
        self.versions = np.zeros(ROWS, np.int64)
        (folder / kind / "class").mkdir(parents=True)
        for file in range(FILES[kind]):
            self._write(file)

    def edit(self, file):
        self.versions[self._rows[file]] += 1
        self._write(file)

    def _write(self, file):
        """Replace a file with one of the same size and modification time."""
        draft = self._folder / "draft"
        draft.write_text("".join(f"{r:02} {self.versions[r]:04}\n" for r in self._rows[file]))
        os.utime(draft, (0, 0))
        draft.replace(_path(self._folder, self._kind, file))


def _path(folder, kind, file):
    return Path(folder, kind, "class", f"{file:02}.png")


def row_values(number, version, edition, wide):
    return np.resize(np.array([number, version, edition]), WIDE_ROW if wide else 3 + number % 4)


class Items:
    def __init__(self, folder, parse):
        self.root, self.parse = os.path.join(folder, "cached"), parse

    def __len__(self):
        return ROWS

    def __getitem__(self, index):
        return self.parse(np.fromfile(f"{self.root}/class/{index:02}.png", np.uint8))


def source(folder, kind, reading):
    options = {"shuffle": reading.shuffle}
    if reading.shard is not None:
        options |= {"num_shards": 2, "shard_id": reading.shard}
    if kind == "stream":
        return ds.TextFileDataset(str(Path(folder, kind, "class", "*")), **options)
    return ds.ImageFolderDataset(Path(folder, kind), **options).project("image")


def numbers_in(raw):
    return map(int, (raw.tobytes() if raw.dtype == np.uint8 else raw.item()).split())


def uncached_order(folder, kind, reading):
    """The row numbers that this reading gives without a cache."""
    if kind != "cached":
        rows = source(folder, kind, reading).create_tuple_iterator(num_epochs=1)
        return [next(numbers_in(raw)) for (raw,) in rows]
    order = random.Random(0).sample(range(ROWS), ROWS) if reading.shuffle else list(range(ROWS))
    return order if reading.shard is None else order[reading.shard :: 2]


def build(folder, pipeline, reading, on_compute):
    """Returns a function that begins an epoch of rows through the cache."""
    edition, wide = pipeline.edition, pipeline.limited

    @ds.transforms.not_random
    def parse(raw):
        on_compute()
        return row_values(*numbers_in(raw), edition, wide)

    make = ds.DatasetCache.shared if isinstance(pipeline.session, str) else ds.DatasetCache
    cache = make(pipeline.session, SIZE_MIB * wide, pipeline.spilling, fallback=reading.fallback)
    if pipeline.kind != "cached":
        data = source(folder, pipeline.kind, reading).map(parse, cache=cache)
        return lambda: (row for (row,) in data.create_tuple_iterator(num_epochs=1))
    items, order = ds.cached(Items(folder, parse), cache), uncached_order(folder, "cached", reading)

    def epoch():
        assert len(items) == ROWS  # as a sampler does
        for start in range(0, len(order), 8):
            yield from items.__getitems__(order[start : start + 8])

    return epoch
