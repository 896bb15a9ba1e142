"""`ImageFolderDataset`: a folder for each class."""

import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline import arguments, storage
from feedline.errors import DataError
from feedline.plan.readers import Table
from feedline.sources.base import MappableDataset, SamplerArgument, choose_sampler
from feedline.sources.files import Decrypt
from feedline.sources.images.names import check_letter_case, composed
from feedline.sources.images.objects import file_table
from feedline.sources.images.reader import (
    ImageReader,
    check_class_indexing,
    check_decrypt,
    check_extensions,
    columns_to_decode,
)
from feedline.sources.images.tables import Paths, dense

IMAGE_EXTENSIONS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".webp"),
    *(".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".pnm"),
)
# Archivers, file systems and file servers add these folders, which would shift the labels.
_SYSTEM_FOLDERS = {"__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found", "@eaDir"}


def _scan(folder: str, endings: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The names of a folder's visible folders, and of its visible files with these endings."""
    folders, files = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            name = entry.name
            if name[0] == ".":
                continue
            if entry.is_dir():
                if name not in _SYSTEM_FOLDERS:
                    folders.append(name)
            elif name.lower().endswith(endings):
                files.append(name)
            elif "." not in name and not os.path.exists(entry):
                raise DataError(f"{entry.path} is a link that leads nowhere; is a folder missing?")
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
    return storage.sorted_bytewise(found)


def _class_objects(root: str, endings: tuple[str, ...]) -> dict[str, dict[str, int]]:
    """For each class below a URL, its images' relative paths and their sizes, from one listing."""
    classes: dict[str, dict[str, int]] = defaultdict(dict)
    start = len(os.path.join(root, ""))
    for entry in storage.entries(root):
        *folders, name = (path := entry.path[start:]).split("/")
        hidden = [each[:1] in ("", ".") or each in _SYSTEM_FOLDERS for each in folders]
        if folders and not hidden[0]:
            images = classes[folders[0]]
            if not any(hidden) and name[:1] != "." and name.lower().endswith(endings):
                images[path] = entry.size
    return classes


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
        objects = _class_objects(self.root, self.endings) if storage.is_url(self.root) else None
        folders = storage.sorted_bytewise(_scan(self.root, ())[0] if objects is None else objects)
        classes = self.classes or {name: label for label, name in enumerate(folders)}
        keys = {name: composed(name) if self.classes else name for name in folders}
        check_letter_case(classes, set(keys.values()))
        chosen = {name: classes[key] for name, key in keys.items() if key in classes}
        if objects is None:
            groups = (_class_files(self.root, name, self.endings) for name in chosen)
            paths, sizes = Paths(self.root, groups), None
        else:
            paths = Paths(self.root, (sorted(objects[name]) for name in chosen))
            sizes = np.array([n for name in chosen for _, n in sorted(objects[name].items())])
        if not len(paths):
            raise DataError(
                f"no valid data in {self.root}: expected <class>/<image> files "
                f"ending in {', '.join(self.endings)}"
                + (f", in the classes {list(self.classes)}" if self.classes else "")
            )
        labels = np.array(list(chosen.values()), np.int32).repeat(paths.group_sizes)
        return file_table(
            [paths],
            [dense(labels)],
            sizes,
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
            storage.directory("dataset_dir", dataset_dir),
            check_extensions(extensions) or IMAGE_EXTENSIONS,
            check_class_indexing(class_indexing),
            check_decrypt(decrypt),
        )
        chosen = choose_sampler(sampler, shuffle, num_samples, num_shards, shard_id, pad_shards)
        super().__init__(reader, chosen, num_parallel_workers, cache, columns_to_decode(decode))
