"""What many tasks of a stage need, put into Ray's object store once."""

from __future__ import annotations

import copy
import itertools
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import ray

from feedline.execution.cluster import worker
from feedline.execution.cluster.connection import gate
from feedline.execution.cluster.parcels import as_arrays
from feedline.execution.cluster.split import Whole
from feedline.execution.processes.cargo import FunctionPickler, pack_functions
from feedline.plan.node import Node, Pass
from feedline.plan.readers import Reader, Table
from feedline.plan.rows import Rows
from feedline.runtime.run import Run

# Anything smaller is quicker to send with each task.
_STORED_BYTES = 32 << 10


class Outline(Node):
    """A step as those above it see it: its columns and its shard, which workers cannot work out."""

    def __init__(self, node: Node, run: Run) -> None:
        super().__init__()
        self._names, self._shard = node.column_names(run), node.shard

    def column_names(self, run: Run) -> tuple[str, ...]:
        return self._names

    def arguments(self, run: Run) -> Any:
        raise NotImplementedError

    def parts(self, at: Pass) -> Iterator[Rows]:
        raise NotImplementedError


def _detached(node: Node, run: Run) -> Node:
    """A step without the plan below it, which holds data and things that cannot be pickled."""
    if not node.inputs:
        return Outline(node, run)
    twin = copy.copy(node)
    twin.inputs = tuple(Outline(each, run) for each in node.inputs)
    return twin


@dataclass(frozen=True)
class Packed:
    """A parcel or a reference to one, and by their keys the others that it refers to."""

    parcel: Any
    needs: dict[int, Any]


class _Pickler(FunctionPickler):
    def __init__(
        self, shelf: Shelf, root: object, needs: dict[int, Any], *args: Any, **options: Any
    ):
        super().__init__(*args, **options)
        self._shelf, self._root, self._needs = shelf, root, needs

    def reducer_override(self, value: object) -> object:
        if isinstance(value, Run):
            return worker.stand_in, ()
        if isinstance(value, Whole):
            value = value.inner
        elif value is self._root or not self._is_shared(value):
            return super().reducer_override(value)
        key, packed = self._shelf.share(value)
        self._needs.update({key: packed.parcel, **packed.needs})
        # Users' code may write to its own arrays; tables and orders are only read.
        has_code = isinstance(value, Node | Reader)
        return worker.shared, (key, has_code or isinstance(value, Table), has_code)

    def _is_shared(self, value: object) -> bool:
        if isinstance(value, np.ndarray):
            # Within a table or a part, arrays are stored with it.
            return self._root is None and value.dtype == np.int64 and value.nbytes >= _STORED_BYTES
        return isinstance(value, Node | Reader | Table)


class Shelf:
    """An object stays in the store while it lives in this process and the stage is open."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._keys = itertools.count()
        self._shared: dict[int, tuple[int, Packed, weakref.ref[Any]]] = {}
        # Modules that workers cannot import, as when they lie beside the script.
        self.copied_modules: frozenset[str] = frozenset()

    def pack(self, value: object, root: object = None) -> Packed:
        needs: dict[int, Any] = {}
        pickler = partial(_Pickler, self, root, needs)
        return Packed(as_arrays(pack_functions(value, self.copied_modules, pickler)), needs)

    def share(self, value: object) -> tuple[int, Packed]:
        """Called while pickling, and so by one thread at a time."""
        if (entry := self._shared.get(place := id(value))) is None:
            packed = self._pack_shared(value)
            if sum(map(len, packed.parcel)) >= _STORED_BYTES:
                with gate.calling():
                    packed = Packed(ray.put(packed.parcel), packed.needs)
            alive = weakref.ref(value, partial(self._shared.pop, place))
            entry = self._shared[place] = next(self._keys), packed, alive
        return entry[:2]

    def _pack_shared(self, value: object) -> Packed:
        if not isinstance(value, Node | Reader):
            return self.pack(value, root=value)
        # Users' code is copied as it is, even if it refers to a dataset of its own.
        copied = self.copied_modules | self._run.exact_modules.get(value, set())
        value = _detached(value, self._run) if isinstance(value, Node) else value
        return Packed(as_arrays(pack_functions(value, copied)), {})

    def live_keys(self) -> frozenset[int]:
        return frozenset(key for key, _, _ in list(self._shared.values()))

    def copy_module(self, name: str) -> None:
        self.copied_modules |= {name}
        self.clear()

    def clear(self) -> None:
        self._shared.clear()
