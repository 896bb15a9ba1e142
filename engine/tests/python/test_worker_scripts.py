"""Whole programs that use worker processes. None has a `__main__` guard."""

import subprocess
import sys
import textwrap

import psutil
import pytest
from engine_support import wait_until

PRELUDE = """
import os, sys, time
import numpy as np
import feedline as ds

def mapped(count, function, workers=2):
    return ds.range(count).map(function, num_parallel_workers=workers, python_multiprocessing=True)
"""


def command(folder, body):
    (folder / "main.py").write_text(PRELUDE + textwrap.dedent(body))
    return [sys.executable, "-W", "error", str(folder / "main.py")]


def output_of(folder, body):
    done = subprocess.run(command(folder, body), capture_output=True, text=True, timeout=100)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_script_runs_once_ends_quietly_and_leaves_no_worker(tmp_path):
    (tmp_path / "beside.py").write_text("def pid(x):\n    import os\n    return os.getpid()\n")
    words = output_of(
        tmp_path,
        """
        import beside
        print("started")
        finished = mapped(9, lambda x: beside.pid(x), workers=1)
        unfinished = iter(mapped(10**9, beside.pid, workers=1))
        print(list(finished)[0][0], next(unfinished)[0])
        """,
    )
    assert words.count("started") == 1
    assert len(words) == 3
    assert not any(psutil.pid_exists(int(pid)) for pid in words[1:])


def test_a_limit_on_shared_memory_only_changes_the_transport(tmp_path):
    body = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        large = ds.range(6).map(lambda x: np.full(300_000, x))
        rows = large.map(lambda x: x + 1, num_parallel_workers=1, python_multiprocessing=True)
        print(*(row[0].sum() for row in rows))
        """
    assert output_of(tmp_path, body) == [str(300_000 * x) for x in range(1, 7)]


def test_a_forked_child_leaves_its_parents_workers_alone(tmp_path):
    body = """
        import warnings
        warnings.filterwarnings("ignore", ".*multi-threaded.*")
        dataset = mapped(1, lambda x: os.getpid(), workers=1)
        print(list(dataset)[0][0], flush=True)
        if child := os.fork():
            os.waitpid(child, 0)
        print(list(dataset)[0][0])
        """
    before, in_child, after = output_of(tmp_path, body)
    assert before == after != in_child


@pytest.mark.parametrize(
    "call",
    [
        "time.sleep(600)",
        pytest.param(
            "sum(range(10**12))",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="needs F_SETSIG"),
            id="holding the GIL",
        ),
    ],
)
def test_workers_end_in_mid_call_when_the_parent_is_killed(tmp_path, call):
    body = f"""
        list(mapped(1, lambda x: print(os.getpid(), flush=True) or {call}))
        """
    with subprocess.Popen(command(tmp_path, body), stdout=subprocess.PIPE) as parent:
        try:
            worker = psutil.Process(int(parent.stdout.readline()))
        finally:
            parent.kill()
    try:
        wait_until(lambda: has_ended(worker), seconds=10)
    finally:
        if not has_ended(worker):
            worker.kill()
