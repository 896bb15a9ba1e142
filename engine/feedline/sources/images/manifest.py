"""`ManifestDataset`: a JSON object on each line, naming an image and its classes."""

import logging
import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from feedline import arguments, storage
from feedline.blocks.column import Array, Column, read_only
from feedline.blocks.listed import Listed
from feedline.errors import DataError
from feedline.plan.readers import Table
from feedline.sources.base import MappableDataset, SamplerArgument, choose_sampler
from feedline.sources.files import Loaded
from feedline.sources.images.annotations import parse_json, read_lines
from feedline.sources.images.names import as_stored, check_letter_case, composed, number_classes
from feedline.sources.images.objects import file_table
from feedline.sources.images.reader import ImageReader, check_class_indexing, columns_to_decode
from feedline.sources.images.tables import Paths, dense

# JPEG, PNG, GIF, BMP, WebP, TIFF and PPM.
_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8|BM|RIFF....WEBP|II\*\0|MM\0\*|P[1-6]\s", re.DOTALL
)
_SIGNATURE_BYTES = 12
logger = logging.getLogger("feedline")


class _Annotation(Struct, gc=False):
    name: str

    def __post_init__(self) -> None:
        # A stray space would make a class of its own, and shift the other labels.
        self.name = composed(self.name.strip())
        if not self.name:
            raise ValueError("a class's name is empty")


class _Entry(Struct, gc=False):
    source: str
    usage: str
    annotation: list[_Annotation] | None = None


def _checked_source(url: str, where: str) -> str:
    try:
        return storage.locate("the source", url)
    except ValueError as error:
        raise DataError(f"{where}: {error}") from None


def _label_columns(labels: Sequence[list[int]]) -> tuple[Column, Array]:
    """The labels as they are delivered, and as a sampler takes them."""
    if (width := max(map(len, labels))) == 1:
        single = np.array([each[0] for each in labels], np.int32)
        return dense(single), single
    # A row with one label is a scalar, so the rows differ in rank.
    rows = [read_only(np.array(each if each[1:] else each[0], np.int32)) for each in labels]
    padded = [each + each[:1] * (width - len(each)) for each in labels]
    return Listed(rows), np.array(padded, np.int32)


class ManifestReader(ImageReader):
    def __init__(self, path: str, usage: str, classes: dict[str, int] | None) -> None:
        super().__init__("ManifestDataset", ("image", "label"))
        self.path, self.usage, self.classes = path, usage, classes
        self._folders = [os.getcwd()] * (not storage.is_url(path)) + [os.path.dirname(path)]
        self._entries: Loaded[tuple[dict[int, _Entry], set[str]]] = Loaded()

    def arguments(self) -> Any:
        return [self.path, self.usage, self.classes]

    def _table(self) -> Table:
        entries, training = self._entries.get([self.path], self._parse)
        files = self._locate(entries)
        # The images' first bytes decide which entries are rows.
        version = [storage.stat(self.path), *files]
        return self._loaded.of(version, lambda: self._load(entries, files, training))

    def _parse(self) -> tuple[dict[int, _Entry], set[str]]:
        """The entries of the chosen usage, by line number, and the classes of training."""
        entries, usages = {}, set()
        training: set[str] = set()
        for number, line in read_lines(self.path):
            where = f"{self.path}, line {number}"
            entry = parse_json(line, _Entry, where)
            usages.add(usage := entry.usage.strip().lower())
            if usage == "train":
                training.update(each.name for each in entry.annotation or ())
            if usage == self.usage:
                if entry.annotation is None:
                    raise DataError(f"{where}: the list `annotation` is missing")
                if storage.is_url(entry.source):
                    entry.source = _checked_source(entry.source, where)
                entries[number] = entry
        if not entries:
            raise DataError(
                f"no valid data in {self.path}: no line has the usage {self.usage!r}; "
                f"it holds {sorted(usages)!s:.200}"
            )
        return entries, training

    def _locate(self, entries: dict[int, _Entry]) -> list[storage.File]:
        """Each entry's file, in the first of the folders that has it."""
        found: dict[int, storage.File] = {}
        for folder in self._folders:
            lines = [line for line in entries if line not in found]
            names = as_stored(folder, [entries[line].source for line in lines])
            files = storage.stats(storage.join(folder, name) for name in names)
            found.update((line, file) for line, file in zip(lines, files, strict=True) if file)
        if len(found) < len(entries):
            line = next(line for line in entries if line not in found)
            tried = dict.fromkeys(
                storage.join(each, entries[line].source) for each in self._folders
            )
            raise DataError(f"{self.path}, line {line}: there is no file {' or '.join(tried)}")
        return [found[line] for line in entries]

    def _load(
        self, entries: dict[int, _Entry], files: Sequence[storage.File], training: set[str]
    ) -> Table:
        if self.classes:
            present = {each.name for entry in entries.values() for each in entry.annotation or ()}
            check_letter_case(self.classes, present)
        labelled = []
        for entry, file in zip(entries.values(), files, strict=True):
            names = [each.name for each in entry.annotation or ()]
            if names := [name for name in names if not self.classes or name in self.classes]:
                labelled.append((file, names))
        rows, left_out = [], []
        heads = storage.read_heads([file for file, _ in labelled], _SIGNATURE_BYTES)
        for (file, names), head in zip(labelled, heads, strict=True):
            if _SIGNATURE.match(head):
                rows.append((file, names))
            else:
                left_out.append(file.path)
        if left_out:
            logger.warning(
                "%s: left out %d files that are not images, such as %s",
                *(self.path, len(left_out), left_out[0]),
            )
        if not rows:
            raise DataError(
                f"no valid data in {self.path}: no {self.usage!r} line has an image and a class"
                + (f" among {list(self.classes)}" if self.classes else "")
            )
        seen = {name for _, names in rows for name in names}
        classes = self.classes or number_classes(seen, training)
        column, labels = _label_columns([[classes[name] for name in names] for _, names in rows])
        return file_table(
            [Paths("", [[file.path for file, _ in rows]])],
            [column],
            np.array([file.size for file, _ in rows]),
            other_files=[self.path, *left_out],
            labels=labels,
            classes=classes,
            class_count=len(seen if self.classes else classes),
        )


class ManifestDataset(MappableDataset):
    """Columns `image` and `label` (int32: a scalar for one class, a vector for several)."""

    def __init__(
        self,
        dataset_file: arguments.PathArgument,
        usage: str = "train",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: SamplerArgument = None,
        class_indexing: dict[str, int] | None = None,
        decode: bool = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
        *,
        pad_shards: bool = True,
    ) -> None:
        reader = ManifestReader(
            storage.file("dataset_file", dataset_file),
            arguments.instance("usage", usage, str).lower(),
            check_class_indexing(class_indexing),
        )
        chosen = choose_sampler(sampler, shuffle, num_samples, num_shards, shard_id, pad_shards)
        super().__init__(reader, chosen, num_parallel_workers, cache, columns_to_decode(decode))
