import os
import signal
import subprocess

import psutil
import pytest
from kit_commands import CONFORM, TESTS, conform

from feedline_conformance.driver.daemon import is_running
from feedline_conformance.scenarios.support.checks import wait_until

HOSTILE = {
    "pytest.ini": "[pytest]\naddopts = --no-such-option\n",
    "conftest.py": "raise SystemExit('conftest.py was imported')",
    "numpy.py": "raise SystemExit('numpy.py was imported')",
    "test_own.py": "def test_own(): assert False",
}


@pytest.fixture
def scratch(tmp_path_factory):
    """A folder for TMPDIR, short enough for sockets."""
    return tmp_path_factory.mktemp("t")


def test_it_runs_from_a_hostile_read_only_folder_and_leaves_no_file(tmp_path, scratch):
    for name, text in HOSTILE.items():
        (tmp_path / name).write_text(text)
    tmp_path.chmod(0o500)
    environment = {"TMPDIR": str(scratch), "PYTEST_ADDOPTS": "-x --bad", "PYTEST_PLUGINS": "none"}
    done = conform("map.basic.on-map", "benchmark.device-queue", cwd=tmp_path, **environment)
    assert (done.returncode, done.stderr) == (0, "")
    assert "2 passed" in done.stdout
    assert "Rows/s" in done.stdout
    assert set(os.listdir(tmp_path)) == set(HOSTILE)
    assert os.listdir(scratch) == []


def test_a_long_temporary_folder_with_odd_characters_behind_a_link(tmp_path):
    (folder := tmp_path / f"données [1] {'x' * 80}").mkdir()
    (link := tmp_path / "é [2]").symlink_to(folder)
    selectors = ["map.basic.on-map", "tfrecord.files.named"]
    done = conform(*selectors, "--report", "mon été", cwd=link, TMPDIR=str(link))
    assert "2 passed in" in done.stdout
    assert os.listdir(folder) == ["mon été"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_process_and_no_file(tmp_path, scratch, number):
    flag = tmp_path / "hanging"
    command = [*CONFORM, "--engine", "faulty_adapters:HangsWithAServer", "map"]
    environment = {**os.environ, "TMPDIR": str(scratch), "HANGING_FLAG": str(flag)}
    with subprocess.Popen(command, cwd=TESTS, env=environment, stderr=subprocess.PIPE) as process:
        try:
            wait_until(flag.exists, "the engine hangs", deadline=60)
            started = psutil.Process(process.pid).children(recursive=True)
            (server,) = [child for child in started if "--foreground" in child.cmdline()]
            sockets = server.environ()["FEEDLINE_RUNTIME_DIR"]
        finally:
            process.send_signal(number)
        assert b"Interrupted" in process.communicate(timeout=30)[1]
    assert process.returncode == 130
    assert not any(map(is_running, started))
    assert os.listdir(scratch) == []
    assert not os.path.exists(sockets)


def test_what_an_engine_lacks_is_unsupported_and_no_failure():
    done = conform("--engine", "plain_adapters:Plain", "-v", "determinism.batches", "*.on-map")
    assert done.returncode == 0
    assert "plain: 2 passed" in done.stdout
    assert "unsupported" in done.stdout.splitlines()[-1]
    assert "FAILED" not in done.stdout


def test_a_queue_that_loses_rows_gets_no_rate():
    done = conform("--engine", "faulty_adapters:HalvesQueuedBatches", "benchmark.device-queue")
    assert "78 whole batches, expected 156" in done.stdout
    assert "Rows/s" not in done.stdout


def test_a_run_that_checks_nothing_does_not_pass():
    done = conform("--engine", "plain_adapters:Plain", "-v", "tfrecord.global-shuffle")
    assert done.returncode == 1
    assert "TFRecord" in done.stdout
    assert "Nothing was checked" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mapp"], "no group or scenario is called 'mapp'"),
        (["-k", "nothing_like_it"], "no scenario matches -k 'nothing_like_it'"),
        (
            ["--engine", "tourch"],
            "'tourch': use one of feedline, feedline-ray, ",
        ),
        (["--engine", "absent:Adapter"], "No module named 'absent'"),
        (["--engine", "plain_adapters:FromTheFuture"], "speaks protocol 2 and the kit 1"),
    ],
)
def test_a_mistake_gets_one_clear_line(arguments, message):
    done = conform(*arguments)
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    assert message in line
