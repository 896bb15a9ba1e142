"""`Cifar10Dataset` and `Cifar100Dataset`: records of label bytes and three colour planes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline import arguments
from feedline.blocks.block import Block
from feedline.blocks.column import Array, Dense, Index, read_only
from feedline.blocks.strided import Strided
from feedline.errors import DataError
from feedline.execution.run import Run
from feedline.plan.readers import IndexedReader, Table
from feedline.sources.base import MappableDataset, SamplerArgument, choose_sampler
from feedline.sources.files import Loaded, sorted_bytewise

_SHAPE = np.array([32, 32, 3])
_PLANAR_STRIDES = np.array([32, 1, 1024])
_PIXEL_BYTES = 3072


@dataclass(frozen=True)
class _Variant:
    name: str
    label_columns: tuple[str, ...]
    # For each usage, the words of which a file's name must hold one.
    usages: dict[str, tuple[str, ...]]

    @property
    def record_bytes(self) -> int:
        return len(self.label_columns) + _PIXEL_BYTES


class _Records(Table):
    """All files in one buffer; an image is a window on it that reorders the planes."""

    def __init__(self, variant: _Variant, paths: Sequence[str]) -> None:
        sizes = [os.path.getsize(path) for path in paths]
        for path, size in zip(paths, sizes, strict=True):
            if size % variant.record_bytes:
                raise DataError(
                    f"{variant.name}: {path} has {size} bytes, which is not a whole number of "
                    f"{variant.record_bytes}-byte records; is it cut short, or another CIFAR?"
                )
        super().__init__(sum(sizes) // variant.record_bytes)
        self._variant, self._paths = variant, paths
        self._ends = np.cumsum(sizes, dtype=np.int64)
        buffer = np.empty(sum(sizes), np.uint8)
        for path, size, end in zip(paths, sizes, self._ends, strict=True):
            with open(path, "rb") as file:
                if file.readinto(buffer[end - size : end].data) != size:
                    raise DataError(f"{variant.name}: {path} changed while it was being read")
        self._buffer = read_only(buffer)
        self._labels: dict[str, Array] = {
            name: buffer[at :: variant.record_bytes].astype(np.uint32)
            for at, name in enumerate(variant.label_columns)
        }

    def fetch(self, picks: Index) -> Block:
        starts = picks * self._variant.record_bytes + len(self._labels)
        shapes, strides = (np.tile(each, (len(picks), 1)) for each in (_SHAPE, _PLANAR_STRIDES))
        labels = [Dense(column[picks]) for column in self._labels.values()]
        return Block([Strided(self._buffer, starts, shapes, strides), *labels])

    def describe(self, row: int) -> str:
        ends = self._ends // self._variant.record_bytes
        file = int(ends.searchsorted(row, "right"))
        return f"record {row - (ends[file - 1] if file else 0)} of {self._paths[file]}"

    def files(self) -> Sequence[str]:
        return self._paths

    def labels(self, column: str) -> Index | None:
        return self._labels.get(column)


class CifarReader(IndexedReader):
    def __init__(self, variant: _Variant, root: str, usage: str) -> None:
        self.name, self.variant, self.root, self.usage = variant.name, variant, root, usage
        self._loaded: Loaded[Table] = Loaded()

    def column_names(self, run: Run) -> tuple[str, ...]:
        return "image", *self.variant.label_columns

    def arguments(self) -> Any:
        return [self.root, self.usage]

    def open(self, run: Run) -> Table:
        words = self.variant.usages[self.usage]
        paths = [
            os.path.join(self.root, name)
            for name in sorted_bytewise(os.listdir(self.root))
            if name.endswith(".bin") and name[0] != "." and any(word in name for word in words)
        ]
        if not paths:
            raise DataError(
                f"{self.name} found no valid data in {self.root}: it expects the binary version, "
                f"with .bin files whose names hold {' or '.join(map(repr, words))}"
            )
        return self._loaded.get(paths, lambda: _Records(self.variant, paths))


class _CifarDataset(MappableDataset):
    _variant: _Variant

    def __init__(
        self,
        dataset_dir: arguments.PathArgument,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: SamplerArgument = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
        *,
        pad_shards: bool = True,
    ) -> None:
        reader = CifarReader(
            self._variant,
            arguments.directory("dataset_dir", dataset_dir),
            "all" if usage is None else arguments.choice("usage", usage, self._variant.usages),
        )
        chosen = choose_sampler(sampler, shuffle, num_samples, num_shards, shard_id, pad_shards)
        super().__init__(reader, chosen, num_parallel_workers, cache)


class Cifar10Dataset(_CifarDataset):
    """Columns `image` (uint8, 32x32x3) and `label` (uint32)."""

    _variant = _Variant(
        "Cifar10Dataset",
        ("label",),
        {"train": ("data_batch",), "test": ("test_batch",), "all": ("batch",)},
    )


class Cifar100Dataset(_CifarDataset):
    """Columns `image` (uint8, 32x32x3), `coarse_label` and `fine_label` (uint32)."""

    _variant = _Variant(
        "Cifar100Dataset",
        ("coarse_label", "fine_label"),
        {"train": ("train",), "test": ("test",), "all": ("train", "test")},
    )
