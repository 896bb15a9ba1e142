"""Reads `.npy` members. Python runs for each distinct header, and nothing is ever unpickled."""

import io
import math
import tokenize
from collections import defaultdict
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib import format as npy_format

from feedline.blocks import arrow
from feedline.blocks.block import Block, interleave
from feedline.blocks.column import Array, Column, Index
from feedline.blocks.strided import Strided
from feedline.blocks.text import Text

# The magic string, the version, and the header's length in two bytes or, from version 2, four.
_PREFIX_BYTES = 12
_MOST_HEADER_BYTES = 4096
_MOST_RANK, _MOST_ELEMENTS = 30, 1 << 40


@lru_cache(maxsize=4096)
def _parse(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    stream = io.BytesIO(header)
    try:
        version = npy_format.read_magic(stream)
        read = {(1, 0): npy_format.read_array_header_1_0, (2, 0): npy_format.read_array_header_2_0}
        shape, fortran, dtype = read[version](stream)
    except (ValueError, LookupError, TypeError, SyntaxError, RecursionError, tokenize.TokenError):
        raise ValueError("is no .npy file of numbers") from None
    if dtype.kind not in "biufc" or dtype.itemsize > 16:
        raise ValueError(f"holds {dtype}, and only numbers are read")
    elements = math.prod(side or 1 for side in shape)
    if len(shape) > _MOST_RANK or min(shape, default=0) < 0 or elements > _MOST_ELEMENTS:
        raise ValueError(f"has the impossible shape {shape!s:.200}")
    return shape, fortran, dtype


def _header_sizes(data: Array, starts: Index, sizes: Index) -> Index:
    if sizes.min() >= _PREFIX_BYTES:
        prefixes = data[starts[:, None] + np.arange(_PREFIX_BYTES)]
        lengths = prefixes[:, 8:].copy().view("<u4")[:, 0].astype(np.int64)
        found: Index = np.where(prefixes[:, 6] == 1, 10 + (lengths & 0xFFFF), 12 + lengths)
        if (found <= np.minimum(sizes, _MOST_HEADER_BYTES)).all():
            return found
    raise ValueError("is no .npy file of numbers")


def arrays(data: Array, starts: Index, sizes: Index, subject: str) -> Column:
    try:
        skipped = _header_sizes(data, starts, sizes)
        headers = Text.of_spans(data, starts, skipped, binary=True)
        distinct = arrow.binary_array(headers).dictionary_encode()
        parsed = list(map(_parse, distinct.dictionary.to_pylist()))
    except ValueError as error:
        raise ValueError(f"{subject} {error}") from None
    which, starts, sizes = (
        arrow.numbers(distinct.indices, np.int32),
        starts + skipped,
        sizes - skipped,
    )
    needed = np.array([math.prod(shape) * dtype.itemsize for shape, _, dtype in parsed])
    if (needed[which] != sizes).any():
        raise ValueError(f"{subject} is not as long as its header says")
    alike = defaultdict(list)
    for number, (shape, fortran, dtype) in enumerate(parsed):
        alike[len(shape), fortran, dtype].append(number)
    pieces = []
    for (rank, fortran, dtype), numbers in alike.items():
        rows = np.flatnonzero(np.isin(which, numbers))
        shapes = np.array([parsed[number][0] for number in numbers], np.int64)
        shapes = shapes[np.searchsorted(numbers, which[rows])]
        packed = Strided(data, starts[rows], sizes[rows, None]).compact().buffer
        values = packed.view(dtype).astype(dtype.newbyteorder("="), copy=False)
        column = Strided.packed(values, shapes[:, ::-1] if fortran else shapes)
        if fortran and rank > 1:
            column = column.transpose(range(-1, -rank - 1, -1))
        pieces.append((rows, Block([column])))
    return interleave(pieces).columns[0]
