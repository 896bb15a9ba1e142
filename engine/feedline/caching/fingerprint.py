"""A digest of Python code and values that is the same in every process until one of them changes.

The user's code is followed through everything that it refers to. An installed library stands for
itself, by name and installation. Whatever can be followed neither way is refused.
"""

import contextlib
import copyreg
import dis
import functools
import importlib
import itertools
import os
import sys
import sysconfig
import types
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

import msgpack
import numpy as np
import xxhash

from feedline.caching.errors import NotCacheableError
from feedline.caching.items import tensor_bytes
from feedline.caching.stamps import module_file, stamp_files, stamp_module

_TUPLE = msgpack.ExtType(0, b"")
_OBJECT = 1
_OWN_FOLDER = os.path.dirname(os.path.dirname(__file__))
_LIBRARY_PREFIXES = (sysconfig.get_path("stdlib") + os.sep, _OWN_FOLDER + os.sep, "<frozen ")
# Class members that say nothing about behaviour, or that come and go as the class is used.
_IGNORED_MEMBERS = frozenset(
    [
        "__annotations__",
        "__dataclass_fields__",
        "__dataclass_params__",
        "__dict__",
        "__doc__",
        "__firstlineno__",
        "__module__",
        "__orig_bases__",
        "__parameters__",
        "__slotnames__",
        "__static_attributes__",
        "__weakref__",
        "_abc_impl",
    ]
)


def fingerprint(value: object, owner: str) -> str:
    """Digest `value`. `owner` is what a refusal calls it."""
    try:
        return _Walk().digest(value).hex()
    except Exception as error:
        raise NotCacheableError(
            f"{owner} cannot be cached, because it cannot be told when it changes: {error}. "
            "Pass cache_key= to stand in for its code and values, and change that key with them"
        ) from error


@functools.cache
def _is_library_file(path: str) -> bool:
    installed = {"site-packages", "dist-packages"} & set(PurePath(path).parts)
    return bool(installed) or path.startswith(_LIBRARY_PREFIXES) or path.endswith(".so")


def _is_library(module: str) -> bool:
    top = module.partition(".")[0]
    if top in sys.builtin_module_names:
        return True
    if top == "__main__":  # under a profiler or a debugger, its file is theirs
        return False
    path = module_file(module) or module_file(top)
    return path is not None and _is_library_file(path)


def _library(module: str, name: str = "") -> list[str]:
    return [module, name, stamp_module(module), stamp_module(module.partition(".")[0])]


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _references(code: types.CodeType, namespace: dict[str, Any]) -> Iterator[object]:
    """The globals, module attributes, imports and environment variables that `code` names."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for at, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in namespace:
            value = namespace[step.argval]
            for following in itertools.islice(steps, at + 1, None):
                if not (
                    following.opname in ("LOAD_ATTR", "LOAD_METHOD")
                    and isinstance(value, types.ModuleType)
                    and not _is_library(value.__name__)
                    and following.argval in vars(value)
                ):
                    break
                value = vars(value)[following.argval]
            yield None if value is os.environ else value
        elif step.opname == "IMPORT_NAME":
            level, names = (each.argval for each in steps[at - 2 : at])
            top = step.argval.partition(".")[0]
            if not level and _is_library(top):
                yield _library(top)
            else:
                with contextlib.suppress(ImportError):  # an optional import
                    yield importlib.__import__(step.argval, namespace, None, names or (), level)
    if {"environ", "getenv"} & set(code.co_names):
        keys = (*code.co_consts, *map(namespace.get, code.co_names))
        yield [os.environ.get(key) for key in keys if isinstance(key, str)]


def _cell(cell: types.CellType) -> list[object]:
    try:
        return [cell.cell_contents]
    except ValueError:  # not assigned yet
        return []


class _Walk:
    def __init__(self) -> None:
        # Each object is kept, so that no other can take its id.
        self._seen: dict[int, tuple[object, bytes]] = {}

    def digest(self, value: object) -> bytes:
        # msgpack takes plain data at C speed, and hands everything else to `_replace`.
        return xxhash.xxh3_128_digest(
            msgpack.Packer(
                strict_types=True, default=self._replace, unicode_errors="surrogatepass"
            ).pack(value)
        )

    def _replace(self, value: Any) -> object:
        if type(value) is tuple:
            return [_TUPLE, *value]
        if id(value) not in self._seen:
            # Until it is known, a cycle back to the object finds its place in the walk.
            self._seen[id(value)] = value, b"%d" % len(self._seen)
            self._seen[id(value)] = value, self.digest(self._describe(value))
        return msgpack.ExtType(_OBJECT, self._seen[id(value)][1])

    def _describe(self, value: Any) -> object:
        torch = sys.modules.get("torch")
        match value:
            case types.FunctionType():
                return _function(value)
            case types.CodeType():
                counts = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount
                names = value.co_names, value.co_varnames, value.co_freevars
                body = value.co_code, value.co_exceptiontable, value.co_consts
                return [body, value.co_flags, counts, names]
            case types.MethodType():
                return [value.__func__, value.__self__]
            case types.ModuleType() if _is_library(value.__name__):
                return _library(value.__name__)
            case types.ModuleType():
                return sorted(item for item in vars(value).items() if not item[0].startswith("__"))
            case type() if _is_library(value.__module__):
                return _library(value.__module__, value.__qualname__)
            case type():
                members = {k: v for k, v in vars(value).items() if k not in _IGNORED_MEMBERS}
                return [value.__qualname__, value.__bases__, members]
            case staticmethod() | classmethod():
                return [type(value), value.__func__]
            case property():
                return [value.fget, value.fset]
            case functools.cached_property():
                return [value.func]
            case types.MappingProxyType():
                return dict(value)
            case set() | frozenset():
                # Digested apart from this walk, whose state would depend on the set's order.
                return [type(value), sorted(self._digest_member(each) for each in value)]
            case np.ndarray():
                return _array(value)
            case int() if type(value) is int:
                return hex(value)
            case _ if torch and isinstance(value, torch.Tensor):
                return [type(value), str(value.dtype), list(value.shape), tensor_bytes(value)]
            case _ if type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):
                return [type(value), value.py_func]
        return _reduced(value)

    def _digest_member(self, member: object) -> bytes:
        if isinstance(member, str | int):
            return self.digest(member)
        branch = _Walk()
        branch._seen = dict(self._seen)
        return branch.digest(member)


def _function(function: types.FunctionType) -> object:
    code = function.__code__
    closure = list(map(_cell, function.__closure__ or ()))
    if _is_library_file(code.co_filename):
        return [_library(function.__globals__["__name__"], code.co_qualname), closure]
    referred = [list(_references(each, function.__globals__)) for each in _nested(code)]
    return [code, function.__defaults__, function.__kwdefaults__, closure, vars(function), referred]


def _array(array: np.ndarray[Any, Any]) -> object:
    facts = [type(array), str(array.dtype), array.shape]
    if isinstance(array, np.ma.MaskedArray):
        return [facts, array.data, np.ma.getmaskarray(array)]
    if array.dtype.hasobject:
        return [facts, array.tolist()]
    if isinstance(array, np.memmap) and array.filename and array.mode == "r":
        whole = array
        while isinstance(whole.base, np.memmap):
            whole = whole.base
        start = whole.offset + array.ctypes.data - whole.ctypes.data
        return [facts, array.strides, start, stamp_files([os.fspath(array.filename)])]
    return [
        facts,
        xxhash.xxh3_128_digest(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data),
    ]


def _reduced(value: Any) -> object:
    """What pickle would rebuild an object from. Nothing is pickled or loaded."""
    reducer = copyreg.dispatch_table.get(type(value))
    recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(recipe, str):
        module = getattr(value, "__module__", None) or type(value).__module__
        origin = _library(module, recipe) if _is_library(module) else recipe
        return [origin, getattr(value, "__wrapped__", None)]
    return [type(value), *(list(part) if isinstance(part, Iterator) else part for part in recipe)]
