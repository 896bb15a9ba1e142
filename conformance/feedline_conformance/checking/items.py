"""What is remembered of the items that a loader yields: rows, or with `batched`, batches."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..goldens.digest import DigestRow, as_array, cell_of, digest_row, first_difference, leaves
from .settings import Settings, Violation

_SHOWN = 8
_LARGEST_DRAW = 32


@dataclass(frozen=True)
class Value:
    """One row's value in a column, with the text by which a report shows it."""

    key: Hashable
    text: str = field(compare=False)
    #: Too large to be a bare draw, so it probably holds the row's own content as well.
    large: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Item:
    cells: DigestRow
    #: None where the column was not named, or seems to hold a whole batch's ids.
    ids: tuple[Value, ...] | None
    draws: tuple[Value, ...]

    def __str__(self) -> str:
        return "" if self.ids is None else f" (ids {listed(self.ids)})"


@dataclass
class Epoch:
    items: list[Item] = field(default_factory=list)
    #: Whether reading stopped at `max_items`.
    cut: bool = False

    @property
    def ids(self) -> list[Value]:
        return [row_id for item in self.items for row_id in item.ids or ()]

    @property
    def draws(self) -> list[Value]:
        return [draw for item in self.items for draw in item.draws]


def listed(values: Sequence[object]) -> str:
    more = f", ... ({len(values)} in all)" if len(values) > _SHOWN else ""
    return ", ".join(map(str, values[:_SHOWN])) + more


def difference(expected: Epoch, actual: Epoch) -> str | None:
    """The first item that differs, with the ids on both sides."""
    end = min(len(expected.items), len(actual.items)) if expected.cut or actual.cut else None
    wanted, found = expected.items[:end], actual.items[:end]
    problem = first_difference([i.cells for i in wanted], [i.cells for i in found], "item")
    for old, new in zip(wanted, found, strict=False):
        if old.cells != new.cells and old.ids and new.ids:
            return f"{problem}\nids there: {listed(new.ids)}; expected: {listed(old.ids)}"
    return problem


def describe(item: Any, settings: Settings, names: Sequence[str]) -> Item:
    """`names` are those of a tuple's columns, where the loader knows them."""
    try:
        cells = digest_row(item)
    except (TypeError, ValueError) as error:
        raise Violation(f"an item cannot be compared: {error}") from None
    ids, draws = None, []
    if settings.row_id is not None:
        column = _pick(item, settings.row_id, names)
        rows = _rows(column)
        if settings.batched and rows is None:
            raise Violation(f"with --batched, column {settings.row_id!r} needs an id for each row")
        if settings.batched or rows is None or len(rows) == 1:
            ids = tuple(map(_value, [column] if rows is None else rows))
    if settings.random is not None:
        column = _pick(item, settings.random, names)
        rows = _rows(column) if settings.batched else None
        draws = [column] if rows is None or (ids and len(ids) != len(rows)) else rows
    return Item(cells, ids, tuple(map(_value, draws)))


def _pick(item: Any, column: str | int, names: Sequence[str]) -> Any:
    """A column by name or position, or within another: `targets.image_id`."""
    if isinstance(item, Mapping):
        columns = {str(name): value for name, value in item.items()}
    else:
        values = item if isinstance(item, tuple | list) else [item]
        known = getattr(item, "_fields", names)
        keys = known if len(known) == len(values) else range(len(values))
        columns = dict(zip(map(str, keys), values, strict=True))
    if str(column) in columns:
        return columns[str(column)]
    first, dot, rest = str(column).partition(".")
    if dot:
        return _pick(_pick(item, first, names), rest, ())
    if first.removeprefix("-").isdecimal() and -len(columns) <= int(first) < len(columns):
        return list(columns.values())[int(first)]
    raise Violation(f"there is no column {column!r}; the items have {listed(list(columns))}")


def _rows(column: Any) -> list[Any] | None:
    has_rows = isinstance(column, list | tuple) or getattr(column, "ndim", 0) > 0
    return list(column) if has_rows else None


def _value(value: Any) -> Value:
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    if isinstance(value, int | str | bytes):
        return Value(value, repr(value)[:60])
    if isinstance(value, float):
        return Value(value.hex(), f"{value:.6g}")  # as text, NaN equals itself
    if hasattr(value, "ndim") and (array := as_array(value)).size <= 4:
        return Value(cell_of("", array), str(array.tolist()))
    cells = tuple(digest_row([value]).values())
    large = sum(as_array(leaf).size for _, leaf in leaves([value])) > _LARGEST_DRAW
    return Value(cells, f"MD5 {cells[0].md5[:8]}" if cells else "nothing", large)
