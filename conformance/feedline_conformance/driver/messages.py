"""What passes between the kit and its child process: pickles, over a private socket pair."""

import pickle
import traceback
from dataclasses import dataclass, field
from io import BufferedIOBase
from typing import Any, Self

from ..protocol.adapter import Adapter, Row, Unsupported


@dataclass(frozen=True)
class EngineInfo:
    name: str
    capabilities: tuple[str, ...]
    cache_command: tuple[str, ...]
    cache_detaches: bool
    cache_tls: bool

    @classmethod
    def of(cls, adapter: type[Adapter]) -> Self:
        command = tuple(map(str, adapter.cache_command))
        server = command, adapter.cache_detaches, adapter.cache_tls
        return cls(adapter.name, tuple(adapter.capabilities), *server)


@dataclass(frozen=True)
class Raised:
    """An exception as text, since the kit's process may be unable to import its class."""

    types: tuple[str, ...]
    message: str
    traceback: str
    unsupported: bool
    rows_before: list[Row] = field(default_factory=list)

    @classmethod
    def of(cls, error: BaseException, rows_before: list[Row]) -> Self:
        return cls(
            tuple(kind.__name__ for kind in type(error).__mro__),
            str(error),
            "".join(traceback.format_exception(error)),
            isinstance(error, Unsupported),
            rows_before,
        )


def send(stream: BufferedIOBase, message: Any) -> None:
    stream.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    stream.flush()
