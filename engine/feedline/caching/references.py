"""The values outside a function that its code refers to, read from its bytecode."""

import contextlib
import dis
import functools
import importlib
import inspect
import os
import sys
import types
from collections.abc import Iterator, Sequence
from typing import Any

from feedline.caching.libraries import is_library, is_library_file, library

_GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_CELL_LOADS = ("LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF")
_ANY_GLOBAL = ("globals", "eval", "exec")
_SETTING_TYPES = (bool, int, float, str)

Steps = Sequence[dis.Instruction]


def closure_of(function: types.FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            values[name] = cell.cell_contents
    return values


def public_names(namespace: dict[str, Any]) -> list[tuple[str, object]]:
    return sorted(item for item in namespace.items() if not item[0].startswith("__"))


def references(function: types.FunctionType) -> Iterator[object]:
    """The globals, closure values, imports and environment variables that a function names."""
    namespace, closure = function.__globals__, closure_of(function)
    yield closure.get("__class__")  # which `super()` reads without naming it
    for code in _nested(function.__code__):
        steps = _steps(code)
        for at, step in enumerate(steps):
            if step.opname in _CELL_LOADS and step.argval in closure:
                yield _part_used(closure[step.argval], steps, at + 1)
            elif step.opname in _GLOBAL_LOADS and step.argval in namespace:
                yield _part_used(namespace[step.argval], steps, at + 1)
            elif step.opname in _GLOBAL_LOADS and step.argval in _ANY_GLOBAL:
                yield public_names(namespace)
            elif step.opname == "IMPORT_NAME":
                yield _imported(step.argval, steps[at - 2].argval, steps[at - 1].argval, namespace)
        if {"import_module", "__import__"} & set(code.co_names):
            raise ValueError(f"{code.co_qualname} chooses a module to import as it runs")
        if {"environ", "getenv"} & set(code.co_names):
            defaults = *(function.__defaults__ or ()), *closure.values()
            keys = (*code.co_consts, *map(namespace.get, code.co_names), *defaults)
            yield [
                os.environ.get(key) for key in keys if isinstance(key, str) and key.isprintable()
            ]


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


@functools.lru_cache(1024)
def _steps(code: types.CodeType) -> Steps:
    return [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]


def _imported(name: str, level: int, members: Any, namespace: dict[str, Any]) -> object:
    top = name.partition(".")[0]
    if not level and is_library(top):
        return library(top)
    try:
        return importlib.__import__(name, namespace, None, members or (), level)
    except ImportError:  # an optional import
        return None


def _part_used(value: Any, steps: Steps, at: int) -> object:
    """`args.size` or `config["size"]` and not the whole, which may also hold the process's rank."""
    while at + 1 < len(steps):
        step, name = steps[at], steps[at].argval
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD") and _holds_plainly(value, name):
            if isinstance(value, types.ModuleType) and is_library(value.__name__):
                return _library_part(value, name, steps, at + 1)
            value, at = vars(value)[name], at + 1
        elif (step.opname, steps[at + 1].opname) == ("LOAD_CONST", "BINARY_SUBSCR") and (
            (type(value) is dict and type(name) is str and name in value)
            or (value is sys.argv and name in range(len(value)))
        ):
            value, at = value[name], at + 2
        else:
            break
    return None if value is os.environ else value


def _holds_plainly(value: object, name: str) -> bool:
    """Whether reading this attribute does no more than look it up in the object's own dict."""
    kind = type(value)
    return (
        isinstance(kind.__getattribute__, types.WrapperDescriptorType)
        and not isinstance(value, type | dict)
        and name in getattr(value, "__dict__", ())
        and inspect.getattr_static(kind, name, None) is None
    ) or (kind is types.ModuleType and name in vars(value))


def _library_part(module: types.ModuleType, name: str, steps: Steps, at: int) -> object:
    """A library stands for its members, except for those that a user may have set."""
    member = vars(module)[name]
    if member is sys.modules and steps[at].opname != "CONTAINS_OP":
        raise ValueError("it looks for a module in sys.modules as it runs")
    patched = isinstance(member, types.FunctionType) and not (
        is_library_file(member.__code__.co_filename) or is_library(member.__module__ or "sys")
    )
    if patched or type(member) in _SETTING_TYPES or member is sys.argv:
        return [module, _part_used(member, steps, at)]
    return module
