"""Calling a method by name with arguments that came from outside."""

import inspect
import typing
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from feedline_cache.errors import RequestError
from feedline_cache.store.index import WORD, Integers

Method = TypeVar("Method", bound=Callable[..., Any])

_PARAMETERS: dict[object, dict[str, Any]] = {}


def request(method: Method) -> Method:
    """Let clients call a method. Its annotations are what their arguments are checked against."""
    parameters = list(inspect.signature(method).parameters.values())[1:]
    _PARAMETERS[method] = {parameter.name: parameter.annotation for parameter in parameters}
    return method


def dispatch(target: object, name: object, arguments: object) -> Any:
    method = vars(type(target)).get(name) if isinstance(name, str) else None
    if method is None or method not in _PARAMETERS:
        raise RequestError(f"There is no request named {name!r:.80}.")
    return method(target, **check_arguments(f"Request {name}", arguments, _PARAMETERS[method]))


def check_arguments(owner: str, arguments: object, kinds: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(arguments, dict) or arguments.keys() != kinds.keys():
        raise RequestError(f"{owner} takes a map of {list(kinds)}.")
    for key, kind in kinds.items():
        if not _is_a(arguments[key], kind):
            raise RequestError(f"{owner} takes {key} as {kind}.")
    return arguments


def unpack_rows(packed: bytes, count: int) -> Integers:
    require(len(packed) % WORD == 0, "Row numbers are packed as int64.")
    rows = np.frombuffer(packed, np.int64)
    require(((rows >= 0) & (rows < count)).all(), f"Row numbers must be below {count}.")
    return rows


def _is_a(value: object, kind: Any) -> bool:
    if typing.get_origin(kind) is list:
        return isinstance(value, list) and all(_is_a(v, *typing.get_args(kind)) for v in value)
    if typing.get_origin(kind) is dict:
        keys, values = typing.get_args(kind)
        return isinstance(value, dict) and all(
            isinstance(key, keys) and isinstance(item, values) for key, item in value.items()
        )
    return isinstance(value, kind)


def require(condition: object, message: str) -> None:
    if not condition:
        raise RequestError(message)
