"""`Schema`: the names, types and shapes of a source's columns."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from feedline import arguments, storage
from feedline.blocks.column import Index
from feedline.errors import ColumnError, DataError

T = TypeVar("T")
_COLUMN_KEYS = ("name", "type", "rank", "shape", "t_impl")
_MOST_RANK = 30
# Far below where a product of sides would wrap round in int64.
_MOST_VALUES = 1 << 48
MOST_SCHEMA_BYTES = 64 << 20


@dataclass(frozen=True)
class Field:
    """One column. A `shape` overrides `rank`, and -1 in it is a side that varies by row."""

    name: str
    dtype: np.dtype[Any]
    rank: int = 1
    shape: tuple[int, ...] | None = None

    @classmethod
    def checked(cls, name: object, kind: object, rank: object, shape: object) -> Field:
        (name,) = arguments.column_names("name", [name])
        dtype = arguments.dtype(f"the type of column {name!r}", kind)
        if dtype.kind == "c":
            raise ValueError(f"column {name!r} cannot be {dtype}")
        sides = None if shape is None else arguments.integers(f"the shape of {name!r}", shape, -1)
        if sides and 0 in sides:
            raise ValueError(f"the shape of {name!r} has a side of 0; -1 is a side that varies")
        rank = rank if sides is None else len(sides)
        rank = arguments.integer(f"the rank of {name!r}", rank, 0, _MOST_RANK)
        if abs(math.prod(sides or ())) > _MOST_VALUES:
            raise ValueError(f"the shape of {name!r} has more than the limit of 2**48 values")
        return cls(name, dtype, rank, tuple(sides) if sides else None)

    @property
    def type_name(self) -> str:
        return {"U": "string", "S": "bytes"}.get(self.dtype.kind, self.dtype.name)

    def entry(self) -> dict[str, Any]:
        """This column as a schema file lists it."""
        shape = {"shape": list(self.shape)} if self.shape else {}
        return {"name": self.name, "type": self.type_name, "rank": self.rank, **shape}

    def shapes(self, counts: Index) -> Index:
        """The shapes of rows that hold so many values each. With no `shape` they are flat."""
        shape = np.array(self.shape or (-1,))
        free = shape < 0
        if free.sum() > 1:
            raise ValueError(f"column {self.name!r} may have only one -1 in {shape.tolist()}")
        lengths, rest = np.divmod(counts, shape[~free].prod())
        if (misfits := rest != 0 if free.any() else (lengths != 1) | (rest != 0)).any():
            raise ValueError(
                f"column {self.name!r} has {counts[misfits][0]} values, "
                f"which do not fit its shape {shape.tolist()}"
            )
        return np.where(free, lengths[:, None], shape)


def _field_of_entry(entry: object) -> Field:
    entry = arguments.instance("each column", entry, dict)
    if unknown := [key for key in entry if key not in _COLUMN_KEYS]:
        raise ValueError(f"column {entry.get('name')!r} has the unknown key {unknown[0]!r}")
    for key in ("name", "type", "rank")[: 2 if "shape" in entry else 3]:
        if key not in entry:
            raise ValueError(f"column {entry.get('name', entry)!r} has no {key!r}")
    return Field.checked(entry["name"], entry["type"], entry.get("rank"), entry.get("shape"))


class Schema:
    """Columns from a JSON file, or added one by one. A dataset copies its schema when made."""

    def __init__(self, schema_file: arguments.PathArgument | None = None) -> None:
        self.fields: tuple[Field, ...] = ()
        self.num_rows: int | None = None
        if schema_file is not None:
            path = storage.file("schema_file", schema_file)
            try:
                if storage.stat(path).size > MOST_SCHEMA_BYTES:
                    raise ValueError(
                        f"it is larger than the limit of {MOST_SCHEMA_BYTES >> 20} MiB"
                    )
                self.from_json(json.loads(storage.read(path)))
            except (TypeError, ValueError, RecursionError) as error:
                raise DataError(f"{path} is not a valid schema: {error}") from error

    def add_column(self, name: str, de_type: Any, shape: Sequence[int] | None = None) -> None:
        """`de_type` is a NumPy or MindSpore type, or its name. With no shape, the rank is 1."""
        self._set([*self.fields, Field.checked(name, de_type, 1, shape)])

    def parse_columns(self, columns: dict[str, Any] | list[dict[str, Any]]) -> None:
        """Replace the columns: a list keeps its order, and a dict is sorted by name."""
        if isinstance(columns, dict):
            columns = [
                {**arguments.instance(f"column {name!r}", columns[name], dict), "name": name}
                for name in sorted(columns)
            ]
        self._set([_field_of_entry(each) for each in arguments.instance("columns", columns, list)])

    def _set(self, fields: list[Field]) -> None:
        arguments.column_names("the schema", [field.name for field in fields])
        self.fields = tuple(fields)

    def from_json(self, json_obj: dict[str, Any]) -> None:
        """Replace this schema with the parsed content of a schema file."""
        if "columns" not in arguments.instance("a schema", json_obj, dict):
            raise ValueError("a schema needs the key 'columns'")
        if odd := [key for key in json_obj if key != "numRows" and key.lower() == "numrows"]:
            raise ValueError(f"the key {odd[0]!r} must be spelled 'numRows'")
        self.parse_columns(json_obj["columns"])
        rows = arguments.integer("numRows", json_obj.get("numRows", 0))
        self.num_rows = rows if rows > 0 else None

    def to_json(self) -> str:
        rows = {"numRows": self.num_rows} if self.num_rows else {}
        return json.dumps({"columns": [field.entry() for field in self.fields], **rows}, indent=2)

    def __str__(self) -> str:
        return self.to_json()

    @staticmethod
    def get_num_rows(schema: SchemaArgument) -> int:
        """A schema's `numRows`, or 0."""
        return as_schema(schema).num_rows or 0


SchemaArgument = Schema | arguments.PathArgument | None


def as_schema(schema: SchemaArgument) -> Schema:
    """A source's `schema` argument. None gives a schema with no columns."""
    if schema is None or isinstance(schema, Schema):
        return schema or Schema()
    return Schema(storage.file("schema", schema))


def check_columns_list(columns_list: object) -> tuple[str, ...] | None:
    """The columns to read, or None for all, which an empty list also means."""
    empty = isinstance(columns_list, list) and not columns_list
    return None if empty else arguments.optional_names("columns_list", columns_list)


def select_columns(source: str, known: Mapping[str, T], wanted: Sequence[str] | None) -> list[T]:
    """What `known` holds for each name of a `columns_list`."""
    if missing := [name for name in wanted or () if name not in known]:
        raise ColumnError(
            f"{source}: columns_list names {missing}, but the columns are {list(known)}"
        )
    return [known[name] for name in wanted or known]
