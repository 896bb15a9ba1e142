"""`CelebADataset`: images beside a list of their attributes."""

import logging
import os
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from feedline import arguments, storage
from feedline.blocks.column import Array
from feedline.errors import DataError
from feedline.plan.readers import Table
from feedline.sources.base import MappableDataset, SamplerArgument, choose_sampler
from feedline.sources.files import Decrypt
from feedline.sources.images.annotations import read_lines
from feedline.sources.images.objects import file_table
from feedline.sources.images.reader import (
    ImageReader,
    check_decrypt,
    check_extensions,
    columns_to_decode,
)
from feedline.sources.images.tables import Paths, dense

_PARTITIONS = {"train": "0", "valid": "1", "test": "2"}
logger = logging.getLogger("feedline")


def _read_attributes(path: str) -> tuple[list[str], Array]:
    """Each row's file name, and whether it has each attribute."""
    lines = read_lines(path)
    if len(lines) < 3 or not lines[0][1].isdecimal():
        raise DataError(
            f"no valid data in {path}: expected a line with the number of images, "
            "a line of attribute names, and a line for each image"
        )
    (_, stated), (_, header), *rows = lines
    width = len(header.split())
    if (values := _values(rows, width)) is None:
        number, line = _first_bad_row(rows, width)
        raise DataError(
            f"{path}, line {number}: expected a file name and {width} numbers, one for each "
            f"attribute name, with spaces between them; found {line!r:.80}"
        )
    if stated.lstrip("0") != str(len(rows)):
        logger.warning("%s states %s images but lists %d; is it whole?", path, stated, len(rows))
    return [line.split(None, 1)[0] for _, line in rows], values == 1


def _values(rows: Sequence[tuple[int, str]], width: int) -> Array | None:
    """The numbers after each file name, or None unless every row has `width` of them."""
    record = np.dtype([("name", "U1"), ("values", np.float32, (width,))])
    try:
        return np.loadtxt([line for _, line in rows], record, comments=None, ndmin=1)["values"]
    except ValueError:
        return None


def _first_bad_row(rows: Sequence[tuple[int, str]], width: int) -> tuple[int, str]:
    while half := len(rows) // 2:
        rows = rows[:half] if _values(rows[:half], width) is None else rows[half:]
    return rows[0]


def _read_partitions(path: str, names: Sequence[str]) -> list[str | None]:
    """The partition code of each name."""
    codes: dict[str, str | None] = dict.fromkeys(names)
    for number, line in read_lines(path):
        name, *rest = line.split()
        if len(rest) != 1 or rest[0] not in _PARTITIONS.values():
            raise DataError(
                f"{path}, line {number}: expected a file name, a space and 0, 1 or 2; "
                f"found {line!r:.80}"
            )
        if name in codes:
            if codes[name] not in (None, rest[0]):
                raise DataError(f"{path}, line {number}: {name} is in two partitions")
            codes[name] = rest[0]
    if unlisted := [name for name, code in codes.items() if code is None]:
        logger.warning(
            "%s gives no partition for %d images, such as %s; only usage='all' includes them",
            *(path, len(unlisted), unlisted[0]),
        )
    return [codes[name] for name in names]


class CelebAReader(ImageReader):
    def __init__(
        self, root: str, usage: str, endings: tuple[str, ...] | None, decrypt: Decrypt | None
    ) -> None:
        super().__init__("CelebADataset", ("image", "attr"))
        self.root, self.usage, self.endings, self.decrypt = root, usage, endings, decrypt

    def arguments(self) -> Any:
        return [self.root, self.usage, self.endings, self.decrypt]

    def _table(self) -> Table:
        lists = [os.path.join(self.root, "list_attr_celeba.txt")]
        if self.usage != "all":
            lists.append(os.path.join(self.root, "list_eval_partition.txt"))
        return self._loaded.get(lists, lambda: self._load(lists))

    def _load(self, lists: Sequence[str]) -> Table:
        names, attributes = _read_attributes(lists[0])
        kept = np.ones(len(names), bool)
        if self.usage != "all":
            kept &= [code == _PARTITIONS[self.usage] for code in _read_partitions(lists[1], names)]
        if self.endings:
            kept &= [name.lower().endswith(self.endings) for name in names]
        if not kept.any():
            raise DataError(
                f"no valid data in {self.root}: no listed image has the usage {self.usage!r}"
                + (f" and ends in {', '.join(self.endings)}" if self.endings else "")
            )
        return file_table(
            [Paths(self.root, [list(compress(names, kept))])],
            [dense(attributes[kept].astype(np.uint32))],
            other_files=lists,
            decrypt=self.decrypt,
        )


class CelebADataset(MappableDataset):
    """Columns `image` (the file's bytes, or RGB with `decode`) and `attr` (uint32, 40 flags)."""

    def __init__(
        self,
        dataset_dir: arguments.PathArgument,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        usage: str = "all",
        sampler: SamplerArgument = None,
        decode: bool = False,
        extensions: Sequence[str] | None = None,
        num_samples: int | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
        decrypt: Decrypt | None = None,
        *,
        pad_shards: bool = True,
    ) -> None:
        reader = CelebAReader(
            storage.directory("dataset_dir", dataset_dir),
            arguments.choice("usage", usage, ["all", *_PARTITIONS]),
            check_extensions(extensions),
            check_decrypt(decrypt),
        )
        chosen = choose_sampler(sampler, shuffle, num_samples, num_shards, shard_id, pad_shards)
        super().__init__(reader, chosen, num_parallel_workers, cache, columns_to_decode(decode))
