"""A file's schema as flat columns: one for each leaf of its structs, lists and maps."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from feedline.sources.schema import select_columns

_TEXTS = (pa.string(), pa.large_string(), pa.string_view())
_BINARIES = (pa.binary(), pa.large_binary(), pa.binary_view())
LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)


@dataclass(frozen=True)
class Leaf:
    """Leaves are equal if their values mean the same, however the files store them."""

    name: str
    # "string", "binary", or Arrow's name for any other type.
    kind: str
    # For each list that encloses the values, its length if that is fixed.
    sides: tuple[int | None, ...]
    # The shape of a tensor that is stored as the innermost list.
    tensor: tuple[int, ...]
    classes: tuple[str, ...]
    # The top-level column, then the member of each struct on the way down.
    steps: tuple[str, ...]
    number: int = field(compare=False)
    image: bool = field(default=False, compare=False)
    # True for the path beside a media file's bytes, which is often null.
    on_request: bool = False

    def __str__(self) -> str:
        depth = len(self.sides)
        classes = f" with the classes {list(self.classes)!s:.200}" if self.classes else ""
        sides = f" of shape {self.tensor or self.sides}" if any(self.sides) else ""
        return f"{'list<' * depth}{self.kind}{'>' * depth}{sides}{classes}"


def leaves_of(schema: Any) -> list[Leaf]:
    """Every leaf, in the order of the file's own columns."""
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = _member(_member(features, "info"), "features")
    found = (
        leaf
        for each in schema
        for leaf in _walk(each.type, (each.name,), (), _member(features, each.name))
    )
    return [replace(leaf, number=number) for number, leaf in enumerate(found)]


def _member(feature: Any, name: str) -> dict[str, Any]:
    """Hugging Face's description of a member, without the lists round it."""
    found = feature.get(name) if isinstance(feature, dict) else None
    while True:
        if isinstance(found, list) and found:
            found = found[0]
        elif not isinstance(found, dict):
            return {}
        elif "_type" in found and "feature" in found:
            found = found["feature"]
        else:
            return found


def _walk(
    kind: Any,
    steps: tuple[str, ...],
    sides: tuple[int | None, ...],
    feature: dict[str, Any],
    tensor: tuple[int, ...] = (),
) -> Iterator[Leaf]:
    if isinstance(kind, pa.FixedShapeTensorType):
        # A permuted tensor comes in the order in which it is stored, which `shape` describes.
        yield from _walk(kind.storage_type, steps, sides, feature, tuple(kind.shape))
    elif isinstance(kind, pa.BaseExtensionType):
        yield from _walk(kind.storage_type, steps, sides, feature)
    elif isinstance(kind, pa.MapType):
        yield from _walk(pa.struct([kind.key_field, kind.item_field]), steps, (*sides, None), {})
    elif isinstance(kind, LISTS):
        side = getattr(kind, "list_size", None)
        yield from _walk(kind.value_type, steps, (*sides, side), feature, tensor)
    elif isinstance(kind, pa.StructType):
        is_file = {each.name for each in kind} == {"bytes", "path"}
        for each in kind:
            for leaf in _walk(each.type, (*steps, each.name), sides, _member(feature, each.name)):
                yield _of_file(leaf, feature) if is_file else leaf
    else:
        if str(feature.get("_type")).startswith("Array"):
            shape = tuple(feature["shape"])
            sides = sides[: len(sides) - len(shape)] + shape
        classes = feature.get("names") if feature.get("_type") == "ClassLabel" else None
        yield Leaf(".".join(steps), _kind(kind), sides, tensor, tuple(classes or ()), steps, 0)


def _of_file(leaf: Leaf, feature: dict[str, Any]) -> Leaf:
    """Hugging Face stores an image, a sound or a video as a struct of its bytes and its path."""
    if leaf.steps[-1] == "path":
        return replace(leaf, on_request=True)
    image = feature.get("_type", "Image") == "Image" and not leaf.sides
    return replace(leaf, name=".".join(leaf.steps[:-1]), image=image)


def _kind(kind: Any) -> str:
    if pa.types.is_dictionary(kind):
        return _kind(kind.value_type)
    if kind in _BINARIES or pa.types.is_fixed_size_binary(kind):
        return "binary"
    return "string" if kind in _TEXTS else str(kind)


def select(source: str, leaves: Sequence[Leaf], wanted: Sequence[str] | None) -> list[Leaf]:
    """The leaves of a `columns_list`, in which a struct's name stands for its members."""
    usual = [leaf for leaf in leaves if not leaf.on_request]
    if wanted is None:
        return usual
    named: dict[str, list[Leaf]] = {}
    for leaf in leaves:
        named.setdefault(leaf.name, []).append(leaf)
    structs: dict[str, list[Leaf]] = {}
    for leaf in usual:
        for depth in range(1, len(leaf.steps)):
            structs.setdefault(".".join(leaf.steps[:depth]), []).append(leaf)
    return [leaf for group in select_columns(source, structs | named, wanted) for leaf in group]
