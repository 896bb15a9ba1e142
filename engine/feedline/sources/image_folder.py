"""`ImageFolderDataset`: a folder for each class."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from feedline import arguments
from feedline.blocks.block import Block
from feedline.blocks.column import Array, Dense, Index
from feedline.errors import DataError
from feedline.execution.run import Run
from feedline.plan.readers import IndexedReader, Table
from feedline.sources.base import MappableDataset, SamplerArgument, choose_sampler
from feedline.sources.files import Decrypt, read_files, sorted_bytewise

IMAGE_EXTENSIONS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".webp"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".pnm"),
)


def check_extensions(extensions: Sequence[str] | None) -> tuple[str, ...] | None:
    """Lower-case endings, each with its dot."""
    if extensions is None:
        return None
    if not isinstance(extensions, list | tuple):
        raise arguments.wrong_type("extensions", "a list such as ['.jpg']", extensions)
    endings = (arguments.instance("each of extensions", each, str) for each in extensions)
    return tuple("." + ending.lower().lstrip(".") for ending in endings) or None


def check_class_indexing(class_indexing: dict[str, int] | None) -> dict[str, int] | None:
    if class_indexing is None:
        return None
    return {
        arguments.instance("a key of class_indexing", name, str): arguments.integer(
            f"class_indexing[{name!r}]", label, -(2**31), 2**31 - 1
        )
        for name, label in arguments.instance("class_indexing", class_indexing, dict).items()
    } or None


def _visible(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        # Archives made on macOS unpack a `__MACOSX` folder, which would shift the labels.
        return [each for each in entries if each.name[0] != "." and each.name != "__MACOSX"]


def _walk(folder: str, endings: tuple[str, ...], above: frozenset[str]) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real in above:
        return
    for entry in _visible(folder):
        if entry.is_dir():
            yield from _walk(entry.path, endings, above | {real})
        elif entry.name.lower().endswith(endings):
            yield entry.path


class _Images(Table):
    def __init__(
        self, paths: list[str], labels: Array, classes: dict[str, int], decrypt: Decrypt | None
    ) -> None:
        super().__init__(len(paths))
        self._paths, self._labels = paths, labels
        self._classes, self._decrypt = classes, decrypt

    def fetch(self, picks: Index) -> Block:
        images = read_files((self._paths[row] for row in picks.tolist()), self._decrypt)
        if not len(images):
            return images
        return Block([*images.columns, Dense(self._labels[picks[: len(images)]])], images.failure)

    def describe(self, row: int) -> str:
        return self._paths[row]

    def files(self) -> Sequence[str]:
        return self._paths

    def labels(self, column: str) -> Index | None:
        return self._labels if column == "label" else None

    def class_indexing(self) -> dict[str, Any]:
        return dict(self._classes)


class ImageFolderReader(IndexedReader):
    name = "ImageFolderDataset"

    def __init__(
        self,
        root: str,
        endings: tuple[str, ...],
        classes: dict[str, int] | None,
        decrypt: Decrypt | None,
    ) -> None:
        self.root, self.endings, self.classes, self.decrypt = root, endings, classes, decrypt

    def column_names(self, run: Run) -> tuple[str, ...]:
        return "image", "label"

    def arguments(self) -> Any:
        return [self.root, self.endings, self.classes, self.decrypt]

    def open(self, run: Run) -> Table:
        folders = sorted_bytewise(each.name for each in _visible(self.root) if each.is_dir())
        labels = self.classes or {name: label for label, name in enumerate(folders)}
        classes = {name: labels[name] for name in folders if name in labels}
        above = frozenset([os.path.realpath(self.root)])
        found = [
            sorted_bytewise(_walk(os.path.join(self.root, name), self.endings, above))
            for name in classes
        ]
        if not any(found):
            raise DataError(
                f"ImageFolderDataset found no valid data in {self.root}: it expects "
                f"<class>/<image> files ending in {', '.join(self.endings)}"
                + (f", in the classes {list(self.classes)}" if self.classes else "")
            )
        row_labels = np.repeat(np.array([*classes.values()], np.int32), [*map(len, found)])
        paths = [path for each in found for path in each]
        return _Images(paths, row_labels, dict(labels), self.decrypt)


class ImageFolderDataset(MappableDataset):
    """Columns `image` (the file's bytes, or RGB with `decode`) and `label` (int32)."""

    def __init__(
        self,
        dataset_dir: arguments.PathArgument,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: SamplerArgument = None,
        extensions: Sequence[str] | None = None,
        class_indexing: dict[str, int] | None = None,
        decode: bool = False,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
        decrypt: Decrypt | None = None,
        *,
        pad_shards: bool = True,
    ) -> None:
        reader = ImageFolderReader(
            arguments.directory("dataset_dir", dataset_dir),
            check_extensions(extensions) or IMAGE_EXTENSIONS,
            check_class_indexing(class_indexing),
            None if decrypt is None else arguments.function("decrypt", decrypt),
        )
        chosen = choose_sampler(sampler, shuffle, num_samples, num_shards, shard_id, pad_shards)
        decoded = ["image"] if arguments.flag("decode", decode) else []
        super().__init__(reader, chosen, num_parallel_workers, cache, decoded)
