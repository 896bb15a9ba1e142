"""The pytest plugin. It loads at every start of pytest, so each fixture imports what it needs."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

import pytest

from .goldens.ledger import Ledger
from .goldens.names import folder_of, stem_of
from .interrupts import scratch_folder

if TYPE_CHECKING:
    from feedline import DeviceQueue

    from .fixtures.golden import Golden
    from .fixtures.leaks import LeakCheck
    from .fixtures.server import CacheServer, CacheSession
    from .samples import SampleData

_LEDGER = pytest.StashKey[Ledger]()
_SERVERS = pytest.StashKey[list["CacheServer"]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("feedline")
    group.addoption(
        "--golden-update",
        action="store_true",
        help="write the goldens of the tests that run, instead of comparing with them",
    )
    group.addoption(
        "--golden-unused",
        choices=("report", "fail", "delete"),
        default="report",
        help="what to do about goldens that no test uses (default: report)",
    )
    group.addoption(
        "--feedline-cache-port",
        type=int,
        metavar="PORT",
        help="let `cache_server` attach to the server that runs on this port, and leave it running",
    )
    group.addoption(
        "--feedline-engine",
        default="feedline",
        metavar="ENGINE",
        help="the engine that the scenarios check: a name or pkg.module:Adapter",
    )
    group.addoption(
        "--feedline-known-failures",
        metavar="FILE",
        help="the scenarios that the engine is known to fail, or `none` (default: its own list)",
    )
    group.addoption(
        "--feedline-deadline",
        type=float,
        default=60.0,
        metavar="SECONDS",
        help="how long a scenario waits for one call to the engine (default: 60)",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "feedline_scenario(scenario): a conformance scenario")
    if config.option.feedline_engine != "feedline" or config.option.feedline_known_failures:
        from .known_failures.hooks import install

        install(config)
    config.stash[_SERVERS] = []
    config.stash[_LEDGER] = Ledger(config)
    config.pluginmanager.register(config.stash[_LEDGER], "feedline-goldens")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and "_feedline_runtime_dir" in getattr(item, "fixturenames", ()):
        for server in item.config.stash[_SERVERS]:
            report.sections.append((f"Cache server on port {server.port}", server.log()[-4000:]))
    return report


@pytest.fixture(scope="session")
def _feedline_runtime_dir(pytestconfig: pytest.Config) -> Iterator[None]:
    """Keeps the run's servers apart from all others. pytest's folders are too deep for sockets."""
    with scratch_folder() as folder, pytest.MonkeyPatch.context() as patch:
        if pytestconfig.getoption("--feedline-cache-port") is None:
            patch.setenv("FEEDLINE_RUNTIME_DIR", folder)
        yield


@pytest.fixture(scope="session")
def _feedline_start_server(
    _feedline_runtime_dir: None,
    pytestconfig: pytest.Config,
    tmp_path_factory: pytest.TempPathFactory,
) -> Callable[..., CacheServer]:
    from .fixtures.server import CacheServer

    def start(
        owner: ExitStack, kind: type[CacheServer] = CacheServer, **options: Any
    ) -> CacheServer:
        server = kind(tmp_path_factory.mktemp("server"), **options)
        owner.callback(server.stop)
        pytestconfig.stash[_SERVERS].append(server)
        owner.callback(pytestconfig.stash[_SERVERS].remove, server)
        return server

    return start


@pytest.fixture
def _feedline_owned() -> Iterator[ExitStack]:
    """What the other fixtures started for one test, so that `no_leaks` can end it first."""
    with ExitStack() as owned:
        yield owned


@pytest.fixture(scope="session")
def cache_server(
    _feedline_start_server: Callable[..., CacheServer], pytestconfig: pytest.Config
) -> Iterator[CacheServer]:
    """A cache server for the whole run (one per xdist worker), on `.port`."""
    with ExitStack() as owner:
        if (port := pytestconfig.getoption("--feedline-cache-port")) is None:
            yield _feedline_start_server(owner)
        else:
            from .fixtures.attached import AttachedServer

            server = AttachedServer(port)
            owner.callback(server.detach)
            pytestconfig.stash[_SERVERS].append(server)
            yield server


@pytest.fixture
def make_cache_server(
    _feedline_start_server: Callable[..., CacheServer], _feedline_owned: ExitStack
) -> Callable[..., CacheServer]:
    """Start servers for this test alone. Options are the long flags (`workers=1`) or `tls=True`."""
    return lambda **options: _feedline_start_server(_feedline_owned, **options)


@pytest.fixture
def cache_session(cache_server: CacheServer) -> Iterator[CacheSession]:
    """An empty session on `cache_server`, with `.id`, `.port` and `.cache(**options)`."""
    session = cache_server.create_session()
    yield session
    with suppress(RuntimeError):  # the test may have destroyed it
        session.destroy()


@pytest.fixture
def sample_data(tmp_path_factory: pytest.TempPathFactory) -> SampleData:
    """Writes small datasets with known, distinct rows: `.image_folder()`, `.cifar10()`, ..."""
    from .samples import SampleData

    return SampleData(tmp_path_factory.mktemp("data"))


@pytest.fixture
def golden(request: pytest.FixtureRequest) -> Golden:
    """`.check(rows)` compares rows with this test's golden; `--golden-update` writes it."""
    from .fixtures.golden import Golden

    update, ledger = request.config.getoption("--golden-update"), request.config.stash[_LEDGER]
    return Golden(folder_of(request.path), stem_of(request.node), update, ledger.note)


@pytest.fixture
def device_queue(_feedline_owned: ExitStack) -> Callable[..., DeviceQueue]:
    """`device_queue(dataset, num_epochs=1, **options)` sends a dataset and returns its queue."""
    from feedline import DeviceQueue

    def send(dataset: Any, num_epochs: int = 1, **options: Any) -> DeviceQueue:
        transfer = dataset.device_que(**options)
        _feedline_owned.callback(transfer.release)
        transfer.send(num_epochs)
        return DeviceQueue.attach(transfer.queue_name)

    return send


@pytest.fixture
def no_leaks(_feedline_owned: ExitStack) -> Iterator[LeakCheck]:
    """Fails the test if it leaves a thread, a child process or an open file behind."""
    from .fixtures.leaks import LeakCheck

    leaks = LeakCheck()
    yield leaks
    _feedline_owned.close()
    leaks.check()
