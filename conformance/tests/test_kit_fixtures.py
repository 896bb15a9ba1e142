import json
import os
import shutil
import signal
import subprocess
import sys
import threading

import numpy as np
import psutil
import pytest
from kit_commands import run_pytest

import feedline as ds
from feedline_conformance.driver.daemon import is_running
from feedline_conformance.fixtures.leaks import LeakCheck
from feedline_conformance.scenarios.support.checks import wait_until


def test_the_plugin_imports_nothing_heavy(tmp_path):
    (tmp_path / "test_light.py").write_text(
        "import sys\n"
        "def test_light(pytestconfig):\n"
        "    assert pytestconfig.pluginmanager.has_plugin('feedline')\n"
        "    heavy = {'feedline', 'feedline_cache', 'numpy', 'PIL', 'grpc', 'psutil', 'rich'}\n"
        "    assert not heavy & set(sys.modules)\n"
    )
    done = run_pytest(tmp_path)
    assert done.returncode == 0, done.stdout


def test_a_session_caches_sample_data(cache_session, sample_data, no_leaks):
    images, cache = sample_data.image_folder(rows=5), cache_session.cache()
    dataset = ds.ImageFolderDataset(images.path, shuffle=False, decode=True, cache=cache)
    np.testing.assert_equal(list(dataset.create_dict_iterator(num_epochs=1)), images.decoded)
    assert cache.get_stat().num_mem_cached == 5


def test_a_server_takes_options_and_is_no_leak(make_cache_server, no_leaks):
    server = make_cache_server(workers=1)
    lines = [line.split() for line in server.admin("--server_info").splitlines()]
    assert ["number", "of", "workers", "1"] in lines


def test_a_server_that_cannot_start_says_why(make_cache_server, no_leaks):
    with pytest.raises(RuntimeError, match=r"(?s)did not start.*workers"):
        make_cache_server(workers=0)


def test_a_failure_shows_the_log_and_still_ends_the_server(tmp_path):
    (tmp_path / "test_failing.py").write_text(
        "def test_failing(cache_server):\n"
        "    with open('pid', 'w') as file: file.write(str(cache_server.pid))\n"
        "    assert False\n"
    )
    assert "Cache server on port" in run_pytest(tmp_path).stdout
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


def test_an_endless_device_queue_is_released(device_queue, no_leaks):
    queue = device_queue(ds.range(4).batch(2), num_epochs=-1)
    assert [queue.get()[0].tolist() for _ in range(3)] == [[0, 1], [2, 3], [0, 1]]


def test_leaks_are_named_until_they_end(tmp_path):
    leaks, done = LeakCheck(), threading.Event()
    threading.Thread(target=done.wait, name="straggler").start()
    with (
        subprocess.Popen([sys.executable, "-c", "open(0).read()"], stdin=subprocess.PIPE) as child,
        open(tmp_path / "forgotten", "w"),
        pytest.raises(AssertionError) as caught,
    ):
        leaks.check(deadline=0)
    done.set()
    for name in ("thread 'straggler'", f"process {child.pid}", "forgotten"):
        assert name in str(caught.value)
    leaks.check()


def test_fixtures_attach_to_a_running_server_and_leave_it_as_it_was(make_cache_server, tmp_path):
    server = make_cache_server()
    own = server.create_session()
    (tmp_path / "test_attached.py").write_text(
        "import feedline as ds\n"
        "def test_attached(cache_server, cache_session):\n"
        f"    assert cache_server.pid == {server.pid}\n"
        "    cache_server.create_session()\n"
        "    cache = cache_session.cache()\n"
        "    list(ds.range(3).map(ds.transforms.TypeCast('int32'), cache=cache))\n"
        "    assert cache.get_stat().num_mem_cached == 3\n"
    )
    done = run_pytest(tmp_path, f"--feedline-cache-port={server.port}")
    assert done.returncode == 0, done.stdout
    sessions = json.loads(server.admin("--server_info", "--json"))["sessions"]
    assert len(sessions) == 1
    assert str(own.id) in str(sessions)


WAITING_TEST = """
import os, threading

def test_waits(cache_server, worker_id):
    with open(f"{worker_id}.tmp", "w") as file:
        print(cache_server.pid, os.environ["FEEDLINE_RUNTIME_DIR"], file=file)
    os.rename(file.name, f"{worker_id}.server")
    threading.Event().wait(60)
"""


@pytest.mark.parametrize(
    ("number", "options", "count"),
    [(signal.SIGINT, ["-n", "2", "--dist=each"], 2), (signal.SIGKILL, [], 1)],
    ids=["ctrl-c under xdist", "killed"],
)
def test_servers_are_private_and_end_with_the_run(tmp_path, number, options, count):
    (tmp_path / "test_waits.py").write_text(WAITING_TEST)
    command = [sys.executable, "-m", "pytest", *options]
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True) as run:
        try:
            wait_until(lambda: len(list(tmp_path.glob("*.server"))) == count, "servers run", 60)
            found = dict(path.read_text().split() for path in tmp_path.glob("*.server"))
            servers = [psutil.Process(int(pid)) for pid in found]
        finally:
            os.killpg(run.pid, number)
    wait_until(lambda: not any(map(is_running, servers)), "the servers end", 30)
    assert len(set(found.values())) == count
    for folder in found.values():
        if number == signal.SIGKILL:
            shutil.rmtree(folder)
        assert not os.path.exists(folder)
