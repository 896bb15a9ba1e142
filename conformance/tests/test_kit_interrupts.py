"""Ctrl-C ends each subcommand, and leaves nothing. test_kit_command.py has the scenarios' run."""

import os
import signal
import subprocess

import psutil
import pytest
from kit_commands import CONFORM, TESTS

from feedline_conformance.driver.daemon import is_running
from feedline_conformance.interrupts import stop_signals
from feedline_conformance.scenarios.support.checks import wait_until

STUCK = """
import os, pathlib, sqlite3, threading

def arrive():
    pathlib.Path(os.environ["HANGING_FLAG"]).touch()

def swallows(cache):
    while cache:
        try:
            arrive()
            threading.Event().wait()
        except BaseException:
            pass
    return [1, 2]

def native():
    database = sqlite3.connect(":memory:")
    database.create_function("arrive", 0, arrive)
    endless = "WITH RECURSIVE c(x) AS (SELECT arrive() UNION ALL SELECT x FROM c)"
    database.execute(f"{endless} SELECT count(*) FROM c").fetchone()
"""


@pytest.fixture
def interrupt(tmp_path, tmp_path_factory):
    """Sends SIGINT once `ready(descendants)`, and returns those."""
    scratch = tmp_path_factory.mktemp("t")
    environment = {**os.environ, "TMPDIR": str(scratch), "HANGING_FLAG": str(tmp_path / "flag")}

    def run(words, ready, cwd=tmp_path):
        command = [*CONFORM, *map(str, words)]
        with subprocess.Popen(command, cwd=cwd, env=environment, stderr=subprocess.PIPE) as process:
            try:
                descendants = psutil.Process(process.pid).children
                wait_until(lambda: ready(descendants()), "the command is at work", deadline=60)
                started = descendants(recursive=True)
                process.send_signal(signal.SIGINT)
                assert b"Traceback" not in process.communicate(timeout=30)[1]
            finally:
                process.kill()
        assert process.returncode == 130
        wait_until(lambda: not any(map(is_running, started)), "its processes are gone")
        assert os.listdir(scratch) == []
        return started

    return run


@pytest.mark.parametrize(("make", "has_server"), [("swallows", True), ("native", False)])
def test_check_does_not_wait_for_code_that_ignores_it(interrupt, tmp_path, make, has_server):
    (tmp_path / "stuck.py").write_text(STUCK)
    started = interrupt(["check", f"stuck:{make}"], lambda _: (tmp_path / "flag").exists())
    assert bool(started) == has_server


def test_bench_saves_no_baseline(interrupt, tmp_path):
    words = ["bench", "--engine", "faulty_adapters:HangsAsItBuilds", "--save", tmp_path / "b.json"]
    interrupt(words, lambda _: (tmp_path / "flag").exists(), cwd=TESTS)
    assert os.listdir(tmp_path) == ["flag"]


def test_mutants(interrupt):
    interrupt(["mutants", "hangs-when-dry"], ready=bool)


@pytest.mark.parametrize("words", [["report"], ["golden", "show"]])
def test_a_command_that_waits_for_its_file(interrupt, tmp_path, words):
    os.mkfifo(pipe := tmp_path / "pipe")
    writers = []

    def has_a_reader(_):
        try:
            writers.append(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK))
        except OSError:
            return False
        return True

    interrupt([*words, pipe], has_a_reader)
    os.close(*writers)
    assert os.listdir(tmp_path) == ["pipe"]


def test_nohup_is_respected():
    previous = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with stop_signals():
            assert signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    finally:
        signal.signal(signal.SIGHUP, previous)


def test_a_reader_that_has_left_causes_no_traceback():
    closed, theirs = os.pipe()
    os.close(closed)
    command = [*CONFORM, "golden", "show", TESTS / "stored" / "golden-1.npz"]
    done = subprocess.run(command, stdout=theirs, stderr=subprocess.PIPE, timeout=60)
    os.close(theirs)
    assert (done.returncode, done.stderr) == (1, b"")
