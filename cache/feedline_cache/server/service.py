"""The gRPC service: sessions, statistics, shutdown and health."""

import dataclasses
import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from feedline_cache import protocol
from feedline_cache.address import LOCAL_HOST, Address
from feedline_cache.errors import CacheError
from feedline_cache.server.options import ServerOptions
from feedline_cache.store.requests import dispatch, request
from feedline_cache.store.sessions import Store

_METHODS = ("create_session", "destroy_session", "list_sessions", "server_info", "stop")
_GRACE_SECONDS = 1.0


class Service:
    def __init__(
        self,
        store: Store,
        address: Address,
        options: ServerOptions,
        on_change: Callable[[], None],
        on_stop: Callable[[], None],
    ) -> None:
        self._store = store
        self._address = address
        self._options = options
        self._on_change = on_change
        self._on_stop = on_stop
        handlers: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
            name: grpc.unary_unary_rpc_method_handler(functools.partial(self._handle, name))
            for name in _METHODS
        }
        self._server = grpc.server(
            ThreadPoolExecutor(options.workers, "feedline-cache-worker"),
            handlers=[grpc.method_handlers_generic_handler(protocol.SERVICE, handlers)],
            options=[("grpc.max_receive_message_length", protocol.MAX_MESSAGE_BYTES)],
        )
        self._health = health.HealthServicer()
        self._health.set(protocol.SERVICE, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        self._server.add_insecure_port(address.grpc_target)
        self._server.start()

    def close(self) -> None:
        self._health.enter_graceful_shutdown()
        self._server.stop(_GRACE_SECONDS).wait()
        self._address.grpc_socket.unlink(missing_ok=True)

    def _handle(self, name: str, message: bytes, context: grpc.ServicerContext) -> bytes:
        try:
            arguments = protocol.decode(message)
            with self._store.lock:
                return protocol.encode({"value": dispatch(self, name, arguments)})
        except CacheError as error:
            return protocol.encode(protocol.failure(error))

    @request
    def create_session(self) -> int:
        return self._store.create_session().id

    @request
    def destroy_session(self, session: int | str) -> None:
        self._store.destroy_session(self._store.find_session(session))
        self._on_change()

    @request
    def list_sessions(self) -> list[dict[str, Any]]:
        return [session.describe() for session in self._store.sessions.values()]

    @request
    def server_info(self) -> dict[str, Any]:
        return {
            "hostname": LOCAL_HOST,
            "port": self._address.port,
            "pid": os.getpid(),
            "grpc_target": self._address.grpc_target,
            **dataclasses.asdict(self._options),
            "memory_cap_bytes": self._store.budget.cap,
            "memory_used_bytes": self._store.budget.used,
            "sessions": list(self._store.sessions),
        }

    @request
    def stop(self) -> int:
        self._on_stop()
        return os.getpid()
