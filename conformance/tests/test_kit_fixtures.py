import subprocess
import sys
import threading

import numpy as np
import psutil
import pytest
from kit_commands import run_pytest

import feedline as ds
from feedline_conformance.fixtures.leaks import LeakCheck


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
