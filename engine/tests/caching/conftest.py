import numpy as np
import pytest
from cache_support import private_address, running_server
from PIL import Image

import feedline as ds


@pytest.fixture(scope="module")
def server():
    with private_address() as address, running_server(address) as started:
        yield started


@pytest.fixture
def session_id(server):
    return server.call("create_session")


@pytest.fixture
def cache(session_id):
    return ds.DatasetCache(session_id)


@pytest.fixture
def images(tmp_path):
    """Twelve small PNGs of differing sizes, in three classes."""
    for row in range(12):
        pixels = np.random.default_rng(row).integers(0, 256, (9 + row % 3, 10, 3), np.uint8)
        (folder := tmp_path / "images" / f"class{row // 4}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{row:02}.png")
    return tmp_path / "images"


@pytest.fixture
def texts(tmp_path):
    """The lines "line 0" to "line 299", in four files of which one is empty."""
    paths = [tmp_path / f"{number}.txt" for number in range(4)]
    for path, rows in zip(paths, np.split(np.arange(300), [170, 170, 200]), strict=True):
        path.write_text("".join(f"line {row}\n" for row in rows))
    return paths
