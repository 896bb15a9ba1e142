"""The version of an indexable dataset, which may be taken many times as the dataset is used."""

import operator
import os
from collections.abc import Iterator, Sequence
from typing import Any

from feedline import storage
from feedline.caching.fingerprint import fingerprint
from feedline.caching.libraries import stamp_built_ins
from feedline.caching.stamps import stamp_files
from feedline.errors import DataError

INPUT_FILES = "the input files"
# Other URLs, such as the page that a dataset came from, are no inputs and must not be contacted.
_OBJECT_STORES = ("s3://", "s3a://", "gs://", "gcs://", "az://", "abfs://", "abfss://")


def _layers(dataset: Any, name: str) -> Iterator[tuple[str, Any]]:
    """A dataset and those inside it, as in a Subset or a ConcatDataset, each with a name."""
    yield name, dataset
    attributes = _attributes(dataset)
    if hasattr(attributes.get("dataset"), "__getitem__"):
        yield from _layers(attributes["dataset"], f"{name}.dataset")
    if type(attributes.get("datasets")) is list:
        for number, inner in enumerate(attributes["datasets"]):
            yield from _layers(inner, f"{name}.datasets[{number}]")


def _attributes(layer: object) -> dict[str, Any]:
    return getattr(layer, "__dict__", {})


def _parts(layer: Any, name: str, inner: set[int]) -> Iterator[tuple[str, object]]:
    """What pickle would keep of one layer, attribute by attribute if it is made of attributes."""
    kind = type(layer)
    hooks = "__new__", "__reduce__", "__reduce_ex__"
    simple = all(getattr(kind, hook) is getattr(object, hook) for hook in hooks)
    if not (simple and isinstance(state := layer.__getstate__(), dict)):
        yield name, layer
        return
    yield name, kind
    for key, value in state.items():
        held = value if key == "datasets" and type(value) is list else [value]
        if not inner.issuperset(map(id, held)):
            yield f"{name}.{key}", value


def _exists(path: str | os.PathLike[str]) -> bool:
    if not (isinstance(path, str) and path.startswith(_OBJECT_STORES)):
        return os.path.exists(path)
    try:
        return storage.kind("the dataset", storage.locate("the dataset", path)) is not None
    except (ImportError, ValueError, DataError):  # the dataset may reach it by other means
        return False


def _is_path(value: object) -> bool:
    if isinstance(value, str):  # "/" or "." is more likely a separator
        return any(map(str.isalnum, value)) and _exists(value)
    return isinstance(value, os.PathLike) and os.path.exists(value)


def _paths_named(layer: object) -> Iterator[Any]:
    """torchvision's `root`, or else each attribute that is a path or a list of files."""
    root = getattr(layer, "root", None)
    if isinstance(root, str | os.PathLike) and _exists(root):
        yield root
        return
    for value in _attributes(layer).values():
        if _is_path(value):
            yield value
        elif isinstance(value, list | tuple) and value:
            for place in (at for at, field in enumerate(_fields(value[0])) if _is_path(field)):
                fields = (field for entry in value for field in _fields(entry)[place : place + 1])
                yield from (field for field in fields if isinstance(field, str | os.PathLike))


def _fields(entry: object) -> Sequence[object]:
    return entry if isinstance(entry, list | tuple) else [entry]


class DatasetVersion:
    """Tells a user's changes from those that a dataset makes to itself, as by opening a file."""

    def __init__(self, files: Sequence[str] | None, cache_key: object) -> None:
        self._files, self._cache_key = files, cache_key
        # For each part, the digest that it had when last seen and the one that stands for that.
        self._digests: dict[str, tuple[str, str]] = {}
        self._own: set[str] = set()
        self._held: list[tuple[str, Any, dict[str, Any]]] = []
        self._swapped = False

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_held": []}

    def paths(self, dataset: Any) -> Sequence[str]:
        if self._files is not None:
            return self._files
        named = (path for _, layer in _layers(dataset, "") for path in _paths_named(layer))
        return list(dict.fromkeys(storage.locate("the dataset", path) for path in named))

    def stamp(self, dataset: Any) -> str:
        return stamp_files((), self.paths(dataset))

    def take(self, dataset: Any) -> dict[str, str]:
        self.swapped(dataset)
        version = {
            INPUT_FILES: self.stamp(dataset),
            "the installed libraries": stamp_built_ins(),
            "the number of items": str(len(dataset)),
        }
        for part, value in self._parts(dataset):
            if part not in self._own:
                found = fingerprint(value, part, lenient=part in self._digests)
                if found != self._digests.get(part, ("", ""))[0]:
                    self._digests[part] = found, found
            if part in self._digests:
                version[part] = self._digests[part][1]
        self._swapped = False
        return version

    def accept_first_use(self, dataset: Any) -> None:
        """Whatever was loaded by computing the first items leaves the version as it was."""
        for part, value in self._parts(dataset):
            if part in self._digests and part not in self._own:
                self._digests[part] = fingerprint(value, part, lenient=True), self._digests[part][1]

    def swapped(self, dataset: Any) -> bool:
        """Whether an attribute was assigned since the version was taken. This is quick."""
        for part in self._assigned(dataset):
            self._own.discard(part)
            self._digests.pop(part, None)
            self._swapped = self._cache_key is None
        return self._swapped

    def accept_own_changes(self, dataset: Any) -> None:
        """The attributes assigned since `swapped` was called are the dataset's working state."""
        self._own.update(self._assigned(dataset))

    def _parts(self, dataset: Any) -> Iterator[tuple[str, object]]:
        if self._cache_key is not None:
            yield "cache_key", self._cache_key
            return
        layers = list(_layers(dataset, type(dataset).__qualname__))
        inner = {id(layer) for _, layer in layers[1:]}
        for name, layer in layers:
            yield from _parts(layer, name, inner)

    def _assigned(self, dataset: Any) -> list[str]:
        """The parts that are other objects than at the last call."""
        held, parts = self._held, []
        for name, layer, before in held:
            now = _attributes(layer)
            if len(now) != len(before) or any(map(operator.is_not, now.values(), before.values())):
                keys = now.keys() | before.keys()
                parts += [
                    f"{name}.{k}" for k in keys if now.get(k, held) is not before.get(k, held)
                ]
        if held and held[0][1] is not dataset:
            parts += [*self._digests, *self._own]
        if parts or not held:
            layers = _layers(dataset, type(dataset).__qualname__)
            self._held = [(name, layer, dict(_attributes(layer))) for name, layer in layers]
        return parts
