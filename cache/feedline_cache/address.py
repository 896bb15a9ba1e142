"""Where a server is found. On this host, its port names files in a private directory."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

from feedline_cache.errors import CacheError
from feedline_cache.tls import TOKEN_VARIABLE, Endpoint, Token, read_pem

LOCAL_HOST = "127.0.0.1"
PORTS = range(1025, 65536)
_DEFAULT_PORT = 50052
_SOCKET_PATH_LIMIT = 103  # macOS; Linux allows 107


def default_port() -> int:
    text = os.environ.get("MS_CACHE_PORT")
    if not text:
        return _DEFAULT_PORT
    if not text.isdecimal() or int(text) not in PORTS:
        raise ValueError(f"MS_CACHE_PORT must be a port from 1025 to 65535, not {text!r}.")
    return int(text)


@dataclass(frozen=True)
class Address:
    """One server's files. It pickles, so another process needs no environment to find them."""

    directory: Path
    port: int

    @classmethod
    def of(cls, port: int | None = None) -> "Address":
        # Not TMPDIR or XDG_RUNTIME_DIR: those differ between one user's shells, jobs and services.
        directory = os.environ.get("FEEDLINE_RUNTIME_DIR") or f"/tmp/feedline-{os.geteuid()}"
        return cls(Path(directory).absolute(), default_port() if port is None else port)

    def file(self, suffix: str) -> Path:
        return self.directory / f"{self.port}.{suffix}"

    @property
    def grpc_socket(self) -> Path:
        return self.file("sock")

    @property
    def grpc_target(self) -> str:
        return f"unix:{self.grpc_socket}"

    @property
    def link_socket(self) -> Path:
        return self.file("link")

    def create_directory(self) -> None:
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.check_directory()

    def check_directory(self) -> None:
        """Refuse a directory in which someone else could stand in for the server.

        Raises FileNotFoundError if there is none.
        """
        remedy = "Set FEEDLINE_RUNTIME_DIR to a short path that only you can write to."
        if len(os.fsencode(self.grpc_socket)) > _SOCKET_PATH_LIMIT:
            raise CacheError(
                f"The runtime directory {self.directory} is too long for a socket. {remedy}"
            )
        link, target = self.directory.lstat(), self.directory.stat()
        if {link.st_uid, target.st_uid} != {os.geteuid()}:
            raise CacheError(
                f"The runtime directory {self.directory} is owned by another user. {remedy}"
            )
        if target.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            raise CacheError(
                f"The runtime directory {self.directory} is writable by other users. {remedy}"
            )


def locate(
    host: str | None,
    port: int | None,
    certificate: str | os.PathLike[str] | None,
    token: str | os.PathLike[str] | None,
) -> Address | Endpoint:
    """A server by TLS if there is a certificate, and otherwise one on this host."""
    if host is None:
        host = os.environ.get("MS_CACHE_HOST") or LOCAL_HOST
    if certificate is not None and (found := Token.find(token)):
        port = default_port() if port is None else port
        return Endpoint(host, port, read_pem(certificate, "CERTIFICATE"), found)
    if host != LOCAL_HOST:
        raise CacheError(
            f"hostname {host!r} is not supported: the cache server and its clients must be on the "
            f"same host, {LOCAL_HOST}, unless both are given a TLS certificate and a token."
        )
    if certificate is not None:
        raise CacheError(f"A certificate needs a token too. Give one, or set {TOKEN_VARIABLE}.")
    if token is not None:
        raise CacheError("A token needs a certificate too: it is sent only over TLS.")
    return Address.of(port)
