"""A dataset's first rows: what each column holds, and the cells of a contact sheet."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from feedline.blocks.column import Array
from feedline.errors import PipelineError
from feedline.inspection.peeking.pictures import Picture, as_rgb, picture_in
from feedline.inspection.peeking.sheet import Box, Cell
from feedline.inspection.terminal import counted, printable
from feedline.inspection.tracing.instrument import Instrumented
from feedline.iteration.getters import probe
from feedline.iteration.iterators import RowIterator, as_dicts
from feedline.operators.batch import Batching
from feedline.operators.slicing import Take
from feedline.operators.source import IndexedSource
from feedline.plan.node import Node

Row = dict[str, Any]
_CLASS_COLUMNS = ("label", "labels", "category_id", "class", "classes", "target")
_MOST_SHOWN, _MOST_CHARACTERS = 6, 60


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    dtype: str
    shape: str
    holds: str
    values: str


class Peek:
    def __init__(self, plan: Node, count: int) -> None:
        # With a cache of its own, a look starts no server and stores no row.
        self.delivered, self.rows = _leading(Instrumented(plan, own_caches=True).plan, count)
        self._classes = _class_names(plan)
        self._pictures: dict[str, list[Picture | None]] = {}
        names = list(self.rows[0])
        for name in names:
            beside = bool(self._pictures)
            found = [picture_in(name, row[name], beside) for row in self.rows]
            if any(found):
                self._pictures[name] = found
        boxed = (name for name in names if "box" in name.lower())
        self._boxes = next((n for n in boxed if all(_are_boxes(r[n]) for r in self.rows)), None)
        self._class_column = next((name for name in _CLASS_COLUMNS if name in names), None)

    def columns(self) -> list[ColumnSummary]:
        summaries = []
        for name in self.rows[0]:
            values = [row[name] for row in self.delivered]
            dtypes = (np.dtype(v.dtype.kind) if v.dtype.kind in "SU" else v.dtype for v in values)
            forms = dict.fromkeys(each.form for each in self._pictures.get(name, ()) if each)
            holds = "boxes" if name == self._boxes else " and ".join(forms)
            dtype = " or ".join(dict.fromkeys(each.name for each in dtypes))
            shape = _shape_text([value.shape for value in values])
            summaries.append(ColumnSummary(name, dtype, shape, holds, self._sample_text(name)))
        return summaries

    def _sample_text(self, name: str) -> str:
        if pictures := [each for each in self._pictures.get(name, ()) if each]:
            if pictures[0].form.endswith("files"):
                bad = [f"#{at}" for at, each in enumerate(self._pictures[name]) if not each]
                shape = _shape_text([each.values.shape for each in pictures])
                return f"decoded {shape}" + f"; unreadable: {' '.join(bad)}" * bool(bad)
            return _range_text([each.values for each in pictures])
        texts = [self._text(name, row[name]) for row in self.rows[:_MOST_SHOWN]]
        while len(texts) > 1 and sum(map(len, texts)) > _MOST_CHARACTERS:
            texts.pop()
        return ", ".join(texts)

    def _text(self, name: str, value: Any) -> str:
        if not isinstance(value, np.ndarray):
            return type(value).__name__
        items = [self._item_text(name, item) for item in value.flat[:_MOST_SHOWN].tolist()]
        more = " ..." * (value.size > _MOST_SHOWN)
        return f"[{' '.join(items)}{more}]" if value.ndim else items[0]

    def _item_text(self, name: str, item: Any) -> str:
        if isinstance(item, str | bytes):
            return repr(item[:_MOST_CHARACTERS]) + "..." * (len(item) > _MOST_CHARACTERS)
        if isinstance(item, float):
            return f"{item:.4g}"
        known = name == self._class_column and item in self._classes
        return f"{item} ({self._classes[item]})" if known else str(item)

    def cells(self, corners: bool) -> list[Cell]:
        """A cell for each row that has a picture. `corners` says how to read the boxes."""
        shown: list[list[Array]] = [[] for _ in self.rows]
        for found in self._pictures.values():
            pictures = {at: each for at, each in enumerate(found) if each}
            for at, pixels in zip(pictures, as_rgb(list(pictures.values())), strict=True):
                shown[at].append(pixels)
        return [
            Cell(pictures, self._boxes_of(row, pictures[0], corners), self._caption(at, row))
            for at, (row, pictures) in enumerate(zip(self.rows, shown, strict=True))
            if pictures
        ]

    def _caption(self, number: int, row: Row) -> list[str]:
        facts = [
            f"{name}: {self._text(name, value)}"
            for name, value in row.items()
            if name not in self._pictures
            # Columns with a line for each box would only repeat what is drawn.
            and not (self._boxes and value.shape[:1] == row[self._boxes].shape[:1])
        ]
        if self._boxes:
            boxes = self._boxes_of(row, None, False)
            labels = ", ".join(dict.fromkeys(box.label for box in boxes))
            facts.insert(0, counted(len(boxes), "box", "boxes") + f": {labels}" * bool(labels))
        if len(self._pictures) > 1:
            facts.append(
                " | ".join(name for name, found in self._pictures.items() if found[number])
            )
        first, *rest = facts or [""]
        return [printable(each) for each in (f"#{number}  {first}", *rest)]

    def _boxes_of(self, row: Row, image: Array | None, corners: bool) -> list[Box]:
        if not self._boxes:
            return []
        boxes = np.atleast_2d(row[self._boxes])[:, :4].astype(np.float64)
        kinds = np.ravel(row[self._class_column]) if self._class_column else np.empty(0)
        labelled = len(kinds) == len(boxes) and kinds.dtype.kind in "iu"
        # Padding has no extent.
        real = np.isfinite(boxes).all(axis=1) & (boxes[:, 2:] > 0).all(axis=1)
        if image is not None and real.any() and boxes[real].max() <= 1:
            boxes *= [image.shape[1], image.shape[0]] * 2
        found = []
        for at in np.flatnonzero(real):
            left, top, right, bottom = boxes[at].tolist()
            kind = int(kinds[at]) if labelled else 0
            label = printable(self._classes.get(kind, str(kind))) if labelled else ""
            box = Box(left, top, right, bottom, kind, label)
            found.append(box if corners else replace(box, right=left + right, bottom=top + bottom))
        return found


def _leading(plan: Node, count: int) -> tuple[list[Row], list[Row]]:
    """The first items as they are delivered, and `count` rows of them with batches taken apart."""
    levels, node = 0, plan
    while node.inputs:
        levels, node = levels + isinstance(node, Batching), node.input
    delivered: list[Row] = []
    rows: list[Row] = []
    iterator = RowIterator(Take(plan, count), as_dicts, 1, probing=True)
    try:
        while len(rows) < count and (item := next(iterator, None)):
            delivered.append(item)
            rows += _unbatched(item, levels, count - len(rows))
    finally:
        iterator.stop()
    if not rows:
        raise PipelineError("the dataset has no rows")
    return delivered, rows[:count]


def _unbatched(item: Row, levels: int, most: int) -> list[Row]:
    """A source may also make batches or clips itself, which show as a fourth axis."""
    arrays = {n: v for n, v in item.items() if isinstance(v, np.ndarray) and v.ndim}
    stacks = [value for value in arrays.values() if value.ndim > 3]
    if not (leading := stacks or (list(arrays.values()) if levels > 0 else [])):
        return [item]
    size = len(leading[0])
    split = {name for name, value in arrays.items() if len(value) == size}
    rows = [
        {name: value[at, ...] if name in split else value for name, value in item.items()}
        for at in range(min(size, most))
    ]
    return [inner for row in rows for inner in _unbatched(row, levels - 1, most)][:most]


def _class_names(plan: Node) -> Mapping[int, str]:
    """The names of a lone source's labels. Several sources may number their classes differently."""
    source, *others = (node for node in plan.walk() if not node.inputs)
    if others or not isinstance(source, IndexedSource):
        return {}
    with probe(plan) as at:
        classes = source.table(at.run).class_indexing()
    return {int(np.ravel(label)[0]): name for name, label in classes.items()}


def _are_boxes(value: Any) -> bool:
    numbers = isinstance(value, np.ndarray) and value.dtype.kind in "iuf"
    return numbers and value.ndim in (1, 2) and value.shape[-1] >= 4


def _shape_text(shapes: list[tuple[int, ...]]) -> str:
    """A shape, with the least and the greatest length of each side that varies."""
    texts = []
    for rank in dict.fromkeys(map(len, shapes)):
        sides = zip(*(shape for shape in shapes if len(shape) == rank), strict=True)
        spans = ("-".join(map(str, sorted({min(side), max(side)}))) for side in sides)
        texts.append(f"({', '.join(spans)}{',' * (rank == 1)})")
    return " or ".join(texts)


def _range_text(arrays: list[Array]) -> str:
    finite = [each[np.isfinite(each)] for each in arrays]
    broken = sum(each.size for each in arrays) - sum(each.size for each in finite)
    ends = [float(end) for each in finite if each.size for end in (each.min(), each.max())]
    parts = [f"{min(ends):.4g} to {max(ends):.4g}"] if ends else []
    return ", ".join(parts + [f"{broken:,} not finite"] * bool(broken))
