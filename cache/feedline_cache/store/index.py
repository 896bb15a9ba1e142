"""A table's index: the server writes it, and every client maps it.

It is an array of int64: a header, the row at which each input file of a stream ends, and one entry
per row. An entry is 0 until its row is committed. Then it holds the row's *group* (its layout and
whether it is spilled) and the position of its *descriptor*: for each of the row's arrays, where it
starts and then its shape. One aligned store thus publishes a whole row.
"""

import mmap
from io import FileIO

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

# Header words.
DESTROYED = 0
FULL = 1
STORED_ROWS = 2
ENDED_FILES = 3
MEMORY_CAPACITY = 4
SPILL_CAPACITY = 5
SPOILED = 6  # the one word that clients write
PASSES = 7
_HEADER_WORDS = 8

WORD = 8
ALIGNMENT = 64
GROUP_SHIFT = 46
POSITION_MASK = (1 << GROUP_SHIFT) - 1
MAX_LAYOUTS = 1 << 15


def group_of(layout: int, spilled: bool) -> int:
    return 2 * (layout + 1) + spilled


def split_group(group: int) -> tuple[int, bool]:
    return group // 2 - 1, bool(group % 2)


def index_bytes(files: int, rows: int) -> int:
    return WORD * (_HEADER_WORDS + files + rows)


class Index:
    """The parts of an index file, mapped at its present length."""

    def __init__(self, file: FileIO, files: int, access: int = mmap.ACCESS_READ) -> None:
        words = np.frombuffer(mmap.mmap(file.fileno(), 0, access=access), np.int64)
        self.header: Integers = words[:_HEADER_WORDS]
        self.file_ends: Integers = words[_HEADER_WORDS : _HEADER_WORDS + files]
        self.entries: Integers = words[_HEADER_WORDS + files :]
