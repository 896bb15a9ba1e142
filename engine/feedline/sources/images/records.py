"""What MNIST and CIFAR share: images of one size, as records in a few binary files."""

import io
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from feedline import arguments, storage
from feedline.blocks.column import Array
from feedline.errors import DataError
from feedline.runtime.threads import on_threads
from feedline.sources.base import MappableDataset, SamplerArgument, choose_sampler
from feedline.sources.files import OBJECTS_AT_ONCE
from feedline.sources.images.reader import ImageReader


def read_together(paths: Sequence[str], sizes: Sequence[int], header_bytes: int = 0) -> Array:
    """What follows each file's header, end to end."""
    buffer = np.empty(sum(sizes), np.uint8)
    parts = np.split(buffer, np.cumsum(sizes[:-1], dtype=int))

    def fill(file_number: int) -> None:
        path, part = paths[file_number], parts[file_number]
        with io.BufferedReader(storage.open_stream(path)) as file:
            file.seek(header_bytes)
            if file.readinto(part.data) != len(part):
                raise DataError(f"{path} changed while it was being read")

    on_threads(fill, range(len(paths)), OBJECTS_AT_ONCE)
    return buffer


class RecordReader(ImageReader):
    dataset: ClassVar[str]
    label_columns: ClassVar[tuple[str, ...]]
    # For each usage, the words that mark its files' names.
    usages: ClassVar[Mapping[str, tuple[str, ...]]]

    def __init__(self, root: str, usage: str) -> None:
        super().__init__(self.dataset, ("image", *self.label_columns))
        self.root, self.usage = root, arguments.choice("usage", usage, self.usages)

    def arguments(self) -> Any:
        return [self.root, self.usage]

    def _file_names(self) -> list[str]:
        return [name for name in storage.file_names(self.root) if name[0] != "."]


class RecordDataset(MappableDataset):
    _reader_class: ClassVar[type[RecordReader]]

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
        root = storage.directory("dataset_dir", dataset_dir)
        reader = self._reader_class(root, "all" if usage is None else usage)
        chosen = choose_sampler(sampler, shuffle, num_samples, num_shards, shard_id, pad_shards)
        super().__init__(reader, chosen, num_parallel_workers, cache)
