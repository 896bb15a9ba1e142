"""`ImageFolderDataset`: a folder for each class."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline import arguments
from feedline.errors import DataError
from feedline.plan.readers import Table
from feedline.sources.base import MappableDataset, SamplerArgument, choose_sampler
from feedline.sources.files import Decrypt, sorted_bytewise
from feedline.sources.images.reader import (
    ImageReader,
    check_class_indexing,
    check_decrypt,
    check_extensions,
    columns_to_decode,
)
from feedline.sources.images.tables import FileTable, Paths, dense

IMAGE_EXTENSIONS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".webp"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".pnm"),
)


def _scan(folder: str, endings: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The names of a folder's visible folders, and of its visible files with these endings."""
    folders, files = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            name = entry.name
            if name[0] == ".":
                continue
            if entry.is_dir():
                # Archives made on macOS unpack this folder, which would shift the labels.
                if name != "__MACOSX":
                    folders.append(name)
            elif name.lower().endswith(endings):
                files.append(name)
    return folders, files


def _inode(folder: str) -> tuple[int, int]:
    status = os.stat(folder)
    return status.st_dev, status.st_ino


def _class_files(root: str, name: str, endings: tuple[str, ...]) -> list[str]:
    """The images at any depth in a class's folder, relative to `root` and sorted."""
    found: list[str] = []
    pending = [(name + "/", frozenset([_inode(root)]))]
    while pending:
        prefix, above = pending.pop()
        folder = os.path.join(root, prefix)
        # A link to an enclosing folder would never end.
        if (inode := _inode(folder)) not in above:
            folders, files = _scan(folder, endings)
            found += [prefix + file for file in files]
            pending += [(f"{prefix}{each}/", above | {inode}) for each in folders]
    return sorted_bytewise(found)


class ImageFolderReader(ImageReader):
    def __init__(
        self,
        root: str,
        endings: tuple[str, ...],
        classes: dict[str, int] | None,
        decrypt: Decrypt | None,
    ) -> None:
        super().__init__("ImageFolderDataset", ("image", "label"))
        self.root, self.endings, self.classes, self.decrypt = root, endings, classes, decrypt

    def arguments(self) -> Any:
        return [self.root, self.endings, self.classes, self.decrypt]

    def _table(self) -> Table:
        folders = sorted_bytewise(_scan(self.root, ())[0])
        classes = self.classes or {name: label for label, name in enumerate(folders)}
        chosen = [name for name in folders if name in classes]
        paths = Paths(self.root, (_class_files(self.root, name, self.endings) for name in chosen))
        if not len(paths):
            raise DataError(
                f"no valid data in {self.root}: expected <class>/<image> files "
                f"ending in {', '.join(self.endings)}"
                + (f", in the classes {list(self.classes)}" if self.classes else "")
            )
        labels = np.array([classes[name] for name in chosen], np.int32).repeat(paths.group_sizes)
        return FileTable(
            [paths],
            [dense(labels)],
            decrypt=self.decrypt,
            labels=labels,
            classes=classes,
            class_count=len(classes),
        )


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
            check_decrypt(decrypt),
        )
        chosen = choose_sampler(sampler, shuffle, num_samples, num_shards, shard_id, pad_shards)
        super().__init__(reader, chosen, num_parallel_workers, cache, columns_to_decode(decode))
