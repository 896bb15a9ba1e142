"""The gRPC servers: one on the private socket and, given TLS, one on TCP.

They run on an event loop, so that a client that is only connected, or slow, holds no thread.
"""

import asyncio
import contextlib
import functools
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from feedline_cache import channels, protocol
from feedline_cache.address import Address
from feedline_cache.client import wire
from feedline_cache.errors import CacheError
from feedline_cache.server.remote import RemoteTables
from feedline_cache.server.service import METHODS, Service
from feedline_cache.store.requests import require
from feedline_cache.tls import Listener, Token

_GRACE_SECONDS = 0.3
# Otherwise a second server would share the port, and each would get some of the clients.
_SETTINGS = [*channels.SETTINGS, ("grpc.so_reuseport", 0)]


@contextlib.contextmanager
def serving(
    service: Service, tables: RemoteTables, address: Address, tls: Listener | None, workers: int
) -> Iterator[None]:
    started: Future[None] = Future()
    stopping: Future[None] = Future()

    async def run() -> None:
        threads = ThreadPoolExecutor(workers, "feedline-cache-worker")
        asyncio.get_running_loop().set_default_executor(threads)
        async with contextlib.AsyncExitStack() as stack:
            try:
                managing = {name: _managing(service, name) for name in METHODS}
                if tls:
                    calls = _Calls(tables)
                    await _start(stack, _tls_server(tls), managing | calls.handlers())
                    stack.callback(calls.end_visits)
                private = grpc.aio.server(options=_SETTINGS)
                private.add_insecure_port(address.grpc_target)
                stack.callback(address.grpc_socket.unlink, missing_ok=True)
                await _start(stack, private, managing)
            except Exception as error:
                started.set_exception(error)
            else:
                started.set_result(None)
                await asyncio.wrap_future(stopping)

    thread = threading.Thread(target=asyncio.run, args=(run(),), name="feedline-cache-grpc")
    thread.start()
    try:
        yield started.result()
    finally:
        stopping.set_result(None)
        thread.join()


async def _start(
    stack: contextlib.AsyncExitStack, server: grpc.aio.Server, handlers: dict[str, Any]
) -> None:
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(protocol.SERVICE, handlers)]
    )
    status = health.aio.HealthServicer()
    await status.set(protocol.SERVICE, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    await server.start()
    stack.push_async_callback(server.stop, _GRACE_SECONDS)
    stack.push_async_callback(status.enter_graceful_shutdown)


def _tls_server(tls: Listener) -> grpc.aio.Server:
    endpoint = tls.endpoint
    server = grpc.aio.server(interceptors=[_Gate(endpoint.token)], options=_SETTINGS)
    identity = grpc.ssl_server_credentials([(tls.key.encode(), endpoint.certificate.encode())])
    try:
        server.add_secure_port(endpoint.grpc_target, identity)
    except RuntimeError as error:
        raise CacheError(
            f"Cannot listen on {endpoint.grpc_target}: the port is in use, or the address is not "
            "this host's. Choose another with -p or -h."
        ) from error
    return server


class _Gate(grpc.aio.ServerInterceptor):
    """Stands before every method of a server, and reads no message from a caller with no token."""

    def __init__(self, token: Token) -> None:
        self._token = token

    async def intercept_service(self, continuation: Callable[..., Any], details: Any) -> Any:
        if self._token.is_in(dict(details.invocation_metadata)):
            return await continuation(details)
        return grpc.stream_stream_rpc_method_handler(self._refuse)

    async def _refuse(self, messages: object, context: Any) -> None:
        await context.abort(grpc.StatusCode.UNAUTHENTICATED, "The token is missing or wrong.")


def _managing(service: Service, name: str) -> Any:
    async def handle(message: bytes, context: object) -> bytes:
        return service.answer(name, message)

    return grpc.unary_unary_rpc_method_handler(handle)


def _refusal(error: CacheError) -> bytes:
    return next(wire.messages(protocol.failure(error)))


class _Calls:
    """The methods that remote clients of tables call. Rows are stored on the worker threads."""

    def __init__(self, tables: RemoteTables) -> None:
        self._tables = tables
        self._evictions: set[asyncio.Event] = set()

    def end_visits(self) -> None:
        """Otherwise stopping would wait for them, and then cancel each with a traceback."""
        for evicted in self._evictions:
            evicted.set()

    def handlers(self) -> dict[str, Any]:
        return {
            "visit": grpc.unary_stream_rpc_method_handler(self._visit),
            "ask": grpc.unary_unary_rpc_method_handler(self._ask),
            "read": grpc.unary_stream_rpc_method_handler(self._read),
            "write": grpc.stream_unary_rpc_method_handler(self._write),
        }

    async def _visit(self, message: bytes, context: Any) -> None:
        """It lasts until the client leaves or falls silent, or its session is destroyed."""
        evicted = asyncio.Event()
        hang_up = functools.partial(asyncio.get_running_loop().call_soon_threadsafe, evicted.set)
        try:
            ticket, welcome = self._tables.begin(message, hang_up)
        except CacheError as error:
            await context.write(_refusal(error))
            return
        self._evictions.add(evicted)
        try:
            await context.write(welcome)
            await evicted.wait()
        finally:
            self._evictions.remove(evicted)
            self._tables.end(ticket)

    async def _ask(self, message: bytes, context: object) -> bytes:
        try:
            return next(self._tables.answer(self._tables.receive(message)))
        except CacheError as error:
            return _refusal(error)

    async def _read(self, message: bytes, context: Any) -> None:
        try:
            replies = self._tables.answer(self._tables.receive(message))
        except CacheError as error:
            replies = iter([_refusal(error)])
        for reply in replies:
            await context.write(reply)

    async def _write(self, messages: AsyncIterator[bytes], context: object) -> bytes:
        try:
            parcel = None
            async for message in messages:
                if parcel:
                    parcel.add(message)
                else:
                    parcel = self._tables.receive(message)
            require(parcel, "A write has at least one message.")
            assert parcel
            return next(await asyncio.to_thread(self._tables.answer, parcel))
        except CacheError as error:
            return _refusal(error)
