"""Servers, child processes and waits for the tests of the cache and of the engine's use of it."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest

from feedline_cache import ServerUnreachableError, admin
from feedline_cache.address import Address, locate
from feedline_cache.client import RemoteSession, RowArray, ServerSession

DEADLINE = 30


def wait_until(condition):
    deadline = time.monotonic() + DEADLINE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)
    return result


@contextlib.contextmanager
def private_address():
    """An address with no server, which this process and its children take as the default."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as directory,  # short enough for a socket
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("FEEDLINE_RUNTIME_DIR", directory)
        patch.setenv("MS_CACHE_PORT", str(port))
        patch.setenv("XDG_CACHE_HOME", f"{directory}/user-cache")
        patch.delenv("MS_CACHE_HOST", raising=False)
        address = Address.of()
        try:
            yield address
        finally:
            with contextlib.suppress(ServerUnreachableError):
                admin.stop_server(address)


@contextlib.contextmanager
def child(*arguments, **options):
    """A Python process with pipes to its stdin and stdout, killed at the end."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=environment,
        **options,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def script(code, *arguments, **options):
    return child("-c", textwrap.dedent(code), *arguments, **options)


class Server:
    def __init__(self, address, process):
        self.address = address
        self.port = address.port
        self.process = process

    def call(self, method, **arguments):
        return admin.call(self.address, method, **arguments)

    def session(self):
        return ServerSession(self.address, self.call("create_session"))

    def caches(self, key):
        """The statistics of each cache in the session with this id or name."""
        (found,) = (s for s in self.call("list_sessions") if key in (s["id"], s["name"]))
        return found["caches"]

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextlib.contextmanager
def running_server(address, *flags, **options):
    with child("-m", "feedline_cache", "--foreground", *flags, **options) as process:
        process.stdout.readline()
        assert f"process id {process.pid}" in process.stdout.readline()
        yield Server(address, process)


TOKEN = "a-token-that-must-never-show"


def write_credentials(folder, host="127.0.0.1"):
    """A fresh authority's certificate for `host`, as the flags that start a server with it."""
    import trustme

    authority = trustme.CA()
    issued = authority.issue_cert(host)
    authority.cert_pem.write_to_path(folder / "authority.pem")
    issued.cert_chain_pems[0].write_to_path(folder / "server.pem")
    issued.private_key_pem.write_to_path(folder / "server.key")
    (folder / "token").write_text(f"{TOKEN}\n")
    files = {"--tls_cert": "server.pem", "--tls_key": "server.key", "--token_file": "token"}
    return [word for flag, name in files.items() for word in (flag, str(folder / name))]


class TlsServer(Server):
    def __init__(self, address, process):
        super().__init__(address, process)
        self.certificate = address.directory / "authority.pem"
        self.endpoint = locate("127.0.0.1", self.port, self.certificate, TOKEN)
        self.options = {"port": self.port, "certificate": self.certificate, "token": TOKEN}

    def session(self):
        return RemoteSession(self.endpoint, self.call("create_session"))


@contextlib.contextmanager
def running_tls_server(address, *flags, **options):
    credentials = write_credentials(address.directory)
    with running_server(address, "-p", address.port, *credentials, *flags, **options) as plain:
        yield TlsServer(address, plain.process)


def ragged(rows):
    """Arrays of one dtype and rank as a RowArray."""
    sizes = np.array([row.size for row in rows])
    shapes = np.array([row.shape for row in rows], np.int64)
    return RowArray(np.concatenate(rows, axis=None), sizes.cumsum() - sizes, shapes)


def numbered(rows, width=4):
    """A block in which row i is `width` copies of i."""
    return {"x": RowArray.stacked(np.repeat(np.asarray(rows, np.int64)[:, None], width, axis=1))}


def read_rows(table, rows, name="x"):
    rows = np.asarray(rows)
    found = [None] * len(rows)
    for part in table.read(rows):
        for number, position in enumerate(np.arange(len(rows))[part.positions]):
            found[position] = part.arrays[name].row(number)
    return found


def assert_numbered(table, rows, width=4):
    expected = np.repeat(np.asarray(rows)[:, None], width, axis=1)
    np.testing.assert_array_equal(read_rows(table, rows), expected)
