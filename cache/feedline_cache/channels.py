"""gRPC channels to a server, the settings that both ends share, and what their errors mean."""

import grpc

from feedline_cache import protocol
from feedline_cache.address import Address
from feedline_cache.errors import (
    AccessDeniedError,
    CacheError,
    RequestError,
    ServerUnreachableError,
)
from feedline_cache.tls import Endpoint

# A silent peer is given up after 6 s. A client may then try once to connect, and still fail in 10.
_PING_AFTER_MS, _PING_TIMEOUT_MS, _CONNECT_MS = 2000, 4000, 3500

SETTINGS = [
    ("grpc.max_receive_message_length", protocol.MAX_MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", _PING_AFTER_MS),
    ("grpc.keepalive_timeout_ms", _PING_TIMEOUT_MS),
    ("grpc.http2.ping_timeout_ms", _PING_TIMEOUT_MS),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.max_ping_strikes", 0),
]
_CLIENT_SETTINGS = [
    *SETTINGS,
    ("grpc.min_reconnect_backoff_ms", _CONNECT_MS),  # gRPC's name for the time allowed to connect
    ("grpc.use_local_subchannel_pool", 1),  # a connection for each channel
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("SingleThreadedUnaryStream", 1),  # the reader's own thread receives
]


def open_channel(server: Address | Endpoint) -> grpc.Channel:
    if isinstance(server, Address):
        try:
            server.check_directory()
        except FileNotFoundError as error:
            raise ServerUnreachableError.on_port(server.port) from error
        return grpc.insecure_channel(server.grpc_target)
    trusted = grpc.ssl_channel_credentials(server.certificate.encode())
    return grpc.secure_channel(server.grpc_target, trusted, _CLIENT_SETTINGS)


def headers(server: Address | Endpoint) -> tuple[tuple[str, str], ...]:
    return (server.token.header(),) if isinstance(server, Endpoint) else ()


def explained(error: grpc.RpcError, server: Address | Endpoint) -> CacheError:
    details = error.details() or ""
    if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
        return RequestError(f"A message is over the limit: {details}")
    if isinstance(server, Address):
        return ServerUnreachableError.on_port(server.port)
    name = f"The cache server at {server.grpc_target}"
    if error.code() == grpc.StatusCode.UNAUTHENTICATED:
        return AccessDeniedError(f"{name} refused the token.")
    if any(sign in details.lower() for sign in ("certificate", "verification")):
        return AccessDeniedError(
            f"{name} has a certificate that is not trusted. Pass its own or its authority's, "
            f"and a hostname that it names. ({details})"
        )
    return ServerUnreachableError(f"{name} is unreachable. ({details})")
