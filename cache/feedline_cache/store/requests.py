"""Calling a method by name with arguments that came from outside."""

import inspect
import typing
from collections.abc import Callable
from typing import Any, TypeVar

from feedline_cache.errors import RequestError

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
    parameters = _PARAMETERS[method]
    if not isinstance(arguments, dict) or arguments.keys() != parameters.keys():
        raise RequestError(f"Request {name} takes a map of {list(parameters)}.")
    for key, kind in parameters.items():
        if not _is_a(arguments[key], kind):
            raise RequestError(f"Argument {key} of request {name} must be {kind}.")
    return method(target, **arguments)


def _is_a(value: object, kind: Any) -> bool:
    if typing.get_origin(kind) is dict:
        keys, values = typing.get_args(kind)
        return isinstance(value, dict) and all(
            isinstance(key, keys) and isinstance(item, values) for key, item in value.items()
        )
    return isinstance(value, kind)


def require(condition: object, message: str) -> None:
    if not condition:
        raise RequestError(message)
