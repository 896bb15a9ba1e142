"""A digest of Python code and values that is the same in every process until one of them changes.

The user's code is followed through everything that it refers to. An installed library stands for
itself, by name and installation. Whatever can be followed neither way is refused.
"""

import copyreg
import functools
import os
import sys
import types
from collections.abc import Iterator
from typing import Any

import msgpack
import numpy as np
import xxhash

from feedline.caching.errors import NotCacheableError
from feedline.caching.items import tensor_bytes
from feedline.caching.libraries import is_library, is_library_file, library
from feedline.caching.references import closure_of, public_names, references
from feedline.caching.stamps import stamp_files
from feedline.transforms.base import Transform

_TUPLE = msgpack.ExtType(0, b"")
_OBJECT = 1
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


def fingerprint(value: object, owner: str, lenient: bool = False) -> str:
    """Digest `value`. `owner` is what a refusal calls it.

    With `lenient`, an object with no describable state, such as an open file, counts as its type.
    """
    try:
        return _Walk(lenient).digest(value).hex()
    except Exception as error:
        raise NotCacheableError(
            f"{owner} cannot be cached, because it cannot be told when it changes: {error}. "
            "Pass cache_key= to stand in for its code and values, and change that key with them"
        ) from error


class _Walk:
    def __init__(self, lenient: bool) -> None:
        self._lenient = lenient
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
            case types.ModuleType() if is_library(value.__name__):
                return library(value.__name__)
            case types.ModuleType():
                return public_names(vars(value))
            case type() if _is_library_class(value):
                return library(value.__module__, value.__qualname__)
            case type():
                members = {k: v for k, v in vars(value).items() if k not in _IGNORED_MEMBERS}
                return [value.__qualname__, type(value), value.__bases__, members]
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
                facts = type(value), str(value.dtype), list(value.shape), vars(value)
                return [facts, tensor_bytes(value)]
            case Transform() if type(value).__module__.startswith("feedline."):
                # The rest is derived from these, some of it on first use.
                return [type(value), {k: v for k, v in vars(value).items() if k[0] != "_"}]
            case _ if type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):
                return [type(value), value.py_func]
        try:
            return _reduced(value)
        except Exception:
            if not self._lenient:
                raise
            return [type(value)]

    def _digest_member(self, member: object) -> bytes:
        if isinstance(member, str | int):
            return self.digest(member)
        branch = _Walk(self._lenient)
        branch._seen = dict(self._seen)
        return branch.digest(member)


def _function(function: types.FunctionType) -> object:
    code = function.__code__
    if is_library_file(code.co_filename):
        return [library(function.__globals__["__name__"], code.co_qualname), closure_of(function)]
    defaults = function.__defaults__, function.__kwdefaults__
    return [code, defaults, vars(function), list(references(function))]


def _is_library_class(kind: type) -> bool:
    # A class made by a call takes the name of the module that helped to make it.
    if kind.__module__ in ("abc", "types"):
        return kind in vars(sys.modules[kind.__module__]).values()
    return is_library(kind.__module__)


def _array(array: np.ndarray[Any, Any]) -> object:
    facts = [type(array), str(array.dtype), array.shape]
    if not _is_library_class(type(array)):
        facts.append(getattr(array, "__dict__", None))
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
        origin = library(module, recipe) if is_library(module) else recipe
        return [type(value), origin, getattr(value, "__wrapped__", None)]
    return [type(value), *(list(part) if isinstance(part, Iterator) else part for part in recipe)]
