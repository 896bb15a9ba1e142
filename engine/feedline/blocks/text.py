"""Strings and bytes, held as one buffer with offsets until they are delivered."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from feedline.blocks.column import Array, Column, Dense, Index, Picks, RowType, read_only, starts_of
from feedline.blocks.strided import Strided
from feedline.errors import DataError


def is_utf8(packed: Array, starts: Index) -> bool:
    """Strings that lie end to end are each valid if the whole is, and none begins mid-character."""
    try:
        str(packed.data, "utf-8")
    except UnicodeDecodeError:
        return False
    return not (packed[starts] & 0xC0 == 0x80).any()


@dataclass(frozen=True, eq=False)
class Text(Column):
    """A row of shape S is S + (2,) in `spans`: each string's start in `data`, and its length.

    `data` is uint8, and valid UTF-8 within each span unless the column is `binary`.
    """

    data: Array
    spans: Column
    binary: bool = False

    @classmethod
    def of_spans(
        cls,
        data: Array,
        starts: Index,
        lengths: Index,
        shapes: Index | None = None,
        binary: bool = False,
    ) -> Text:
        """Strings dealt in order into rows of the given shapes; by default one string a row."""
        spans = np.stack([starts, lengths], axis=1, dtype=np.int64)
        if shapes is None:
            return cls(data, Dense(spans), binary)
        shapes = np.column_stack([shapes, np.full(len(shapes), 2)])
        return cls(data, Strided.packed(spans.reshape(-1), shapes), binary)

    @classmethod
    def of_strings(
        cls, strings: Sequence[Any], shapes: Index | None = None, binary: bool = False
    ) -> Text:
        """As `of_spans`, from `str` objects or, if `binary`, from `bytes` objects."""
        encoded = strings if binary else list(map(str.encode, strings))
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        data = np.frombuffer(b"".join(encoded), np.uint8)
        return cls.of_spans(data, starts_of(lengths), lengths, shapes, binary)

    def flat(self) -> tuple[Index, Index, Index]:
        """Every string's start and length, in order, and every row's shape."""
        packed = Strided.of(self.spans).compact()
        return packed.buffer[0::2], packed.buffer[1::2], packed.shapes[:, :-1]

    def strings(self) -> Strided:
        """Every string's bytes as a uint8 row of its own."""
        starts, lengths, _ = self.flat()
        return Strided(read_only(self.data), starts, lengths[:, None])

    def __len__(self) -> int:
        return len(self.spans)

    @property
    def nbytes(self) -> int:
        return int(self.flat()[1].sum()) + self.spans.nbytes

    def row_type(self, row: int) -> RowType:
        return RowType(np.dtype(bytes if self.binary else str), self.spans.row_type(row).shape[:-1])

    def is_uniform(self) -> bool:
        return self.spans.is_uniform()

    def take(self, picks: Picks) -> Column:
        return replace(self, spans=self.spans.take(picks))

    def stack(self, size: int) -> Column:
        return replace(self, spans=self.spans.stack(size))

    def settle(self) -> Column:
        # `data` is never handed out, so it is copied only to let go of what the rows do not use.
        return self if self.data.size <= 2 * self.nbytes else self.packed([self])

    def views(self) -> list[Any]:
        """A `U` or `S` array for each row, as wide as that row's longest string."""
        from feedline.blocks import text_kernels

        starts, lengths, shapes = (np.array(each, order="C") for each in self.flat())
        data = read_only(self.data)
        if not data[(starts + lengths - 1)[lengths > 0]].all():
            raise DataError(
                "a string ends in a NUL byte, which a NumPy string array would drop. "
                "Read or return that column as uint8 instead"
            )
        counts = shapes.prod(axis=1)
        widths = text_kernels.row_widths(data, starts, lengths, counts, self.binary)
        kind, unit = ("S", np.dtype(np.uint8)) if self.binary else ("U", np.dtype(np.uint32))
        out = np.zeros(int((counts * widths).sum()), unit)
        text_kernels.spread(data, starts, lengths, counts, widths, self.binary, out)
        dtypes = {width: np.dtype(f"{kind}{width}") for width in set(widths.tolist())}
        offsets = starts_of(counts * widths) * unit.itemsize
        return [
            np.ndarray(shape, dtypes[width], out, offset)
            for shape, width, offset in zip(
                shapes.tolist(), widths.tolist(), offsets.tolist(), strict=True
            )
        ]

    @classmethod
    def join(cls, columns: Sequence[Text]) -> Column | None:
        kinds = {(each.binary, len(each.row_type(0).shape)) for each in columns}
        return cls.packed(columns) if len(kinds) == 1 else None

    @classmethod
    def packed(cls, columns: Sequence[Text]) -> Text:
        starts, lengths, shapes = zip(*(each.flat() for each in columns), strict=True)
        data = np.concatenate(
            [
                Strided(each.data, begins, sizes[:, None]).compact().buffer
                for each, begins, sizes in zip(columns, starts, lengths, strict=True)
            ]
        )
        sizes = np.concatenate(lengths)
        return cls.of_spans(
            data, starts_of(sizes), sizes, np.concatenate(shapes), columns[0].binary
        )
