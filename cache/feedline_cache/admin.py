"""Managing a running server, over gRPC."""

import contextlib
import time
from typing import Any

import grpc
import psutil

from feedline_cache import channels, protocol
from feedline_cache.address import Address
from feedline_cache.errors import CacheError, ServerUnreachableError
from feedline_cache.tls import Endpoint


def call(server: Address | Endpoint, method: str, **arguments: object) -> Any:
    """Make one request of the gRPC service, on a channel that does not outlast it."""
    with channels.open_channel(server) as channel:
        stub: grpc.UnaryUnaryMultiCallable[bytes, bytes]
        stub = channel.unary_unary(f"/{protocol.SERVICE}/{method}")
        try:
            reply = stub(
                protocol.encode(arguments), protocol.REPLY_SECONDS, channels.headers(server)
            )
        except grpc.RpcError as error:
            raise channels.explained(error, server) from None
    return protocol.value_of(protocol.decode(reply))


def stop_server(server: Address | Endpoint) -> None:
    """Stop a server, and wait until its process has ended or, if remote, it no longer answers."""
    pid = call(server, "stop")
    deadline = time.monotonic() + protocol.REPLY_SECONDS
    with contextlib.suppress(psutil.NoSuchProcess, ServerUnreachableError):
        while _is_running(server, pid):
            if time.monotonic() > deadline:
                raise CacheError(f"The cache server, process id {pid}, did not stop.")
            time.sleep(0.01)


def _is_running(server: Address | Endpoint, pid: int) -> bool:
    if isinstance(server, Endpoint):
        return bool(call(server, "server_info")["pid"] == pid)
    # Process.wait() would also wait for its parent, who may be waiting for us, to reap it.
    return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
