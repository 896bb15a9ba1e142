"""For each COCO task, what its annotations hold and how they become columns."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Raw, Struct

from feedline.blocks.column import Array, Column, Index, starts_of
from feedline.blocks.strided import Strided
from feedline.blocks.text import Text
from feedline.errors import DataError
from feedline.sources.images.annotations import parse_json
from feedline.sources.images.tables import Stored, grouped

ImageId = int | str
Unsigned = Annotated[int, Meta(ge=0, lt=2**32)]
Box = tuple[float, float, float, float]


class Annotation(Struct, gc=False):
    image_id: ImageId


class _Detection(Annotation):
    bbox: Box
    category_id: Unsigned
    iscrowd: Unsigned | bool = 0


# Long lists stay raw JSON until their turn: as Python floats, COCO's outlines take gigabytes.
class _Stuff(Annotation):
    segmentation: Raw
    iscrowd: Unsigned | bool = 0


class _RunLengths(Struct, gc=False):
    counts: list[float]


class _Keypoints(Annotation):
    keypoints: Raw
    num_keypoints: Unsigned


class _Segment(Struct, gc=False):
    bbox: Box
    category_id: Unsigned
    area: Annotated[float, Meta(ge=0, lt=2**32)]
    iscrowd: Unsigned | bool = 0


class _Panoptic(Annotation):
    segments_info: list[_Segment]


class _Caption(Annotation):
    caption: str


@dataclass(frozen=True)
class Items:
    """Things in file order, and the row that each belongs to."""

    values: Sequence[Any]
    owners: Index
    rows: int

    def counts(self) -> Index:
        return np.bincount(self.owners, minlength=self.rows)

    def order(self) -> Index:
        return self.owners.argsort(kind="stable")

    def column(self, values: Array) -> Stored:
        """From a matrix with a line for each item."""
        return grouped(values[self.order()], self.counts())

    def boxes(self) -> Stored:
        numbers = chain.from_iterable(map(attrgetter("bbox"), self.values))
        return self.column(np.fromiter(numbers, np.float32, 4 * len(self.values)).reshape(-1, 4))

    def integers(self, field: str) -> Stored:
        numbers = map(attrgetter(field), self.values)
        return self.column(np.fromiter(numbers, np.uint32, len(self.values))[:, None])


class _Lines:
    """Lists of numbers, several to a row. They are padded with -1 only when they are taken."""

    def __init__(self, items: Items, lines_of_each: Iterable[Sequence[list[float]]]) -> None:
        numbers, sizes, lines_per_item = array("f"), array("q"), array("q")
        for lines in lines_of_each:
            lines_per_item.append(len(lines))
            for line in lines:
                sizes.append(len(line))
                numbers.fromlist(line)
        owners, lengths = items.owners.repeat(lines_per_item), np.array(sizes, np.int64)
        order = owners.argsort(kind="stable")
        self._numbers = np.frombuffer(numbers, np.float32)
        self._starts, self._lengths = starts_of(lengths)[order], lengths[order]
        self.counts = np.bincount(owners, minlength=items.rows)
        self._first_lines = starts_of(self.counts)
        self.widths = np.zeros(items.rows, np.int64)
        np.maximum.at(self.widths, owners, lengths)

    def is_padded(self) -> Array:
        """Whether each line is shorter than another of its row."""
        return self._lengths < self.widths.repeat(self.counts)

    def take(self, picks: Index) -> Column:
        counts, widths = self.counts[picks], self.widths[picks]
        lines = _ranges(self._first_lines[picks], counts)
        lengths, slots = self._lengths[lines], widths.repeat(counts)
        out = np.full(slots.sum(), -1, np.float32)
        out[_ranges(starts_of(slots), lengths)] = self._numbers[
            _ranges(self._starts[lines], lengths)
        ]
        return Strided.packed(out, np.column_stack([counts, widths]))


def _ranges(starts: Index, lengths: Index) -> Index:
    """`arange(start, start + length)` for each pair, end to end."""
    shifts: Index = (starts - starts_of(lengths)).repeat(lengths)
    return shifts + np.arange(len(shifts))


def _detection(items: Items) -> list[Stored]:
    return [items.boxes(), items.integers("category_id"), items.integers("iscrowd")]


def _panoptic(items: Items) -> list[Stored]:
    return [*_detection(items), items.integers("area")]


def _outlines(number: int, each: _Stuff) -> list[list[float]]:
    if each.iscrowd:
        where = f"annotations[{number}].segmentation must hold a list `counts`, as iscrowd is 1"
        return [parse_json(each.segmentation, _RunLengths, where).counts]
    where = f"annotations[{number}].segmentation must be a list of polygons, as iscrowd is 0"
    return parse_json(each.segmentation, list[list[float]], where)


def _stuff(items: Items) -> list[Stored]:
    outlines = (_outlines(number, each) for number, each in enumerate(items.values))
    return [_Lines(items, outlines), items.integers("iscrowd")]


def _keypoints(items: Items) -> list[Stored]:
    points = (
        [parse_json(each.keypoints, list[float], f"annotations[{number}].keypoints")]
        for number, each in enumerate(items.values)
    )
    lines = _Lines(items, points)
    if (short := items.order()[lines.is_padded()]).size:
        raise DataError(f"annotations[{short[0]}] has fewer keypoints than another of its image")
    lines.widths[lines.counts == 0] = lines.widths.max()
    return [lines, items.integers("num_keypoints")]


def _captions(items: Items) -> list[Stored]:
    captions = [items.values[at].caption for at in items.order().tolist()]
    return [Text.of_strings(captions, np.column_stack([items.counts(), np.ones(items.rows, int)]))]


@dataclass(frozen=True)
class Task:
    columns: tuple[str, ...]
    annotation: type[Annotation]
    build: Callable[[Items], list[Stored]]
    # The fields of a category that `get_class_indexing` lists; none if the task has no classes.
    category_fields: tuple[str, ...] = ()
    # The list in an annotation that holds its items; without one, it is an item itself.
    nested_in: str | None = None


_BOX_COLUMNS = ("bbox", "category_id", "iscrowd")
TASKS = {
    "Detection": Task(_BOX_COLUMNS, _Detection, _detection, ("id",)),
    "Stuff": Task(("segmentation", "iscrowd"), _Stuff, _stuff),
    "Panoptic": Task(
        (*_BOX_COLUMNS, "area"), _Panoptic, _panoptic, ("id", "isthing"), "segments_info"
    ),
    "Keypoint": Task(("keypoints", "num_keypoints"), _Keypoints, _keypoints),
    "Captioning": Task(("captions",), _Caption, _captions),
}
