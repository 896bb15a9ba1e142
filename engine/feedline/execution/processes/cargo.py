"""Blocks and exceptions in the form in which they cross to another process."""

from __future__ import annotations

import traceback
from contextlib import suppress
from dataclasses import dataclass

import cloudpickle
import numpy as np

from feedline.blocks.block import Block, longest_prefix
from feedline.blocks.column import Column, Dense
from feedline.blocks.listed import Listed
from feedline.blocks.strided import Strided
from feedline.execution.processes.link import Parcel, pack, unpack

# Rows below this size are quicker to copy together than to pickle one by one.
_SMALL_ROW_BYTES = 32 << 10


def _gathered(column: Column) -> Column:
    if not isinstance(column, Listed) or set(map(type, column.views())) != {np.ndarray}:
        return column
    numeric = column.row_type(0).dtype.kind not in "SU" and not column.kind_changes()
    if not numeric or column.nbytes > len(column) * _SMALL_ROW_BYTES:
        return column
    return Dense(column.array()) if column.is_uniform() else Strided.of(column)


def pack_rows(block: Block) -> tuple[Parcel, Exception | None]:
    """The rows before the first that cannot be pickled, and the reason why that one cannot."""
    # Settling also cuts windows loose from the source's buffer, which would otherwise go along.
    rows = Block(list(map(_gathered, block.settle().columns)))
    parcel, failure = longest_prefix(lambda count: pack(rows.head(count)), len(rows))
    return parcel or pack(Block()), failure


class WorkerTraceback(Exception):
    """Stands as the cause of an exception, so that the worker's frames are printed above it."""


@dataclass(frozen=True)
class Raised:
    """An exception, with enough beside it to imitate one that does not survive pickling."""

    pickled: bytes
    kind: str
    text: str
    frames: str

    @classmethod
    def of(cls, error: Exception) -> Raised:
        pickled = b""
        with suppress(Exception):
            pickled = cloudpickle.dumps(error)
        frames = "".join(traceback.format_exception(error)).rstrip()
        return cls(pickled, type(error).__name__, str(error), frames)

    def rebuild(self) -> Exception:
        error: Exception = type(self.kind, (Exception,), {})(self.text)
        with suppress(Exception):
            # A constructor with arguments of its own may fail here, or garble the text.
            if str(loaded := unpack([self.pickled])) == self.text:
                error = loaded
        error.__cause__ = WorkerTraceback(f"in the worker process:\n{self.frames}")
        return error
