"""Who may reach a server, and what it does with requests that make no sense."""

import os
import socket
import stat
import struct

import grpc
import numpy as np
import pytest
from cache_support import DEADLINE, assert_numbered, numbered, running_server, script

from feedline_cache import CacheError, RequestError, admin, protocol
from feedline_cache.address import Address
from feedline_cache.client import ServerSession, Table, TableSpec
from feedline_cache.launch import start_server
from feedline_cache.options import ServerOptions

SPEC = TableSpec("t", {}, rows=4)


def assert_serving(server):
    table = Table(server.session(), SPEC)
    table.write(np.array([3]), numbered([3]))
    assert_numbered(table, [3])


def test_everything_that_a_server_makes_is_private(address, monkeypatch):
    monkeypatch.setenv("FEEDLINE_RUNTIME_DIR", str(address.directory / "new"))
    fresh = Address.of()
    with running_server(fresh, umask=0):
        paths = [fresh.directory, *fresh.directory.iterdir()]
        assert {fresh.grpc_socket, fresh.link_socket} < set(paths)
        assert {path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO) for path in paths} == {0}


@pytest.mark.parametrize("mode", [0o770, 0o1777])
def test_a_runtime_directory_that_others_can_write_is_refused(address, mode):
    address.directory.chmod(mode)
    try:
        for use in (
            lambda: start_server(address, ServerOptions()),
            lambda: admin.call(address, "list_sessions"),
            lambda: Table(ServerSession(address, "name", idle_timeout=1), SPEC),
        ):
            with pytest.raises(CacheError, match="writable by other users"):
                use()
    finally:
        address.directory.chmod(0o700)


def test_a_runtime_directory_of_another_user_is_refused(address, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "geteuid", lambda: address.directory.stat().st_uid + 1)
        with pytest.raises(CacheError, match="owned by another user"):
            Table(ServerSession(address, 1), SPEC)


OTHER_USER = """
    import contextlib, io, os, socket, sys
    from feedline_cache import cli
    from feedline_cache.address import Address

    address, session = Address.of(), sys.argv[1]
    cli.main(["--server_info"])  # loads what it needs, which another user may be unable to read
    os.setgroups([])
    os.setgid(65534)
    os.setuid(65534)
    with contextlib.redirect_stderr(io.StringIO()) as reasons:
        for flags in (["--list_sessions"], ["-d", session], ["-g"], ["--stop"]):
            assert cli.main(flags) == 1
    assert reasons.getvalue().count("owned by another user") == 4
    for path in (address.grpc_socket, address.link_socket):
        with socket.socket(socket.AF_UNIX) as link, contextlib.suppress(PermissionError):
            link.connect(str(path))
            sys.exit(f"connected to {path}")
    print("refused")
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
@pytest.mark.parametrize("mode", [0o700, 0o755])
def test_another_user_can_reach_nothing(own_server, mode):
    own_server.address.directory.chmod(mode)
    session = own_server.call("create_session")
    with script(OTHER_USER, session) as process:
        assert process.stdout.read().endswith("refused\n")
    assert own_server.call("server_info")["sessions"] == [session]


def test_a_runtime_directory_too_long_for_a_socket_is_named(tmp_path):
    with pytest.raises(CacheError, match=r"too long.*FEEDLINE_RUNTIME_DIR"):
        start_server(Address(tmp_path / ("x" * 100), 50000), ServerOptions())


def framed(message):
    body = message if isinstance(message, bytes) else protocol.encode(message)
    return struct.pack("<I", len(body)) + body


@pytest.mark.parametrize(
    "data",
    [
        framed(b"\xc1"),
        framed(b"\x91" * 5000),
        framed(7),
        framed(["__init__", {}]),
        framed(["open", {}]),
        *(
            framed(["open", SPEC.request("name", False) | change])
            for change in (
                {"rows": -1},
                {"rows": 1 << 60},
                {"files": 1 << 40},
                {"size": -1},
                {"version": {"a": []}},
                {"identity": None},
                {"protocol_version": 0},
            )
        ),
        struct.pack("<I", protocol.MAX_MESSAGE_BYTES + 1),
    ],
    ids=lambda data: data[:12].hex() + str(sum(data)),
)
def test_a_malformed_opening_is_refused(server, data):
    with socket.socket(socket.AF_UNIX) as link:
        link.settimeout(DEADLINE)
        link.connect(str(server.address.link_socket))
        link.sendall(data)
        assert protocol.receive(link)[0]["error"] == "RequestError"
    assert_serving(server)


def test_malformed_table_requests_are_refused_and_the_link_goes_on(server):
    link = server.session().connect(SPEC)

    def commit(rows, words=1, lease=None):
        lease = lease or link.call("lease", size=64, spilled=False)["lease"]
        link.call(
            "commit", lease=lease, rows=rows, layout=b"", descriptor_words=words, checked=True
        )

    for request in (
        lambda: link.call("end"),
        lambda: link.call("lease", size=-64, spilled=False),
        lambda: link.call("lease", size=1 << 50, spilled=False),
        lambda: link.call("lease", size=64, spilled=True),
        lambda: link.call("claim", rows=b"abc"),
        lambda: link.call("end_file"),
        lambda: commit(np.array([4]).tobytes()),
        lambda: commit(np.array([-1]).tobytes()),
        lambda: commit(np.array([1, 1]).tobytes()),
        lambda: commit(np.array([0]).tobytes(), words=9),
        lambda: commit(np.array([0]).tobytes(), lease=10**9),
    ):
        with pytest.raises(RequestError):
            request()
    assert link.call("stat")["num_mem_cached"] == 0
    link.close()
    for descriptor in link.descriptors:
        os.close(descriptor)


def test_malformed_and_oversized_grpc_requests_are_refused(server):
    with pytest.raises(RequestError, match="session"):
        server.call("destroy_session", session=[1])
    with grpc.insecure_channel(server.address.grpc_target) as channel:
        stop = channel.unary_unary(f"/{protocol.SERVICE}/stop")
        assert protocol.decode(stop(b"\xc1", timeout=DEADLINE))["error"] == "RequestError"
        with pytest.raises(grpc.RpcError, match="RESOURCE_EXHAUSTED"):
            stop(bytes(protocol.MAX_MESSAGE_BYTES + 1), timeout=DEADLINE)
    assert_serving(server)
