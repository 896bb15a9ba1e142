"""`MnistDataset`: pairs of IDX files, one of images and one of labels."""

import math
import os
import struct
from collections.abc import Mapping, Sequence
from typing import ClassVar

from feedline import storage
from feedline.blocks.column import Dense
from feedline.errors import DataError
from feedline.plan.readers import Table
from feedline.sources.images.records import RecordDataset, RecordReader, read_together
from feedline.sources.images.tables import RecordTable

_SIDES = (28, 28)
_PIXEL_BYTES = math.prod(_SIDES)
# An IDX header is this plus the rank, then each dimension, all as big-endian u32.
_UNSIGNED_BYTES = 0x800
_IMAGE_HEADER_BYTES, _LABEL_HEADER_BYTES = 16, 8


def _count_records(path: str, sides: tuple[int, ...]) -> int:
    """The count in an IDX file's header, once the header and the file's length agree."""
    header, magic = struct.Struct(f">{2 + len(sides)}I"), _UNSIGNED_BYTES + 1 + len(sides)
    file = storage.stat(path)
    (head,) = storage.read_heads([file], header.size)
    found, count, *found_sides = header.unpack(head.ljust(header.size))
    if (found, *found_sides) != (magic, *sides):
        wanted = ", ".join(map(str, [magic, "a count", *sides]))
        raise DataError(f"{path} does not start with the header {wanted}; is it compressed?")
    size, promised = file.size, header.size + count * math.prod(sides)
    if size != promised:
        raise DataError(f"{path} has {size} bytes, but its {count} records need {promised}")
    return int(count)


class MnistReader(RecordReader):
    dataset = "MnistDataset"
    label_columns = ("label",)
    usages: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "train": ("train",),
        "test": ("t10k",),
        "all": ("t10k", "train"),
    }

    def _table(self) -> Table:
        # Some archivers unpack `train-images-idx3-ubyte.gz` as `train-images.idx3-ubyte`.
        names = sorted(self._file_names(), reverse=True)
        present = {name.replace(".idx", "-idx"): os.path.join(self.root, name) for name in names}
        images, labels = [], []
        for part in self.usages[self.usage]:
            pair = f"{part}-images-idx3-ubyte", f"{part}-labels-idx1-ubyte"
            missing = [name for name in pair if name not in present]
            if not missing:
                images.append(present[pair[0]])
                labels.append(present[pair[1]])
            elif f"{missing[0]}.gz" in present:
                raise DataError(f"{present[missing[0] + '.gz']} is compressed; unpack it first")
            elif len(missing) == 1:
                raise DataError(f"{self.root} has only half of a pair: {missing[0]} is missing")
        if not images:
            raise DataError(f"no valid data in {self.root}: expected {' and '.join(pair)}")
        return self._loaded.get([*images, *labels], lambda: self._load(images, labels))

    def _load(self, images: Sequence[str], labels: Sequence[str]) -> Table:
        counts = [_count_records(path, _SIDES) for path in images]
        for image_file, label_file, count in zip(images, labels, counts, strict=True):
            if (found := _count_records(label_file, ())) != count:
                raise DataError(f"{image_file} has {count} images, but {label_file} {found} labels")
        pixels = read_together(images, [n * _PIXEL_BYTES for n in counts], _IMAGE_HEADER_BYTES)
        return RecordTable(
            Dense(pixels.reshape(sum(counts), *_SIDES, 1)),
            {"label": read_together(labels, counts, _LABEL_HEADER_BYTES)},
            dict(zip(images, counts, strict=True)),
            labels,
        )


class MnistDataset(RecordDataset):
    """Columns `image` (uint8, 28x28x1) and `label` (uint32)."""

    _reader_class = MnistReader
