"""The admin command: what succeeds, what fails, and the output that scripts parse."""

import os
import shlex
import socket

import pytest

from ..catalog import Case, scenario, scenarios
from ..fixtures.server import free_port
from .support.admin import Admin
from .support.cached import Caching
from .support.checks import wait_until


def words(admin: Admin, line: str) -> list[str]:
    return [word.format(port=admin.port, folder=admin.folder) for word in shlex.split(line)]


def start(admin: Admin, port: int, *options: str) -> None:
    running = len(admin.servers)
    assert f"port {port}" in admin.succeeds("--start", "-p", port, *options)
    assert len(admin.servers) == running + 1, "--start did not print a live process id"


def lines(group: str, **named: str) -> list[Case]:
    return [
        Case(f"admin.{group}.{name.replace('_', '-')}", line=line) for name, line in named.items()
    ]


@scenarios(
    "--start returns once the server answers; --stop ends its process",
    *lines(
        "start",
        plain="",
        one_worker="--workers 1",
        many_workers="--workers 100",
        spill_folder="-s {folder}",
    ),
    upstream=True,
)
def test_start_and_stop(admin: Admin, line: str) -> None:
    start(admin, admin.port, *words(admin, line))
    admin.succeeds("-g", "-p", admin.port)
    admin.succeeds("--stop", "-p", admin.port)
    wait_until(lambda: not admin.servers[0].running, "the stopped server is gone")


@scenario("admin.start.two-ports", "Servers on two ports are independent", upstream=True)
def test_two_ports(admin: Admin, caching: Caching) -> None:
    port = free_port()
    start(admin, port)
    admin.succeeds("--stop", "-p", port)
    admin.fails("--stop", "-p", port)
    admin.succeeds("-g", "-p", caching.session.port)


@scenario(
    "admin.start.twice",
    "A second --start on a port fails, and leaves the first server and its sessions alone",
    upstream=True,
)
def test_second_start(admin: Admin, caching: Caching) -> None:
    admin.fails("--start", "-p", caching.session.port)
    listed = admin.succeeds("--list_sessions", "-p", caching.session.port)
    assert str(caching.session.id) in listed.split()


@scenario("admin.start.occupied-port", "A port that another program has is refused", upstream=True)
def test_occupied_port(admin: Admin) -> None:
    with socket.create_server(("127.0.0.1", admin.port)):
        admin.fails("--start", "-p", admin.port)


@scenarios(
    "A new session's id is the last word printed; it is listed until it is destroyed",
    Case("admin.sessions.one", count=1, make="--generate_session", destroy="--destroy_session"),
    Case("admin.sessions.several", count=2, make="-g", destroy="-d"),
    upstream=True,
)
def test_sessions(admin: Admin, caching: Caching, count: int, make: str, destroy: str) -> None:
    server = ("-p", caching.session.port)
    ids = {admin.succeeds(make, *server).split()[-1] for _ in range(count)}
    assert len(ids) == count, "two sessions got one id"
    assert all(map(str.isdecimal, ids)), f"{ids} are not session ids"
    assert ids <= set(admin.succeeds("--list_sessions", *server).split())
    admin.succeeds(*server, destroy, *ids)
    listed = set(admin.succeeds("--list_sessions", *server).split())
    assert not ids & listed, "a destroyed session is still listed"
    assert str(caching.session.id) in listed, "another session was destroyed too"


@scenarios(
    "With a server running, a bad session command fails",
    *lines(
        "bad-session",
        generate_with_value="-g 1",
        negative="-d -2",
        text="-d illegal",
        no_value="-d",
        unknown="-d 99999",
    ),
    upstream=True,
)
def test_bad_sessions(admin: Admin, caching: Caching, line: str) -> None:
    admin.fails("-p", caching.session.port, *words(admin, line))


START = "-p {port} --start"


@scenarios(
    "A bad command fails with a reason, and starts no server",
    *lines("no-server", stop="-p {port} --stop", generate="-p {port} -g"),
    *lines(
        "bad-command", two=f"{START} --stop", none="--port {port}", unknown=f"{START} --unknown"
    ),
    *lines(
        "bad-port",
        text_first="-p abc --start",
        no_value_first="-p --start",
        zero="--start -p 0",
        negative="--start -p -1",
        too_high="--start -p 65536",
        text="--start -p illegal",
        no_value="--start -p",
    ),
    *lines(
        "bad-host",
        any_address=f"{START} -h 0.0.0.0",
        text=f"{START} -h illegal",
        no_value=f"{START} -h",
        flag_as_value=f"{START} -h --hostname",
        repeated=f"{START} -h --hostname 127.0.0.1",
    ),
    *lines(
        "bad-workers",
        zero=f"{START} -w 0",
        negative=f"{START} -w -1",
        text=f"{START} -w illegal",
        huge=f"{START} -w 9999999",
        no_value=f"{START} -w",
        one_too_many=f"{START} -w {max(100, os.cpu_count() or 1) + 1}",
    ),
    *lines("bad-spill", missing=f"{START} --spilldir {{folder}}/missing", no_value=f"{START} -s"),
    *lines(
        "bad-level", too_high=f"{START} -l 5", negative=f"{START} -l -1", no_value=f"{START} -l"
    ),
    upstream=True,
)
def test_bad_commands(admin: Admin, line: str) -> None:
    admin.fails(*words(admin, line))


@scenario("admin.bad-spill.unwritable", "A spill folder must be writable", upstream=True)
def test_unwritable_spill_folder(admin: Admin) -> None:
    folder = admin.folder / "read-only"
    folder.mkdir(mode=0o500)
    if os.access(folder, os.W_OK):
        pytest.skip("this user can write to any folder")
    admin.fails(*words(admin, START), "-s", folder)
