import os
from pathlib import Path

import pytest

import feedline as ds


@pytest.fixture(autouse=True)
def default_config():
    yield
    ds.config.set_seed(None)
    ds.config.set_num_parallel_workers(None)
    ds.config.set_prefetch_size(16)
    ds.config.set_numa_enable(False)
    ds.config.set_executor("local")


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds `mindspore/` and `photos/`."""
    if not os.environ.get("FEEDLINE_REAL_DATA"):
        pytest.skip("FEEDLINE_REAL_DATA is not set")
    return Path(os.environ["FEEDLINE_REAL_DATA"])
