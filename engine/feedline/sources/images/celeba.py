"""`CelebADataset`: images beside a list of their attributes."""

import logging
import os
import re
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
from feedline.sources.images.names import as_stored, composed
from feedline.sources.images.objects import file_table
from feedline.sources.images.reader import (
    ImageReader,
    check_decrypt,
    check_extensions,
    columns_to_decode,
)
from feedline.sources.images.tables import Paths, dense

_PARTITIONS = {"train": "0", "valid": "1", "test": "2"}
# A file name may hold spaces, so it ends only where the numbers begin.
_BEFORE_NUMBERS = re.compile(r"\s(?=[-+]?[\d.]+(?:\s|$))")
logger = logging.getLogger("feedline")


def _split(line: str) -> tuple[str, str]:
    """A line's file name, and the rest."""
    name, *rest = _BEFORE_NUMBERS.split(line, 1)
    return name.rstrip(), "".join(rest)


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
    names, numbers = zip(*(_split(line) for _, line in rows), strict=True)
    if (values := _values(numbers, width)) is None:
        number, line = rows[_first_bad_row(numbers, width)]
        raise DataError(
            f"{path}, line {number}: expected a file name and {width} numbers, one for each "
            f"attribute name, with spaces between them; found {line!r:.80}"
        )
    if stated.lstrip("0") != str(len(rows)):
        logger.warning("%s states %s images but lists %d; is it whole?", path, stated, len(rows))
    return list(names), values == 1


def _values(rows: Sequence[str], width: int) -> Array | None:
    """The rows' numbers, or None unless every row has `width` of them."""
    record = np.dtype([("values", np.float32, (width,))])
    try:
        return np.loadtxt(rows, record, comments=None, ndmin=1)["values"] if all(rows) else None
    except ValueError:
        return None


def _first_bad_row(rows: Sequence[str], width: int) -> int:
    return next(at for at, row in enumerate(rows) if _values([row], width) is None)


def _read_partitions(path: str, names: Sequence[str]) -> list[str | None]:
    """The partition code of each name."""
    codes: dict[str, str | None] = dict.fromkeys(map(composed, names))
    for number, line in read_lines(path):
        name, code = _split(composed(line))
        if code not in _PARTITIONS.values():
            raise DataError(
                f"{path}, line {number}: expected a file name, a space and 0, 1 or 2; "
                f"found {line!r:.80}"
            )
        if name in codes:
            if codes[name] not in (None, code):
                raise DataError(f"{path}, line {number}: {name} is in two partitions")
            codes[name] = code
    if unlisted := [name for name, code in codes.items() if code is None]:
        logger.warning(
            "%s gives no partition for %d images, such as %s; only usage='all' includes them",
            *(path, len(unlisted), unlisted[0]),
        )
    return [codes[composed(name)] for name in names]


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
            [Paths(self.root, [as_stored(self.root, list(compress(names, kept)))])],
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
