"""`CocoDataset`: one JSON file that lists images and their annotations."""

import os
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import Any, Generic, TypeVar

import numpy as np
from msgspec import Struct

from feedline import arguments, storage
from feedline.blocks.column import Index
from feedline.blocks.text import Text
from feedline.errors import DataError
from feedline.plan.readers import Table
from feedline.sources.base import MappableDataset, SamplerArgument, choose_sampler
from feedline.sources.files import Decrypt
from feedline.sources.images.annotations import parse_json, read_text
from feedline.sources.images.coco_tasks import TASKS, Annotation, ImageId, Items, Task
from feedline.sources.images.names import as_stored
from feedline.sources.images.objects import file_table
from feedline.sources.images.reader import ImageReader, check_decrypt, columns_to_decode
from feedline.sources.images.tables import Paths

A = TypeVar("A", bound=Annotation)


class _Image(Struct, gc=False):
    id: ImageId
    file_name: str


class _Category(Struct):
    id: int
    name: str
    isthing: int | bool | None = None


class _Document(Struct, Generic[A]):
    images: list[_Image]
    annotations: list[A] = []
    categories: list[_Category] = []


def _image_places(images: Sequence[_Image], annotations: Sequence[Annotation]) -> Index:
    """Where each annotation's image stands in `images`."""
    places = {image.id: place for place, image in enumerate(images)}
    if len(places) < len(images):
        ((repeated, _),) = Counter(image.id for image in images).most_common(1)
        raise DataError(f"several `images` have the id {repeated!r}")
    try:
        return np.array([places[each.image_id] for each in annotations], np.int64)
    except KeyError as error:
        raise DataError(f"an annotation has the image_id {error}, not among `images`") from None


def _classes(task: Task, categories: Sequence[_Category], items: Sequence[Any]) -> dict[str, Any]:
    if not task.category_fields:
        return {}
    if unknown := {each.category_id for each in items} - {each.id for each in categories}:
        raise DataError(f"an annotation has the category_id {min(unknown)}, not among `categories`")
    classes = {}
    for category in categories:
        fields = [getattr(category, field) for field in task.category_fields]
        if None in fields:
            raise DataError(f"the category {category.name!r} lacks `isthing`")
        classes[category.name] = list(map(int, fields))
    return classes


class CocoReader(ImageReader):
    def __init__(
        self,
        root: str,
        path: str,
        task: str,
        keep_unannotated: bool,
        extra_metadata: bool,
        decrypt: Decrypt | None,
    ) -> None:
        super().__init__("CocoDataset", ("image", *TASKS[task].columns), extra_metadata)
        self.root, self.path, self.task = root, path, task
        self.keep_unannotated, self.decrypt = keep_unannotated, decrypt

    def arguments(self) -> Any:
        options = [self.keep_unannotated, self.extra_metadata, self.decrypt]
        return [self.root, self.path, self.task, *options]

    def _table(self) -> Table:
        return self._loaded.get([self.path], self._load)

    def _load(self) -> Table:
        task, where = TASKS[self.task], f"{self.path}, read for task={self.task!r}"
        kind = _Document[task.annotation]  # type: ignore[name-defined]
        document = parse_json(read_text(self.path), kind, where)
        try:
            return self._rows(document, task)
        except DataError as error:
            raise DataError(f"{where}: {error}") from None

    def _rows(self, document: _Document[Any], task: Task) -> Table:
        values = document.annotations
        owners = _image_places(document.images, values)
        if task.nested_in:
            groups = [getattr(each, task.nested_in) for each in values]
            owners = owners.repeat(list(map(len, groups)))
            values = [each for group in groups for each in group]
        kept = np.full(len(document.images), self.keep_unannotated)
        kept[owners] = True
        if not kept.any():
            raise DataError(
                "no valid data: no image has `annotations`; keep_unannotated=True keeps such images"
            )
        classes = _classes(task, document.categories, values)
        names = [image.file_name for image in compress(document.images, kept)]
        columns = task.build(Items(values, kept.cumsum()[owners] - 1, len(names)))
        if self.extra_metadata:
            columns.append(Text.of_strings([os.path.splitext(name)[0] for name in names]))
        return file_table(
            [Paths(self.root, [as_stored(self.root, names)])],
            columns,
            other_files=[self.path],
            decrypt=self.decrypt,
            classes=classes,
        )


class CocoDataset(MappableDataset):
    """Column `image`, then the task's columns, with a line for each of the image's annotations.

    An image with no annotation is left out, unless `keep_unannotated` is true.
    """

    def __init__(
        self,
        dataset_dir: arguments.PathArgument,
        annotation_file: arguments.PathArgument,
        task: str = "Detection",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        decode: bool = False,
        sampler: SamplerArgument = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
        extra_metadata: bool = False,
        decrypt: Decrypt | None = None,
        *,
        keep_unannotated: bool = False,
        pad_shards: bool = True,
    ) -> None:
        reader = CocoReader(
            storage.directory("dataset_dir", dataset_dir),
            storage.file("annotation_file", annotation_file),
            arguments.choice("task", task, TASKS),
            arguments.flag("keep_unannotated", keep_unannotated),
            extra_metadata,
            check_decrypt(decrypt),
        )
        chosen = choose_sampler(sampler, shuffle, num_samples, num_shards, shard_id, pad_shards)
        super().__init__(reader, chosen, num_parallel_workers, cache, columns_to_decode(decode))
