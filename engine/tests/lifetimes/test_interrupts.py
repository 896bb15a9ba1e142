"""Ctrl-C and `break`, while a pipeline's calls do not return."""

import os
import select
import signal
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from cache_support import child, private_address, running_server
from engine_support import engine_threads, wait_until

import feedline as ds
from feedline.runtime import ending

JOB = Path(__file__).with_name("interrupted_job.py")


@pytest.fixture(autouse=True)
def interruptible():
    """A shell's background jobs start with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize(
    ("place", "send"),
    [
        ("function", os.killpg),
        ("computing", os.kill),
        ("loop_body", os.kill),
        ("generator", os.kill),
        ("indexable", os.kill),
        ("nested", os.kill),
        ("processes", os.kill),
        ("processes", os.killpg),
        ("cache_fill", os.killpg),
        ("device_queue", os.kill),
        ("getter", os.kill),
        ("compiling", os.kill),
        pytest.param("in_torch", os.kill, marks=pytest.mark.extras),
        pytest.param("silent_server", os.kill, marks=pytest.mark.remote),
        pytest.param("blocking_driver", os.kill, marks=pytest.mark.remote),
    ],
)
def test_ctrl_c_ends_the_program_and_leaves_no_process(place, send):
    with ExitStack() as stack:
        if place == "cache_fill":
            stack.enter_context(running_server(stack.enter_context(private_address())))
        job = stack.enter_context(child(JOB, place, stderr=subprocess.PIPE, start_new_session=True))
        assert job.stdout.readline() == "blocked\n"
        children = psutil.Process(job.pid).children(recursive=True)
        send(job.pid, signal.SIGINT)
        # Python misses a signal that comes just as its main thread blocks. Had it not, a second
        # one would give a second traceback.
        if not select.select([job.stderr], [], [], 5)[0]:
            send(job.pid, signal.SIGINT)
        errors = job.communicate(timeout=25)[1]
    assert (errors.count("Traceback"), errors.split()[-1]) == (1, "KeyboardInterrupt"), errors
    assert not [each for each in children if each.is_running()]


@pytest.fixture
def slow(monkeypatch):
    """A dataset whose second row waits for `go`, and for which a close would wait as long."""
    monkeypatch.setattr(ending, "JOIN_SECONDS", 600)
    entered, go = threading.Event(), threading.Event()

    def wait(value):
        if value:
            entered.set()
            go.wait(600)
        return value

    yield ds.range(2).map(wait, num_parallel_workers=1), entered, go
    go.set()
    wait_until(lambda: not engine_threads())


def test_break_does_not_wait_for_a_call_but_the_next_loop_does(slow):
    data, entered, go = slow
    for _ in data:
        assert entered.wait(20)
        break
    threading.Timer(0.05, go.set).start()
    iter(data)
    assert go.is_set()


def test_a_kept_traceback_does_not_keep_the_interrupted_loop_running(slow):
    data, entered, go = slow
    main = threading.get_ident()
    threading.Timer(
        0.05, lambda: entered.wait() and signal.pthread_kill(main, signal.SIGINT)
    ).start()
    with pytest.raises(KeyboardInterrupt) as kept:
        list(data.skip(1).repeat())
    go.set()
    wait_until(lambda: not engine_threads())
    assert kept.tb


def test_ctrl_c_is_not_lost_while_an_iterator_is_being_dropped():
    def drop():
        ending.when_dropped(set(), lambda: signal.raise_signal(signal.SIGINT))
        threading.Event().wait(20)

    with pytest.raises(KeyboardInterrupt):
        drop()
