"""`VOCDataset`: a list of ids, each with an image and either a mask or an XML file of boxes."""

import logging
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from feedline import arguments, storage
from feedline.blocks.text import Text
from feedline.errors import DataError
from feedline.plan.readers import Table
from feedline.sources.base import MappableDataset, SamplerArgument, choose_sampler
from feedline.sources.files import Decrypt
from feedline.sources.images.annotations import parse_xml, read_lines
from feedline.sources.images.names import as_stored, check_letter_case, composed, number_classes
from feedline.sources.images.objects import file_table
from feedline.sources.images.reader import (
    ImageReader,
    check_class_indexing,
    check_decrypt,
    columns_to_decode,
)
from feedline.sources.images.tables import Paths, Stored, grouped

_LIST_FOLDERS = {"Segmentation": "Segmentation", "Detection": "Main"}
_FILE_COLUMNS = {"Segmentation": ("image", "target"), "Detection": ("image",)}
_BOX_COLUMNS = ("bbox", "label", "difficult", "truncate")
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
# What labelling tools write for `difficult` and `truncated`.
_FLAGS = {"0": 0, "1": 1, "": 0, "unspecified": 0, "false": 0, "true": 1}
logger = logging.getLogger("feedline")


class _Object(NamedTuple):
    name: str
    corners: list[float]
    difficult: int
    truncated: int

    def has_area(self) -> bool:
        left, top, right, bottom = self.corners
        return 0 <= left < right and 0 <= top < bottom


def _texts(parent: Element) -> dict[str, str]:
    """Each child's text, by its tag in lower case: some tools write <Difficult>."""
    return {child.tag.lower(): child.text or "" for child in parent}


def _children(parent: Element, tag: str) -> list[Element]:
    return [child for child in parent if child.tag.lower() == tag]


def _class_name(texts: dict[str, str]) -> str:
    return composed(texts.get("name", "").strip())


def _number(texts: dict[str, str], tag: str) -> float:
    text = texts.get(tag, "").strip()
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise ValueError(f"<{tag}> must be a number such as 12 or 12.5, not {text!r:.80}")


def _flag(texts: dict[str, str], tag: str) -> int:
    if (known := _FLAGS.get(texts.get(tag, "").strip().lower())) is not None:
        return known
    if not 0 <= (value := _number(texts, tag)) < 2**32:
        raise ValueError(f"<{tag}> must be 0 or 1, not {value:g}")
    return int(value)


def _corners(box: dict[str, str]) -> list[float]:
    with suppress(KeyError, ValueError):
        corners = [float(box[tag]) for tag in _CORNERS]
        if math.isfinite(sum(corners)):
            return corners
    return [_number(box, tag) for tag in _CORNERS]


def _parse_object(element: Element) -> _Object:
    texts, boxes = _texts(element), _children(element, "bndbox")
    if not (name := _class_name(texts)) or not boxes:
        raise ValueError("an <object> needs a <name> and a <bndbox>")
    corners = _corners(_texts(boxes[0]))
    return _Object(name, corners, _flag(texts, "difficult"), _flag(texts, "truncated"))


def _parse_objects(data: bytes, path: str) -> list[_Object]:
    if not (elements := _children(parse_xml(data, path), "object")):
        raise DataError(f"{path} has no <object>; remove its id from the list")
    objects: list[_Object] = []
    try:
        for element in elements:
            objects.append(_parse_object(element))
    except ValueError as error:
        raise DataError(f"{path}, object {len(objects) + 1}: {error}") from None
    return objects


def _classes_in(files: Sequence[str]) -> Iterator[str]:
    for root in map(parse_xml, storage.read_each(files), files):
        yield from filter(None, (_class_name(_texts(each)) for each in _children(root, "object")))


def _usable(objects: list[_Object], classes: dict[str, int], path: str) -> list[_Object]:
    wanted = [each for each in objects if each.name in classes]
    if dropped := [each.corners for each in wanted if not each.has_area()]:
        logger.warning(
            "%s: dropped the boxes %s; a box needs 0 <= xmin < xmax and 0 <= ymin < ymax",
            *(path, dropped),
        )
        return [each for each in wanted if each.has_area()]
    return wanted


def _box_columns(rows: Sequence[list[_Object]], classes: dict[str, int]) -> list[Stored]:
    objects = [each for row in rows for each in row]
    boxes = np.array([each.corners for each in objects], np.float32)
    boxes[:, 2:] -= boxes[:, :2]
    marks = np.array([(classes[o.name], o.difficult, o.truncated) for o in objects], np.uint32)
    counts = np.array([len(row) for row in rows], np.int64)
    return [grouped(values, counts) for values in (boxes, *np.hsplit(marks, 3))]


class VOCReader(ImageReader):
    def __init__(
        self,
        root: str,
        task: str,
        usage: str,
        classes: dict[str, int] | None,
        extra_metadata: bool,
        decrypt: Decrypt | None,
    ) -> None:
        columns = (*_FILE_COLUMNS[task], *(_BOX_COLUMNS if task == "Detection" else ()))
        super().__init__("VOCDataset", columns, extra_metadata)
        self.root, self.task, self.classes, self.decrypt = root, task, classes, decrypt
        self.id_list = storage.file(
            f"the list for usage={usage!r}:",
            os.path.join(root, "ImageSets", _LIST_FOLDERS[task], f"{usage}.txt"),
        )

    def arguments(self) -> Any:
        return [self.root, self.task, self.id_list, self.classes, self.extra_metadata, self.decrypt]

    def _table(self) -> Table:
        ids = [line for _, line in read_lines(self.id_list)]
        if not ids:
            raise DataError(f"no valid data in {self.id_list}: expected an image id on each line")
        if self.task == "Segmentation":
            masks = self._paths("SegmentationClass", ids, ".png")
            return self._rows(ids, [masks], [], [], None)
        files, training = self._xml_files(ids), self._training_files()
        try:
            return self._loaded.get(
                [self.id_list, *files, *training], lambda: self._load_boxes(ids, files, training)
            )
        except FileNotFoundError as error:
            raise DataError(
                f"{error.filename} does not exist; each line of {self.id_list} "
                "must be the id of an annotated image, and nothing else"
            ) from error

    def _xml_files(self, ids: Sequence[str]) -> list[str]:
        folder = os.path.join(self.root, "Annotations")
        return [f"{folder}/{name}" for name in as_stored(folder, ids, ".xml")]

    def _training_files(self) -> list[str]:
        """The training list and its annotations, if another list must take its labels from them."""
        path = os.path.join(os.path.dirname(self.id_list), "train.txt")
        if self.classes or path == self.id_list or not storage.stats([path])[0]:
            return []
        files = self._xml_files([line for _, line in read_lines(path)])
        return [path, *compress(files, storage.stats(files))]

    def _load_boxes(
        self, ids: Sequence[str], files: Sequence[str], training: Sequence[str]
    ) -> Table:
        found = list(map(_parse_objects, storage.read_each(files), files))
        present = {each.name for row in found for each in row}
        check_letter_case(self.classes or {}, present)
        classes = self.classes or number_classes(present, _classes_in(training[1:]))
        rows = [_usable(row, classes, path) for row, path in zip(found, files, strict=True)]
        if not any(rows):
            raise DataError(
                f"no valid data in {self.id_list}: no image has a box "
                f"of the classes {list(classes)!s:.200}"
            )
        columns = _box_columns(list(filter(None, rows)), classes)
        return self._rows(list(compress(ids, rows)), [], columns, [*files, *training], classes)

    def _paths(self, folder: str, ids: Sequence[str], ending: str) -> Paths:
        folder = os.path.join(self.root, folder)
        return Paths(folder, [as_stored(folder, ids, ending)])

    def _rows(
        self,
        ids: Sequence[str],
        masks: Sequence[Paths],
        columns: Sequence[Stored],
        annotations: Sequence[str],
        classes: dict[str, int] | None,
    ) -> Table:
        return file_table(
            [self._paths("JPEGImages", ids, ".jpg"), *masks],
            [*columns, Text.of_strings(ids)] if self.extra_metadata else columns,
            other_files=[self.id_list, *annotations],
            decrypt=self.decrypt,
            classes=classes,
        )


class VOCDataset(MappableDataset):
    """Columns `image` and `target`, or `image`, `bbox`, `label`, `difficult` and `truncate`."""

    def __init__(
        self,
        dataset_dir: arguments.PathArgument,
        task: str = "Segmentation",
        usage: str = "train",
        class_indexing: dict[str, int] | None = None,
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
        pad_shards: bool = True,
    ) -> None:
        task = arguments.choice("task", task, _LIST_FOLDERS)
        if task == "Segmentation" and class_indexing is not None:
            raise ValueError("class_indexing applies only to task='Detection'")
        reader = VOCReader(
            storage.directory("dataset_dir", dataset_dir),
            task,
            arguments.instance("usage", usage, str),
            check_class_indexing(class_indexing, lowest=0),
            extra_metadata,
            check_decrypt(decrypt),
        )
        chosen = choose_sampler(sampler, shuffle, num_samples, num_shards, shard_id, pad_shards)
        decoded = columns_to_decode(decode, _FILE_COLUMNS[task])
        super().__init__(reader, chosen, num_parallel_workers, cache, decoded)
