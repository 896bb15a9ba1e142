"""Turns lines of JSON objects into columns whose types follow the values. Import it lazily."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from feedline.blocks import arrow
from feedline.blocks.block import Block
from feedline.blocks.column import Column, Dense
from feedline.blocks.convert import block_of_rows
from feedline.blocks.text import Text
from feedline.errors import DataError
from feedline.sources.text.lines import Lines

# The keys that lead from a line's object to a column's value.
Keys = tuple[str, ...]

_ARROW_TYPES = {str: pa.string(), np.uint32: pa.uint32(), np.ndarray: pa.list_(pa.string())}


def parse_objects(fields: Sequence[Keys], lines: Lines) -> Block:
    """PyArrow reads lines that are typed like the first; the rest take the rules one by one."""
    with suppress(ValueError, KeyError):
        return Block(_typed_alike(fields, lines))
    rows, failure = [], None
    for row in range(len(lines)):
        try:
            rows.append(_values(fields, lines.row(row)))
        except ValueError as error:
            failure = DataError(f"{lines.describe(row)}{error}")
            break
    return (block_of_rows(rows) if rows else Block()).or_failure(failure)


def _values(fields: Sequence[Keys], line: str) -> tuple[Any, ...]:
    """A ValueError's text continues the name of the line."""
    advice = "Each line must hold one whole JSON object"
    try:
        parsed = json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f", column {error.colno}: bad JSON ({error.msg}). {advice}") from None
    except (RecursionError, ValueError):
        raise ValueError(": the JSON is nested too deeply, or a number is too long") from None
    if not isinstance(parsed, dict):
        raise ValueError(f": {line!r:.80} is no object. {advice}")
    return tuple(_typed(".".join(keys), _follow(keys, parsed)) for keys in fields)


def _follow(keys: Keys, parsed: dict[str, Any]) -> Any:
    value: Any = parsed
    for key in keys:
        if not isinstance(value, dict) or key not in value:
            raise ValueError(
                f": the key {'.'.join(keys)!r} is missing, among {list(parsed)!s:.200}. "
                "Do task and usage match this file?"
            )
        value = value[key]
    return value


def _typed(key: str, value: Any) -> Any:
    if type(value) is int and -(2**31) <= value < 2**32:
        return np.uint32(value) if value >= 0 else np.int32(value)
    if type(value) is float and not abs(value) > float(np.finfo(np.float32).max):
        return np.float32(value)
    # Joining refuses anything but strings, and encoding refuses half of an escaped pair.
    with suppress(TypeError, UnicodeEncodeError):
        if isinstance(value, str | list):
            "".join([value] if isinstance(value, str) else value).encode()
            return value if isinstance(value, str) else np.array(value, str)
    raise ValueError(
        f": {key!r} is {json.dumps(value):.80}, where a Unicode string, a list of them or a "
        "number that fits 32 bits is needed"
    )


def _members(typed: Sequence[tuple[Keys, Any]]) -> list[Any]:
    members = []
    for key in dict.fromkeys(keys[0] for keys, _ in typed):
        inner = [(keys[1:], kind) for keys, kind in typed if keys[0] == key]
        members.append((key, pa.struct(_members(inner)) if inner[0][0] else inner[0][1]))
    return members


def _typed_alike(fields: Sequence[Keys], lines: Lines) -> list[Column]:
    # Left to infer types, PyArrow would turn some strings into timestamps and ints into floats.
    types = [_ARROW_TYPES[type(value)] for value in _values(fields, lines.row(0))]
    schema = pa.schema(_members(list(zip(fields, types, strict=True))))
    text = pa.py_buffer(lines.joined())
    table = pyarrow.json.read_json(
        pa.BufferReader(text),
        pyarrow.json.ReadOptions(use_threads=False, block_size=text.size + 1),
        pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
    ).flatten()
    table.validate(full=True)
    if len(table) != len(lines):
        raise ValueError("not one object on each line")
    return [_column(arrow.whole(table[".".join(keys)])) for keys in fields]


def _column(array: Any) -> Column:
    listed = pa.types.is_list(array.type)
    values = array.flatten() if listed else array
    if array.null_count or values.null_count:
        raise ValueError("a value is missing")
    if pa.types.is_uint32(array.type):
        return Dense(arrow.numbers(array, np.uint32))
    shapes = np.diff(arrow.offsets(array))[:, None] if listed else None
    return Text.of_spans(*arrow.spans(values), shapes)
