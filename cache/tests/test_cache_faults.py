"""Processes that die, fork or start at once."""

import contextlib
import os
import pickle

import numpy as np
import psutil
import pytest
from cache_support import (
    DEADLINE,
    Server,
    assert_numbered,
    numbered,
    read_rows,
    running_server,
    script,
    wait_until,
)

from feedline_cache import CacheGoneError, ServerUnreachableError, admin
from feedline_cache.client import ServerSession, Table, TableSpec
from feedline_cache.client import table as table_module

PRELUDE = """
        import os, sys, numpy as np
        from cache_support import *
        from feedline_cache.client import *
        session = ServerSession(Address.of(), "faults", idle_timeout=30)
"""
ROWS = TableSpec("rows", {}, rows=8)
STREAM = TableSpec("stream", {}, files=1)


def test_a_killed_filler_leaves_its_work_to_the_next_even_if_its_child_lives(
    own_server, monkeypatch
):
    monkeypatch.setattr(table_module, "PATIENCE_SECONDS", 10 * DEADLINE)
    code = f"""{PRELUDE}
        rows, stream = Table(session, {ROWS}), Table(session, {STREAM})
        todo = rows.missing(np.arange(8))
        rows.write(next(todo)[:3], numbered(range(3)))
        stream.become_filler()
        stream.append(2, numbered(range(2)))
        if not os.fork():
            print("forked", flush=True)
        sys.stdin.read()
    """
    session = ServerSession(own_server.address, "faults")
    with script(code) as filler:
        assert filler.stdout.readline() == "forked\n"
        rows, stream = Table(session, ROWS), Table(session, STREAM)
        assert not stream.become_filler()
        filler.kill()
        assert [each.tolist() for each in rows.missing(np.arange(8))] == [[3, 4, 5, 6, 7]]
        wait_until(stream.become_filler)
    assert (stream.stored_rows, stream.complete) == (2, False)


@pytest.mark.parametrize(("session", "shared"), [("session", 2), ("LocalSession()", 1)])
def test_a_forked_child_shares_a_servers_table_but_not_a_local_one(own_server, session, shared):
    code = f"""{PRELUDE}
        table = Table({session}, {ROWS})
        table.write(np.array([0]), numbered([0]))
        if not os.fork():
            table.write(np.array([1]), numbered([1]))
            assert_numbered(table, [1])
            sys.exit()
        status = os.wait()[1]
        stored = table.stored_rows
        table.write(np.array([1, 2]), numbered([1, 2]))
        assert_numbered(table, [0, 1, 2])
        print(status, stored)
    """
    with script(code) as process:
        assert process.stdout.read() == f"0 {shared}\n"


def test_a_warm_read_needs_no_answer_from_the_server(own_server):
    table = Table(own_server.session(), ROWS)
    table.write(np.arange(8), numbered(range(8)))
    psutil.Process(own_server.process.pid).suspend()
    try:
        assert not list(table.missing(np.arange(8)))
        assert_numbered(table, range(8))
    finally:
        psutil.Process(own_server.process.pid).resume()
    assert table.stat().hits == 8


def test_a_destroyed_session_fails_its_readers_and_frees_its_memory(own_server):
    doomed, other = own_server.session(), own_server.session()
    survivor = Table(other, ROWS)
    process = psutil.Process(own_server.process.pid)
    table = Table(doomed, ROWS)
    table.write(np.arange(8), numbered(range(8)))
    (kept,) = read_rows(table, [5])
    descriptors = process.num_fds()
    own_server.call("destroy_session", session=doomed.key)
    for use in (lambda: table.read(np.array([0])), table.stat, lambda: Table(doomed, ROWS)):
        with pytest.raises(CacheGoneError, match=str(doomed.key)):
            use()
    assert kept.tolist() == [5] * 4
    assert own_server.call("server_info")["memory_used_bytes"] == 0
    wait_until(lambda: process.num_fds() <= descriptors - 5)
    survivor.write(np.array([1]), numbered([1]))
    assert_numbered(survivor, [1])


def test_a_killed_server_fails_its_readers_and_needs_no_cleanup(address, tmp_path):
    with running_server(address, "-s", tmp_path) as server:
        table = Table(server.session(), TableSpec("t", {}, rows=1, size=1, spilling=True))
        table.write(np.array([0]), numbered([0], 1 << 18))
        assert table.stat().num_disk_cached == 1
        server.kill()
    with pytest.raises(ServerUnreachableError, match=f"port {address.port} is unreachable"):
        wait_until(lambda: not table.read(np.array([0])))
    assert not list(tmp_path.iterdir())
    with running_server(address) as server:
        assert Table(server.session(), ROWS).stored_rows == 0


def test_eight_ranks_starting_at_once_get_one_server_and_one_copy(address):
    code = f"""{PRELUDE}
        print(flush=True)
        sys.stdin.readline()
        table = Table(session, {ROWS})
        for todo in table.missing(np.arange(8)):
            table.write(todo, numbered(todo))
        assert_numbered(table, range(8))
    """
    with contextlib.ExitStack() as stack:
        ranks = [stack.enter_context(script(code)) for _ in range(8)]
        for rank in ranks:
            rank.stdout.readline()
        for rank in ranks:
            rank.stdin.close()
        assert [rank.wait(2 * DEADLINE) for rank in ranks] == [0] * 8
    (cache,) = Server(address, None).caches("faults")
    assert (cache["num_mem_cached"], cache["hits"] + cache["misses"]) == (8, 64)


def test_a_started_server_exits_when_idle_unless_something_is_kept(address):
    def names():
        return [session["name"] for session in admin.call(address, "list_sessions")]

    Table(ServerSession(address, "kept", keep=True, idle_timeout=0.3), ROWS).close()
    assert admin.call(address, "server_info")["pid"] != os.getpid()
    in_use = Table(ServerSession(address, "in use"), ROWS)
    Table(ServerSession(address, "left"), ROWS).close()
    wait_until(lambda: names() == ["kept", "in use"])
    in_use.close()
    wait_until(lambda: names() == ["kept"])
    admin.call(address, "destroy_session", session="kept")
    wait_until(lambda: not address.grpc_socket.exists())


def test_a_request_from_a_finalizer_in_the_middle_of_another_does_not_hang(server):
    code = """
        import pickle
        from feedline_cache import ServerUnreachableError, protocol
        from feedline_cache.client import Table, TableSpec

        table = Table(pickle.loads(bytes.fromhex(input())), TableSpec("table", {}, rows=1))

        def interrupted(link, receive=protocol.receive):
            try:
                table.retry()
            except ServerUnreachableError:
                print("refused")
            return receive(link)

        protocol.receive = interrupted
        print(table.stat().hits)
    """
    with script(code) as process:
        printed, _ = process.communicate(pickle.dumps(server.session()).hex(), timeout=60)
    assert printed.split() == ["refused", "0"]
