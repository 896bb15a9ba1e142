"""Managing a running server, over gRPC."""

import contextlib
import time
from typing import Any

import grpc
import psutil

from feedline_cache import protocol
from feedline_cache.address import Address
from feedline_cache.errors import CacheError, ServerUnreachableError


def call(address: Address, method: str, **arguments: object) -> Any:
    """Make one request of the gRPC service, on a channel that does not outlast it."""
    try:
        address.check_directory()
        with grpc.insecure_channel(address.grpc_target) as channel:
            stub: grpc.UnaryUnaryMultiCallable[bytes, bytes]
            stub = channel.unary_unary(f"/{protocol.SERVICE}/{method}")
            reply = stub(protocol.encode(arguments), timeout=protocol.REPLY_SECONDS)
    except (FileNotFoundError, grpc.RpcError) as error:
        raise ServerUnreachableError.on_port(address.port) from error
    return protocol.value_of(protocol.decode(reply))


def stop_server(address: Address) -> None:
    """Stop a server and wait until its process has ended."""
    pid = call(address, "stop")
    deadline = time.monotonic() + protocol.REPLY_SECONDS
    with contextlib.suppress(psutil.NoSuchProcess):
        server = psutil.Process(pid)
        # Process.wait() would also wait for its parent, who may be waiting for us, to reap it.
        while server.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                raise CacheError(f"The cache server, process id {pid}, did not stop.")
            time.sleep(0.01)
