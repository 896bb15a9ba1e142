"""Blocks, functions and exceptions in the form in which they cross to another process."""

from __future__ import annotations

import marshal
import os
import pickle
import sys
import threading
import traceback
from collections.abc import Callable, Set
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from types import CodeType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from feedline.blocks.block import Block, longest_prefix
from feedline.blocks.column import Column, Dense
from feedline.blocks.listed import Listed
from feedline.blocks.strided import Strided
from feedline.execution.processes.held_generators import HELD_GENERATORS, adopt
from feedline.execution.processes.link import Parcel, pack, unpack

# Rows below this size are quicker to copy together than to pickle one by one.
_SMALL_ROW_BYTES = 32 << 10
# cloudpickle's list of modules to copy is global.
pickling = threading.RLock()
os.register_at_fork(
    before=pickling.acquire, after_in_parent=pickling.release, after_in_child=pickling.release
)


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


class FunctionPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> object:
        # cloudpickle would drop the code's file name, which a traceback needs.
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        if type(value) in HELD_GENERATORS:
            return adopt, (pickle.dumps(value),)
        return super().reducer_override(value)


def pack_functions(
    functions: object, copied_modules: Set[str], pickler: Callable[..., Any] = FunctionPickler
) -> Parcel:
    """What `copied_modules` define travels by value, as a script's functions do."""
    with pickling, ExitStack() as registered:
        for name in copied_modules - cloudpickle.list_registry_pickle_by_value():
            # `sys.modules` also holds aliases, and objects that only pose as modules.
            if isinstance(module := sys.modules.get(name), ModuleType) and module.__name__ == name:
                cloudpickle.register_pickle_by_value(module)
                registered.callback(cloudpickle.unregister_pickle_by_value, module)
        return pack(functions, pickler)


def module_to_copy(error: Exception, copied_modules: Set[str]) -> str | None:
    """The module that a worker failed to import, if it could travel by value instead."""
    missing = error.name if isinstance(error, ModuleNotFoundError) else None
    return missing if missing in sys.modules and missing not in copied_modules else None


class WorkerTraceback(Exception):
    """Stands as the cause of an exception, so that the worker's frames are printed above it."""


@dataclass(frozen=True)
class Raised:
    """An exception, with enough beside it to imitate one that does not survive pickling."""

    pickled: bytes
    kind: str
    text: str
    frames: str
    cause: Raised | None

    @classmethod
    def of(cls, error: BaseException, with_cause: bool = False) -> Raised:
        pickled = b""
        with suppress(Exception):
            pickled = cloudpickle.dumps(error)
        frames = "".join(traceback.format_exception(error)).rstrip()
        cause = error.__cause__
        below = cls.of(cause) if with_cause and cause else None
        return cls(pickled, type(error).__name__, str(error), frames, below)

    def rebuild(self) -> Exception:
        error: Exception = type(self.kind, (Exception,), {})(self.text)
        with suppress(Exception):
            # A constructor with arguments of its own may fail here, or garble the text.
            if str(loaded := unpack([self.pickled])) == self.text:
                error = loaded
        frames = WorkerTraceback(f"in the worker process:\n{self.frames}")
        error.__cause__ = self.cause.rebuild() if self.cause else frames
        return error
