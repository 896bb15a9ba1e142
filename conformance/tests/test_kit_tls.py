"""The kit's cache servers over TLS."""

import subprocess
import sys

import psutil
import pytest

import feedline as ds

pytestmark = pytest.mark.remote


def test_a_session_of_a_tls_server_gives_caches_that_use_tcp(make_cache_server):
    server = make_cache_server(tls=True)
    cache = server.create_session().cache()
    data = ds.range(5).map(ds.transforms.not_random(lambda value: value + 1), cache=cache)
    assert [int(value) for (value,) in data] == [1, 2, 3, 4, 5]
    assert "ESTABLISHED" in {each.status for each in psutil.Process(server.pid).net_connections()}


def test_the_cache_scenarios_pass(tmp_path):
    words = ["-m", "feedline_conformance", "--engine", "feedline-tls", "map", "nomap", "faults"]
    done = subprocess.run([sys.executable, *words], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "over TLS" in done.stdout
