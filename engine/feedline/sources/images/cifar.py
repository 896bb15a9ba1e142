"""`Cifar10Dataset` and `Cifar100Dataset`: records of label bytes and three colour planes."""

import os
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from feedline import storage
from feedline.blocks.strided import Strided, alike
from feedline.errors import DataError
from feedline.plan.readers import Table
from feedline.sources.images.records import RecordDataset, RecordReader, read_together
from feedline.sources.images.tables import RecordTable

_SHAPE = (32, 32, 3)
_PLANAR_STRIDES = (32, 1, 1024)
_PIXEL_BYTES = 3072


class _CifarReader(RecordReader):
    def _table(self) -> Table:
        words = self.usages[self.usage]
        paths = [
            os.path.join(self.root, name)
            for name in storage.sorted_bytewise(self._file_names())
            if name.endswith(".bin") and any(word in name for word in words)
        ]
        if not paths:
            raise DataError(
                f"no valid data in {self.root}: expected the binary version, "
                f"with .bin files whose names hold {' or '.join(map(repr, words))}"
            )
        return self._loaded.get(paths, lambda: self._load(paths))

    def _load(self, paths: Sequence[str]) -> Table:
        """All files in one buffer; an image is a window on it that reorders the planes."""
        record_bytes = len(self.label_columns) + _PIXEL_BYTES
        sizes = {path: storage.stat(path).size for path in paths}
        for path, size in sizes.items():
            if not size or size % record_bytes:
                raise DataError(
                    f"{path} has {size} bytes, but should be a series of {record_bytes}-byte "
                    "records; is it cut short, or another CIFAR?"
                )
        buffer = read_together(paths, list(sizes.values()))
        starts = np.arange(len(self.label_columns), len(buffer), record_bytes)
        shapes, strides = (alike(each, len(starts)) for each in (_SHAPE, _PLANAR_STRIDES))
        return RecordTable(
            Strided(buffer, starts, shapes, strides),
            {name: buffer[at::record_bytes] for at, name in enumerate(self.label_columns)},
            {path: size // record_bytes for path, size in sizes.items()},
        )


class Cifar10Reader(_CifarReader):
    dataset = "Cifar10Dataset"
    label_columns = ("label",)
    usages: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "train": ("data_batch",),
        "test": ("test_batch",),
        "all": ("batch",),
    }


class Cifar100Reader(_CifarReader):
    dataset = "Cifar100Dataset"
    label_columns = ("coarse_label", "fine_label")
    usages: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "train": ("train",),
        "test": ("test",),
        "all": ("train", "test"),
    }


class Cifar10Dataset(RecordDataset):
    """Columns `image` (uint8, 32x32x3) and `label` (uint32)."""

    _reader_class = Cifar10Reader


class Cifar100Dataset(RecordDataset):
    """Columns `image` (uint8, 32x32x3), `coarse_label` and `fine_label` (uint32)."""

    _reader_class = Cifar100Reader
