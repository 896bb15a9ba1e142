"""The requests that manage a server: sessions, statistics and shutdown."""

import dataclasses
import os
from collections.abc import Callable
from typing import Any

from feedline_cache import protocol
from feedline_cache.address import LOCAL_HOST, Address
from feedline_cache.errors import CacheError
from feedline_cache.options import ServerOptions
from feedline_cache.store.requests import dispatch, request
from feedline_cache.store.sessions import Store
from feedline_cache.tls import Listener

METHODS = ("create_session", "destroy_session", "list_sessions", "server_info", "stop")


@dataclasses.dataclass
class Service:
    store: Store
    address: Address
    options: ServerOptions
    tls: Listener | None
    on_change: Callable[[], None]
    on_stop: Callable[[], None]

    def answer(self, name: str, message: bytes) -> bytes:
        try:
            arguments = protocol.decode(message)
            with self.store.lock:
                return protocol.encode({"value": dispatch(self, name, arguments)})
        except CacheError as error:
            return protocol.encode(protocol.failure(error))

    @request
    def create_session(self) -> int:
        return self.store.create_session().id

    @request
    def destroy_session(self, session: int | str) -> None:
        self.store.destroy_session(self.store.find_session(session))
        self.on_change()

    @request
    def list_sessions(self) -> list[dict[str, Any]]:
        return [session.describe() for session in self.store.sessions.values()]

    @request
    def server_info(self) -> dict[str, Any]:
        return {
            "hostname": self.tls.endpoint.host if self.tls else LOCAL_HOST,
            "tls": self.tls is not None,
            "port": self.address.port,
            "pid": os.getpid(),
            "grpc_target": self.address.grpc_target,
            **dataclasses.asdict(self.options),
            "memory_cap_bytes": self.store.budget.cap,
            "memory_used_bytes": self.store.budget.used,
            "sessions": list(self.store.sessions),
        }

    @request
    def stop(self) -> int:
        self.on_stop()
        return os.getpid()
