import os
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest
from kit_commands import TESTS, conform

from feedline_conformance.driver.daemon import Daemon, is_running

EXAMPLES = TESTS.parents[1] / "examples"
SEGMENTS = Path("/proc/sysvipc/shm")
UNTIDY_SERVER = """
import ctypes, os, socket, sys
segment = ctypes.CDLL(None).shmget(0, 4096, 0o600)
listener = socket.socket(socket.AF_UNIX)
listener.bind(os.path.abspath(f"{sys.argv[1]}.socket"))
log = open(f"server.INFO.{os.getpid()}", "w")
os.symlink(log.name, f"{sys.argv[1]}.latest")
print(segment, flush=True)
input()
"""


def segments():
    """Each System V segment's id, with the process that made it."""
    rows = [line.split() for line in SEGMENTS.read_text().splitlines()[1:]]
    return {int(row[1]): int(row[4]) for row in rows}


@contextmanager
def untidy_server(folder, name):
    command = [sys.executable, "-c", UNTIDY_SERVER, name]
    with subprocess.Popen(
        command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as one:
        segment = int(one.stdout.readline())
        daemon = Daemon(one.pid)
        try:
            yield daemon, segment, one.pid
        finally:
            daemon.remove()


@pytest.mark.skipif(not SEGMENTS.exists(), reason="only Linux lists shared memory segments")
def test_what_a_killed_server_left_is_removed_and_nothing_else(tmp_path_factory):
    folder = tmp_path_factory.mktemp("d")
    with ExitStack() as servers:
        ours, our_segment, our_pid = servers.enter_context(untidy_server(folder, "ours"))
        other, other_segment, other_pid = servers.enter_context(untidy_server(folder, "other"))
        (folder / f"server.WARNING.{our_pid}").touch()
        ours.kill()
        other.kill()
        assert {our_segment, other_segment} <= set(segments())
        ours.remove()
        assert {our_segment, other_segment} & set(segments()) == {other_segment}
        assert set(os.listdir(folder)) == {
            "other.socket",
            "other.latest",
            f"server.INFO.{other_pid}",
        }


def test_a_server_that_detaches_is_used_killed_and_ended(tmp_path_factory):
    scratch = str(tmp_path_factory.mktemp("t"))
    scenarios = ["map.server-workers.1", "nomap.server-stopped", "faults.server-killed"]
    done = conform("--engine", "odd_adapters:Detaches", *scenarios, TMPDIR=scratch)
    assert done.returncode == 0, done.stdout
    assert "3 passed" in done.stdout
    ours = [p for p in psutil.process_iter(["environ"]) if scratch in str(p.info["environ"])]
    assert not list(filter(is_running, ours))


def test_an_installed_adapter_is_found_by_its_entry_point(tmp_path):
    (metadata := tmp_path / "plain-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: plain\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[feedline.engines]\nplain = plain_adapters:Plain\n")
    installed = {"cwd": tmp_path, "PYTHONPATH": f"{tmp_path}{os.pathsep}{TESTS}"}
    assert "plain: 2 passed" in conform("--engine=plain", "determinism.batches", **installed).stdout
    assert "mindspore, plain, tfdata" in conform("--engine=plane", **installed).stderr


@pytest.mark.extras
def test_the_shipped_list_applies_unless_it_is_turned_off():
    pytest.importorskip("torch")
    done = conform("--engine", "torch")
    assert done.returncode == 0, done.stdout
    assert int(re.search(r"(\d+) passed, 3 known failure", done.stdout)[1]) >= 30
    done = conform("--engine", "torch", "--known-failures", "none", "faults.core.stop-iteration")
    assert done.returncode == 1
    assert "the engine raised nothing" in done.stdout


@pytest.mark.extras
def test_the_grain_example_judges_grain_in_under_60_lines():
    pytest.importorskip("grain")
    assert len((EXAMPLES / "grain_adapter.py").read_text().splitlines()) < 60
    arguments = [
        "--engine=grain_adapter:GrainAdapter",
        "--known-failures=grain_known_failures.toml",
    ]
    done = conform(*arguments, cwd=EXAMPLES)
    assert done.returncode == 0, done.stdout
    assert int(re.search(r"(\d+) passed, 6 known failure", done.stdout)[1]) >= 27


@pytest.mark.mindspore
def test_mindspore_s_killed_servers_leave_no_shared_memory():
    pytest.importorskip("mindspore")
    before = segments()
    done = conform("--engine", "mindspore", "faults.server-killed", "admin.start.plain")
    assert "1 passed, 1 known failure" in done.stdout
    new = {pid for segment, pid in segments().items() if segment not in before}
    assert all(map(psutil.pid_exists, new))
