from contextlib import contextmanager

import pytest
from engine_support import engine_threads, wait_until
from ray_support import two_nodes

import feedline as ds


@pytest.fixture(scope="session")
def cluster():
    with two_nodes() as running:
        yield running


@pytest.fixture
def on_ray(cluster):
    before = engine_threads()
    ds.config.set_executor("ray")
    yield
    wait_until(lambda: engine_threads() <= before)


@pytest.fixture
def locally(on_ray):
    @contextmanager
    def local_executor():
        ds.config.set_executor("local")
        yield
        ds.config.set_executor("ray")

    return local_executor
