"""`RandomDataset`: made-up rows, whose values follow from the schema and the row's number."""

import json
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from feedline import arguments
from feedline.blocks.block import Block
from feedline.blocks.column import Array, Column, Index, read_only
from feedline.blocks.strided import Strided
from feedline.draws import Draws, derive
from feedline.plan.readers import IndexedReader, Table
from feedline.runtime.run import Run
from feedline.sources.base import MappableDataset, choose_sampler
from feedline.sources.schema import (
    Field,
    SchemaArgument,
    as_schema,
    check_columns_list,
    select_columns,
)

DEFAULT_ROWS = 1024
DEFAULT_FIELDS = (
    Field("c0", np.dtype(np.float32), 1, (8,)),
    Field("c1", np.dtype(np.int64), 1, (1,)),
)
MOST_VALUES = 1 << 28
_LONGEST_FREE_SIDE = 32
_WINDOW_STARTS = 1 << 16
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class _Noise:
    """A column's rows: windows on one run of noise, each beginning with bits of a serial code.

    A row's columns share the code's 64 bits in turn, which keeps even narrow rows distinct.
    """

    def __init__(self, field: Field, key: int, first_bit: int) -> None:
        self.name, self._dtype, self._key = field.name, field.dtype, key
        sides = field.shape or (-1,) * field.rank
        self._shape = np.array(sides, np.int64)
        self._most = math.prod(_LONGEST_FREE_SIDE if side < 0 else side for side in sides)
        if field.dtype.kind in "SU" or self._most > MOST_VALUES:
            raise ValueError(
                f"RandomDataset makes numeric columns of up to {MOST_VALUES} values, "
                f"not {field.entry()}"
            )
        self._bits = 1 if field.dtype.kind == "b" else 8 * field.dtype.itemsize
        if field.dtype.kind == "f":
            self._bits = int(np.finfo(field.dtype).nmant) + 1
        self.end_bit = min(64, first_bit + abs(math.prod(sides)) * self._bits)
        self._shifts = np.arange(first_bit, self.end_bit, self._bits, dtype=np.uint64)

    def _values(self, bits: Array) -> Array:
        """The low bits of unsigned integers as values. Floats lie in [0, 1)."""
        low = bits & bits.dtype.type(2**self._bits - 1)
        values: Array = low * 2.0**-self._bits if self._dtype.kind == "f" else low
        return values.astype(self._dtype)

    @cached_property
    def _run(self) -> Array:
        width, count = self._dtype.itemsize, self._most + _WINDOW_STARTS
        words = Draws(self._key, np.zeros(1, np.int64)).bits(count * width // 8 + 1)
        return read_only(self._values(words[0].view(f"u{width}")))

    def rows(self, picks: Index, codes: Array) -> Column:
        draws = Draws(self._key, picks + 1).bits(len(self._shape) + 1)
        sides = (draws[:, 1:] % np.uint64(_LONGEST_FREE_SIDE)).astype(np.int64) + 1
        starts = (draws[:, 0] % np.uint64(_WINDOW_STARTS)).astype(np.int64)
        rows = Strided(self._run, starts, np.where(self._shape < 0, sides, self._shape)).compact()
        leading = rows.starts[:, None] + np.arange(len(self._shifts))
        rows.buffer[leading] = self._values(codes[:, None] >> self._shifts)
        return rows.settle()


class _RandomRows(Table):
    def __init__(self, count: int, columns: Sequence[_Noise]) -> None:
        super().__init__(count)
        self._columns = columns

    def fetch(self, picks: Index) -> Block:
        # Rows below 2**n differ in the low n bits of their codes, for every n.
        codes = (picks + 1).astype(np.uint64) * _ODD_MULTIPLIER
        return Block([column.rows(picks, codes) for column in self._columns])


class RandomReader(IndexedReader):
    name = "RandomDataset"

    def __init__(self, count: int, fields: Sequence[Field], wanted: Sequence[str] | None) -> None:
        self.count, self.wanted = count, wanted
        self.entries = [field.entry() for field in fields]
        self._columns: dict[str, _Noise] = {}
        key, bit = derive(0, json.dumps(self.entries)), 0
        for field in fields:
            self._columns[field.name] = column = _Noise(field, derive(key, field.name), bit)
            bit = column.end_bit

    def column_names(self, run: Run) -> tuple[str, ...]:
        return tuple(each.name for each in select_columns(self.name, self._columns, self.wanted))

    def arguments(self) -> Any:
        return [self.count, self.entries, self.wanted]

    def open(self, run: Run) -> Table:
        return _RandomRows(self.count, select_columns(self.name, self._columns, self.wanted))


class RandomDataset(MappableDataset):
    """Distinct rows of noise in a schema's types and shapes, the same in every process."""

    def __init__(
        self,
        total_rows: int | None = None,
        schema: SchemaArgument = None,
        columns_list: arguments.Names | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        cache: object = None,
        shuffle: bool | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        *,
        pad_shards: bool = True,
    ) -> None:
        given = as_schema(schema)
        count = 0 if total_rows is None else arguments.integer("total_rows", total_rows, 0)
        reader = RandomReader(
            count or given.num_rows or DEFAULT_ROWS,
            given.fields or DEFAULT_FIELDS,
            check_columns_list(columns_list),
        )
        shuffle = False if shuffle is None else shuffle
        chosen = choose_sampler(None, shuffle, num_samples, num_shards, shard_id, pad_shards)
        super().__init__(reader, chosen, num_parallel_workers, cache)
