"""How rows travel to another host, and what happens when the way is lost."""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import psutil
import pytest
from cache_support import assert_numbered, numbered, script, wait_until
from tcp_proxy import Proxy

from feedline_cache import CacheGoneError, ServerUnreachableError, protocol
from feedline_cache.client import Options, ServerSession, Table, TableSpec

pytestmark = pytest.mark.remote

WIDE = 40_000  # 320,000 bytes a row
SPEC = TableSpec("table", {}, rows=24)
ROWS = np.arange(24)


def through(proxy, session):
    return replace(session, endpoint=replace(session.endpoint, port=proxy.port))


@pytest.fixture
def filled(tls_server):
    session = tls_server.session()
    Table(session, SPEC).write(ROWS, numbered(ROWS, WIDE))
    return session


def test_remote_and_local_clients_share_a_table(tls_server):
    session = tls_server.session()
    remote, local = (
        Table(session, SPEC),
        Table(ServerSession(tls_server.address, session.key), SPEC),
    )
    remote.write(ROWS[::2], numbered(ROWS[::2]))
    local.write(ROWS[1::2], numbered(ROWS[1::2]))
    for table in (remote, local):
        assert list(table.missing(ROWS)) == []
        assert_numbered(table, ROWS[::-1])
    assert remote.stat() == local.stat()
    assert (local.stat().num_mem_cached, local.stat().hits) == (24, 48)


def test_a_row_may_be_larger_than_a_message(tls_server):
    row = np.arange(protocol.MAX_MESSAGE_BYTES // 8 + 1000)
    table = Table(tls_server.session(), SPEC)
    table.write(np.array([5]), {"x": numbered([0], len(row))["x"]._replace(buffer=row)})
    (part,) = table.read(np.array([5]))
    np.testing.assert_array_equal(part.arrays["x"].row(0), row)


@pytest.mark.parametrize(
    ("most", "prefetch", "used"), [(1, 4, 1), (3, 4, 3), (12, 4, 6), (12, 24, 1)]
)
def test_rows_are_asked_for_by_the_prefetch_on_as_many_connections_as_allowed(
    tls_server, filled, most, prefetch, used
):
    with Proxy(tls_server.port) as proxy:
        table = Table(through(proxy, filled), SPEC, Options(most, prefetch))
        assert [len(part.positions) for part in table.read(ROWS)] == [prefetch] * (24 // prefetch)
        assert_numbered(table, ROWS[::-1], WIDE)
        assert proxy.connections == used


def test_short_rows_travel_by_the_thousand(tls_server):
    rows = np.arange(10_000)
    table = Table(tls_server.session(), TableSpec("short", {}, rows=len(rows)))
    table.write(rows, numbered(rows))
    assert len(table.read(rows)) == 1
    assert_numbered(table, np.random.default_rng(0).permutation(rows))


def test_one_worker_serves_many_clients_with_no_thread_for_each(tls_server, filled):
    threads = psutil.Process(tls_server.process.pid).num_threads
    before, tables = threads(), [Table(filled, SPEC) for _ in range(40)]
    assert threads() < before + 20
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda table: assert_numbered(table, [7, 3], WIDE), tables))


def test_a_destroyed_session_is_gone(tls_server, filled):
    table = Table(filled, SPEC)
    tls_server.call("destroy_session", session=filled.key)
    for use in (lambda: table.read(ROWS), table.stat, lambda: Table(filled, SPEC)):
        with pytest.raises(CacheGoneError, match=str(filled.key)):
            use()


@pytest.mark.parametrize("silent", [False, True], ids=["cut", "silent"])
def test_a_dropped_connection_is_an_error_within_ten_seconds_and_frees_its_work(tls_server, silent):
    session, spec = tls_server.session(), TableSpec("stream", {}, files=1)
    with Proxy(tls_server.port) as proxy:
        filler, other = Table(through(proxy, session), spec), Table(session, spec)
        assert filler.become_filler()
        filler.append(24, numbered(ROWS))
        assert not other.become_filler()
        proxy.silent, began = True, time.monotonic()
        if not silent:
            proxy.cut()
        with ThreadPoolExecutor() as pool:
            for use in [
                pool.submit(filler.read, ROWS),
                pool.submit(filler.append, 1, numbered([24], WIDE)),
                pool.submit(Table, through(proxy, session), spec),
            ]:
                with pytest.raises(ServerUnreachableError, match=f"{proxy.port} is unreachable"):
                    use.result()
        filler.resign()
        wait_until(other.become_filler)
        assert time.monotonic() - began < 10
    assert other.stored_rows == 24
    assert_numbered(other, ROWS)


def test_a_pickled_table_joins_the_very_table_of_the_original(tls_server):
    table = Table(tls_server.session(), SPEC)
    table.write(np.array([1]), numbered([1]))
    table.spoil()
    code = """
        import pickle, sys
        import numpy as np
        from cache_support import assert_numbered, numbered

        table = pickle.loads(bytes.fromhex(input()))
        assert_numbered(table, [1])
        table.write(np.array([2]), numbered([2]))
    """
    with script(code) as process:
        process.communicate(pickle.dumps(table).hex())
        assert process.returncode == 0
    assert_numbered(table, [2, 1])


def test_a_child_forked_in_the_middle_of_reads_connects_for_itself(filled):
    code = """
        import os, pickle, threading
        import numpy.testing  # or a child may inherit the lock of its import
        from cache_support import assert_numbered
        from feedline_cache.client import Table

        table, done = Table(*pickle.loads(bytes.fromhex(input()))), threading.Event()

        def read():
            while not done.is_set():
                assert_numbered(table, [5, 6], 40_000)
            print("parent", flush=True)

        (reader := threading.Thread(target=read)).start()
        for row in range(4):
            if not (pid := os.fork()):
                assert_numbered(table, [row], 40_000)
                os._exit(7)
            print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
        done.set()
    """
    with script(code, stderr=-2) as process:
        printed, _ = process.communicate(pickle.dumps((filled, SPEC)).hex(), timeout=60)
    assert printed.split() == ["7", "7", "7", "7", "parent"]


@pytest.mark.parametrize(
    "unsafe", ["grpc.__version__ = '1.76.0'", "os.environ['GRPC_ENABLE_FORK_SUPPORT'] = '0'"]
)
def test_a_fork_that_grpc_would_not_survive_is_refused_and_spares_the_parent(filled, unsafe):
    code = f"""
        import os, pickle, grpc
        from cache_support import assert_numbered
        from feedline_cache import CacheError
        from feedline_cache.client import Table

        table = Table(*pickle.loads(bytes.fromhex(input())))
        {unsafe}
        if not (pid := os.fork()):
            try:
                table.stat()
            except CacheError as error:
                print(error, flush=True)
            os._exit(0)
        os.waitpid(pid, 0)
        assert_numbered(table, [5], {WIDE})
    """
    with script(code) as process:
        printed, _ = process.communicate(pickle.dumps((filled, SPEC)).hex(), timeout=60)
    assert process.returncode == 0
    assert "needs grpcio 1.86" in printed
