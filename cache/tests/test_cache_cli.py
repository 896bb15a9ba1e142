import json
import os
import re
import signal
import socket
import subprocess

import grpc
import numpy as np
import psutil
import pytest
from cache_support import DEADLINE, numbered, running_server
from grpc_health.v1 import health_pb2, health_pb2_grpc

from feedline_cache.cli import main
from feedline_cache.client import ServerSession, Table, TableSpec


@pytest.fixture
def run(capsys):
    def call(*flags, status=0):
        assert main(list(map(str, flags))) == status
        out, err = capsys.readouterr()
        if status:
            assert err.startswith("feedline-cache: ")
        return err if status else out

    return call


def test_a_background_server_starts_once_and_stops_once(address, run):
    line = run("--start").splitlines()[1]
    assert f"port {address.port}" in line
    process = psutil.Process(int(re.search(r"process id (\d+)", line)[1]))
    assert process.ppid() != os.getpid()
    assert "already running" in run("--start", status=1)
    assert json.loads(run("--server_info", "--json"))["pid"] == process.pid
    assert "stopped successfully" in run("--stop")
    assert not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    assert not [path for path in address.directory.iterdir() if path.is_socket()]
    assert f"port {address.port} is unreachable" in run("--stop", status=1)


def test_sigterm_stops_a_foreground_server_cleanly(address):
    with running_server(address, stderr=subprocess.PIPE) as server:
        table = Table(server.session(), TableSpec("open", {}, rows=1))
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(DEADLINE) == 0
        log = server.process.stderr.read()
    assert "Created session" in log
    assert "Traceback" not in log
    assert not [path for path in address.directory.iterdir() if path.is_socket()]
    table.close()


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--start --stop",
        "--start --start",
        "--port 50082",
        "--start --not_exist_cmd",
        "--sta",
        "-p abc --start",
        "-p --start",
        "--start -p 50082 -p 50083",
        *(f"--start -p {value}" for value in ("0", "-1", "1024", "65536", "")),
        *(f"--start -h {value}" for value in ("0.0.0.0", "illegal", "", "--hostname 127.0.0.1")),
        *(f"--start -w {value}" for value in ("0", "-1", "illegal", "9999999", "")),
        f"--start -w {max(100, os.cpu_count()) + 1}",
        *(f"--start -s {value}" for value in ("/no/such/folder", ".", "")),
        *(f"--start -l {value}" for value in ("5", "-1", "")),
        *(f"--start -r {value}" for value in ("0", "1.1", "nan")),
        "--start -m 0",
        "--stop --foreground",
        "-g",
        "--list_sessions",
    ],
)
def test_bad_commands_exit_with_1_and_start_nothing(address, run, flags):
    run(*flags.split(), status=1)
    assert not list(address.directory.iterdir())


def test_a_misspelled_command_is_named(address, run):
    assert "--stpo" in run("--stpo", status=1)
    assert "--stop" in run("--json", status=1)


def test_help_goes_to_stderr(capsys):
    with pytest.raises(SystemExit) as stop:
        main(["--help"])
    out, err = capsys.readouterr()
    assert (stop.value.code, out) == (0, "")
    assert "--destroy_session" in err


def test_a_port_that_another_program_holds_is_refused(address, run):
    with socket.create_server(("127.0.0.1", address.port)):
        assert "in use" in run("--start", status=1)


def test_the_environment_gives_defaults_and_flags_win(address, run, monkeypatch):
    monkeypatch.setenv("MS_CACHE_HOST", "illegal")
    monkeypatch.setenv("MS_CACHE_PORT", "nonsense")
    assert "same host" in run("-g", "-p", address.port, status=1)
    assert "MS_CACHE_PORT" in run("-g", "-h", "127.0.0.1", status=1)
    assert str(address.port) in run("-g", "-h", "127.0.0.1", "-p", address.port, status=1)


def test_sessions_are_made_listed_and_destroyed(own_server, run):
    assert run("--list_sessions") == "No active sessions.\n"
    used, unused = (int(run("-g").split()[-1]) for _ in range(2))
    table = Table(ServerSession(own_server.address, used), TableSpec("t", {}, rows=9))
    table.write(np.arange(8), numbered(range(8), width=6))

    _, blank, header, first, second = run("--list_sessions").splitlines()
    assert not blank
    columns = "Session, Cache Id, Mem cached, Disk cached, Avg cache size, Numa hit"
    assert re.split(r"\s\s+", header.strip()) == columns.split(", ")
    session, _, *counts = first.split()
    assert (session, counts) == (str(used), ["8", "n/a", str(6 * 8 + 16), "n/a"])
    assert second.split() == [str(unused), *["n/a"] * 5]

    for flags in (["-g", 1], ["-d", -2], ["-d", "illegal"], ["-d"], ["-d", 99999]):
        run(*flags, status=1)
    lines = run("-d", used, unused).splitlines()
    assert [line.split()[:4] for line in lines] == [
        ["Drop", "session", str(each), "successfully"] for each in (used, unused)
    ]
    assert json.loads(run("--list_sessions", "--json")) == {"sessions": []}


def test_a_named_session_is_listed_and_destroyed_by_name(own_server, run):
    Table(ServerSession(own_server.address, "photos"), TableSpec("t", {}, rows=1)).close()
    assert run("--list_sessions").split()[-1] == "photos"
    run("-d", "photos")
    assert own_server.call("list_sessions") == []


def test_server_info_shows_the_options_and_workers_are_clamped(address, run, tmp_path):
    with running_server(address, "-w", 100, "-s", tmp_path, "-l", 3):
        session = run("-g").split()[-1]
        lines = [line.strip() for line in run("--server_info").splitlines()]
    assert dict(re.split(r"\s\s+", line) for line in lines[1:6]) == {
        "hostname": "127.0.0.1",
        "port": str(address.port),
        "number of workers": str(min(100, 2 * os.cpu_count())),
        "log level": "3",
        "spill dir": str(tmp_path),
    }
    assert lines[-1] == session


def test_the_standard_health_service_answers(own_server):
    with grpc.insecure_channel(own_server.address.grpc_target) as channel:
        reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), DEADLINE)
    assert reply.status == health_pb2.HealthCheckResponse.SERVING
