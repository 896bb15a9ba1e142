"""Fixtures of the scenarios. Child processes, the server and one session last the whole run."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial

import pytest

from ..catalog import scenario_of
from ..driver.engine import Engine
from ..driver.messages import EngineInfo
from ..driver.process import UNSUPPORTED, ChildProcess, EngineUnavailable
from ..fixtures.server import CacheServer, CacheSession
from ..samples import SampleData
from .support.admin import Admin
from .support.cached import Caching
from .support.detached import DetachedServer

_PROCESSES = 3


def pytest_itemcollected(item: pytest.Item) -> None:
    if scenario := scenario_of(item):
        item.extra_keyword_matches.update([scenario.id, *scenario.covers])


@pytest.fixture(scope="session")
def _children(
    _feedline_runtime_dir: None,
    pytestconfig: pytest.Config,
    tmp_path_factory: pytest.TempPathFactory,
) -> Iterator[list[ChildProcess]]:
    engine = pytestconfig.getoption("--feedline-engine")
    deadline = pytestconfig.getoption("--feedline-deadline")
    folder = pytestconfig.invocation_params.dir
    with ExitStack() as owner:
        children = []
        for _ in range(_PROCESSES):
            children.append(
                ChildProcess(engine, folder, tmp_path_factory.mktemp("child"), deadline)
            )
            owner.callback(children[-1].kill)
        yield children


@pytest.fixture(scope="session")
def engine_info(_children: list[ChildProcess]) -> EngineInfo:
    try:
        return _children[0].wait_ready()
    except EngineUnavailable as error:
        pytest.exit(str(error))


@pytest.fixture(autouse=True)
def engines(
    _children: list[ChildProcess], engine_info: EngineInfo, request: pytest.FixtureRequest
) -> Iterator[list[Engine]]:
    """The engine in three processes, each started on first use."""
    request.node.user_properties.append(("engine", engine_info.name))
    with ExitStack() as owner:
        for child in _children:
            owner.callback(child.reset)
        yield [Engine(child) for child in _children]


@pytest.fixture
def engine(engines: list[Engine]) -> Engine:
    return engines[0]


@pytest.fixture(scope="session")
def _cache_command(engine_info: EngineInfo) -> tuple[str, ...]:
    if not engine_info.cache_command:
        pytest.skip(f"{UNSUPPORTED}cache")
    return engine_info.cache_command


@pytest.fixture(scope="session")
def _start_server(
    _cache_command: tuple[str, ...],
    _feedline_start_server: Callable[..., CacheServer],
    engine_info: EngineInfo,
) -> Callable[..., CacheServer]:
    """Start one of the engine's servers, which ends with the `ExitStack` given."""
    kind = DetachedServer if engine_info.cache_detaches else CacheServer
    options = {"tls": True} if engine_info.cache_tls else {}
    return partial(_feedline_start_server, kind=kind, command=_cache_command, **options)


@pytest.fixture(scope="session")
def _running_session(
    _start_server: Callable[..., CacheServer],
) -> Iterator[Callable[[], CacheSession]]:
    sessions: list[CacheSession] = []

    def current() -> CacheSession:
        """A server that one scenario brought down is replaced for the next."""
        if not sessions or not sessions[-1].server.running:
            sessions.append(_start_server(owner).create_session())
        return sessions[-1]

    with ExitStack() as owner:
        yield current


@pytest.fixture
def caching(_running_session: Callable[[], CacheSession], sample_data: SampleData) -> Caching:
    """Cached pipelines in the run's session. Each scenario's files are new, so its caches are."""
    return Caching(_running_session(), sample_data)


@pytest.fixture
def own_server(_start_server: Callable[..., CacheServer]) -> Iterator[Callable[..., CacheServer]]:
    """Start one of the engine's servers for this scenario alone."""
    with ExitStack() as owner:
        yield partial(_start_server, owner)


@pytest.fixture
def admin(_cache_command: tuple[str, ...], sample_data: SampleData) -> Iterator[Admin]:
    """The admin command, set to a port that has no server."""
    admin = Admin(_cache_command, sample_data.folder())
    yield admin
    admin.remove_servers()
