"""What a server refuses for its size, and what it does when nothing or Ctrl-C happens."""

import signal
import socket
import time

import numpy as np
import psutil
import pytest
from cache_support import DEADLINE, assert_numbered, child, numbered

from feedline_cache import CacheError, RequestError
from feedline_cache.client import Options, Table, TableSpec
from feedline_cache.client.attachment import Attachment
from feedline_cache.client.links import LocalLink
from feedline_cache.store import sessions
from feedline_cache.store.memory import Budget
from feedline_cache.store.visit import Opening


def attach(store, identity="t", session="name"):
    visit = Opening(store, bool).open(**TableSpec(identity, {}, rows=99).request(session, False))
    return Attachment(LocalLink(store, visit), Options())


def test_sessions_are_limited_in_number_and_name():
    store = sessions.Store(Budget())
    with pytest.raises(CacheError, match="at most 1024 characters"):
        store.create_session("x" * 1025)
    made = [store.create_session() for _ in range(4096)]
    with pytest.raises(CacheError, match=r"at most 4096 sessions.*feedline-cache -d"):
        store.create_session()
    store.destroy_session(made[0])
    store.create_session()


def test_caches_are_limited_in_number(monkeypatch):
    monkeypatch.setattr(sessions, "MAX_TABLES", 2)
    store = sessions.Store(Budget())
    for identity, session in ("aa", "bb", "aa"):
        attach(store, identity, session)
    with pytest.raises(CacheError, match="at most 2 caches"):
        attach(store, "c")
    for session in list(store.sessions.values()):
        store.destroy_session(session)


def test_a_row_is_limited_in_size_and_a_block_is_not():
    store = sessions.Store(Budget(), max_lease=1024)
    access, rows = attach(store), np.arange(50)
    access.store(rows, numbered(rows, 100), True)
    assert_numbered(access, rows, 100)
    with pytest.raises(RequestError, match=r"row of 1664 bytes.*--shared_memory_size"):
        access.store(np.array([60]), numbered([60], 200), True)
    store.destroy_session(store.find_session("name"))


def test_an_idle_server_and_client_use_no_cpu(session, server):
    table = Table(session, TableSpec("t", {}, rows=1))
    table.write(np.array([0]), numbered([0]))
    processes = [psutil.Process(), *psutil.Process().children()]

    def spent():
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    before = spent()
    time.sleep(1)
    assert spent() - before < 0.06


@pytest.mark.parametrize("command", ["--stop", "-g", "--list_sessions", "--server_info"])
def test_ctrl_c_ends_a_command_whose_server_does_not_answer(address, command):
    with socket.socket(socket.AF_UNIX) as mute:
        mute.bind(str(address.grpc_socket))
        mute.listen()
        mute.settimeout(DEADLINE)
        with child("-m", "feedline_cache", command) as process, mute.accept()[0]:
            process.send_signal(signal.SIGINT)
            assert process.wait(3) == 130


def test_ctrl_c_ends_a_server_that_has_clients(own_server):
    table = Table(own_server.session(), TableSpec("t", {}, rows=1))
    own_server.process.send_signal(signal.SIGINT)
    assert own_server.process.wait(3) == 0
    with pytest.raises(CacheError, match="unreachable"):
        table.stat()
