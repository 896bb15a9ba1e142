"""The lines of a report: the steps of a plan, and the transforms within them."""

from __future__ import annotations

import enum
import inspect
import reprlib
from dataclasses import dataclass, field

import numpy as np

from feedline.caching.node import Cached
from feedline.operators.source import IndexedSource, StreamedSource
from feedline.plan.describe import name_of
from feedline.plan.node import Node
from feedline.samplers.base import Sampler
from feedline.transforms.base import Transform
from feedline.transforms.function import Function

_MOST_ITEMS = 4
_brief = reprlib.Repr()
_brief.maxstring = 80


@dataclass(eq=False)
class Line:
    """A step, one transform of a step, or the delivery of rows, which has no node."""

    name: str
    arguments: str = ""
    depth: int = 0
    node: Node | None = None
    transform: Transform | None = None
    # Which input of a `zip` or `concat` this line is the source of.
    branch: str = ""
    below_cache: bool = False
    members: list[Line] = field(default_factory=list)

    @classmethod
    def of_node(cls, node: Node, depth: int, below_cache: bool) -> Line:
        described: list[object] = [node]
        if isinstance(node, IndexedSource):
            described = [node.reader]
        elif isinstance(node, StreamedSource):
            described = [node.reader, node.selection]
        found = [each for owner in described for each in _arguments(owner)]
        if isinstance(node, IndexedSource):
            found.append(f"sampler={_shown(node.sampler)}")
        elif isinstance(node, StreamedSource) and not node.calls_python:
            found = list(dict.fromkeys([f"files={_shown(node.reader.files)}", *found]))
        elif isinstance(node, Cached):
            options = (name for name in ("size", "spilling") if getattr(node.cache, name))
            found = [str(node.cache), *(f"{name}={getattr(node.cache, name)}" for name in options)]
        return cls(node.name, ", ".join(found), depth, node, below_cache=below_cache)

    def add_member(self, transform: Transform) -> Line:
        found = "" if isinstance(transform, Function) else ", ".join(_arguments(transform))
        member = Line(transform.name, found, self.depth + 1, self.node, transform)
        member.below_cache = self.below_cache
        self.members.append(member)
        return member

    @property
    def call(self) -> str:
        return f"{self.name}({self.arguments})" if self.arguments else self.name

    @property
    def calls_python(self) -> bool:
        doer = self.transform or (None if self.members else self.node)
        return doer is not None and doer.calls_python

    @property
    def in_processes(self) -> bool:
        owner = self.node.reader if isinstance(self.node, IndexedSource) else self.node
        return self.calls_python and getattr(owner, "processes", None) is not None


def _arguments(owner: object) -> list[str]:
    """The constructor arguments that an object keeps under their own names, unless defaults."""
    parameters: dict[str, inspect.Parameter] = {}
    for kind in type(owner).__mro__[:-1]:
        if "__init__" in vars(kind):
            for name, parameter in inspect.signature(vars(kind)["__init__"]).parameters.items():
                parameters.setdefault(name, parameter)
    found = []
    for name, parameter in parameters.items():
        value = vars(owner).get(name)
        if name in ("name", "workers") or value is None or value is False:
            continue
        defaults = ["", "''", "[]", _shown(parameter.default)]
        if parameter.default is None or defaults[-1] == "0":
            # Constructors spell these out.
            defaults += ["0", "[0, 0, 0]", "[0, 0, 0, 0]"]
        if (text := _shown(value)) not in defaults:
            found.append(f"{name}={text}")
    return found


def _shown(value: object) -> str:
    """A short form of a value. Of the engine's inner objects, an empty one."""
    match value:
        case enum.Enum() | np.dtype():
            return value.name
        case float():
            return f"{value:g}"
        case None | int() | str() | bytes() | range():
            return _brief.repr(value)
        case np.ndarray():
            return f"<{value.dtype} {value.shape}>"
        case list() | tuple():
            items = [_shown(each) for each in value[:_MOST_ITEMS]]
            if len(value) > _MOST_ITEMS:
                items.append(f"and {len(value) - _MOST_ITEMS} more")
            return f"[{', '.join(filter(None, items))}]"
        case dict() | set() | frozenset():
            return _brief.repr(value)
        case Function():
            return value.name
        case Sampler():
            child = [f"child={_shown(value.child_sampler)}"] if value.child_sampler else []
            return f"{type(value).__name__}({', '.join(_arguments(value) + child)})"
        case Transform():
            return f"{value.name}({', '.join(_arguments(value))})"
    return "" if type(value).__module__.startswith("feedline.") else name_of(value)
