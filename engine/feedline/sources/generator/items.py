"""What both kinds of Python source need: items as rows and blocks, and a limit on calls."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.blocks.block import Block
from feedline.blocks.convert import block_of_rows, capture
from feedline.transforms.base import Values

NAME = "GeneratorDataset"


class Turns(threading.Semaphore):
    """Limits the calls on one source over all iterators. A copy starts with none under way."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._count, self._pid = count, os.getpid()

    def __enter__(self) -> bool:  # type: ignore[override]
        if self._pid != os.getpid():
            # The threads that held turns at the fork do not exist in this process.
            Turns.__init__(self, self._count)
        return self.acquire()

    def __reduce__(self) -> tuple[Any, ...]:
        return Turns, (self._count,)


@dataclass(frozen=True)
class Columns:
    names: tuple[str, ...]
    # Empty where the user stated none.
    types: tuple[np.dtype[Any], ...]

    def row(self, item: Any) -> Values:
        """An item's values, copied, since the source may reuse its buffers."""
        names = self.names
        if not isinstance(item, tuple):
            # Asking the abstract class is slow, and most items have no keys.
            if hasattr(item, "keys") and isinstance(item, Mapping):
                item = self._by_name(item)
            elif len(names) == 1:
                return (capture(item),)
            elif not isinstance(item, list):
                item = (item,)
        if len(item) != len(names):
            raise ValueError(
                f"the source gave {len(item)} values for the {len(names)} columns {list(names)}; "
                "give a tuple with one value for each"
            )
        return tuple(map(capture, item))

    def _by_name(self, item: Mapping[str, Any]) -> list[Any]:
        try:
            return [item[name] for name in self.names]
        except KeyError as error:
            raise ValueError(f"the item has no key {error}; its keys are {list(item)}") from None

    def block(self, rows: Sequence[Values]) -> Block:
        """The rows before the first that no column can hold, or whose type is not as stated."""
        block = block_of_rows(rows)
        for at, wanted in enumerate(self.types):
            if not len(block):
                break
            column = block.columns[at]
            for row in (0, *column.kind_changes()):
                if (found := column.row_type(row).dtype) != wanted:
                    misfit = TypeError(
                        f"column {self.names[at]!r} is {found.name}, "
                        f"but its stated type is {wanted.name}"
                    )
                    block = block.take(slice(row)).or_failure(misfit)
                    break
        return block
