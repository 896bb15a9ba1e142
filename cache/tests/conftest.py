import pytest
from cache_support import private_address, running_server, running_tls_server

from feedline_cache.client import LocalSession


@pytest.fixture
def address():
    with private_address() as found:
        yield found


@pytest.fixture
def own_server(address):
    """A server that the test may stop or kill."""
    with running_server(address) as started:
        yield started


@pytest.fixture(scope="module")
def server():
    with private_address() as found, running_server(found, "--workers", 1) as started:
        yield started


@pytest.fixture(scope="module")
def tls_server():
    with private_address() as found, running_tls_server(found, "--workers", 1) as started:
        yield started


@pytest.fixture(params=["server", "local", pytest.param("tls_server", marks=pytest.mark.remote)])
def session(request, server):
    if request.param == "local":
        return LocalSession()
    return request.getfixturevalue(request.param).session()
