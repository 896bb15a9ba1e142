"""The messages between server and clients: msgpack, on gRPC and on links alike.

A request names a method and gives a map of arguments. A reply is `{"value": ...}` or
`{"error": type name, "message": text}`. On a link, each message follows its length.
"""

import os
import socket
import struct
from collections.abc import Sequence
from typing import Any

import msgpack

from feedline_cache import errors

VERSION = 2
# Not tied to VERSION, so that a newer command can still stop an older server.
SERVICE = "feedline.cache.v1.Cache"
MAX_MESSAGE_BYTES = 16 << 20
REPLY_SECONDS = 60.0

_LENGTH = struct.Struct("<I")
_MAX_DESCRIPTORS = 5
_ERRORS = {kind.__name__: kind for kind in errors.CacheError.__subclasses__()}


def encode(message: object) -> bytes:
    data: bytes = msgpack.packb(message, unicode_errors="surrogateescape")
    return data


def decode(data: bytes | bytearray) -> Any:
    try:
        return msgpack.unpackb(data, unicode_errors="surrogateescape")
    except (ValueError, TypeError) as error:
        raise errors.RequestError(f"The message is not valid msgpack: {error!r}") from error


def failure(error: errors.CacheError) -> dict[str, str]:
    return {"error": type(error).__name__, "message": str(error)}


def value_of(reply: dict[str, Any]) -> Any:
    """Return what a reply holds, or raise the error that it reports."""
    if "error" in reply:
        raise _ERRORS.get(reply["error"], errors.CacheError)(reply["message"])
    return reply["value"]


def send(link: socket.socket, message: object, descriptors: Sequence[int] = ()) -> None:
    body = encode(message)
    data = _LENGTH.pack(len(body)) + body
    sent = socket.send_fds(link, [data], descriptors) if descriptors else 0
    if sent < len(data):
        link.sendall(data[sent:])


def receive(link: socket.socket, with_descriptors: bool = False) -> tuple[Any, list[int]]:
    """Read one message and the descriptors sent with it. Raises EOFError if the link closes."""
    start = b""
    descriptors: list[int] = []
    if with_descriptors:
        start, descriptors, _, _ = socket.recv_fds(link, _LENGTH.size, _MAX_DESCRIPTORS)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
    (length,) = _LENGTH.unpack(start + _read(link, _LENGTH.size - len(start)))
    if length > MAX_MESSAGE_BYTES:
        raise errors.RequestError(
            f"A message of {length} bytes is over the limit of {MAX_MESSAGE_BYTES}."
        )
    return decode(_read(link, length)), descriptors


def _read(link: socket.socket, length: int) -> bytearray:
    data = bytearray()
    while len(data) < length:
        piece = link.recv(min(length - len(data), 1 << 16))
        if not piece:
            raise EOFError
        data += piece
    return data
