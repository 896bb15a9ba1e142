"""Fills that stop, fail or die, and servers that go away."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cache_support import DEADLINE, private_address, running_server, script, wait_until
from engine_support import column_of, engine_threads, rows_of

import feedline as ds
from feedline.transforms import not_random

LINES = [f"line {row}" for row in range(300)]


@pytest.fixture(params=["mappable", "stream"])
def numbers(request, texts):
    """Builds the numbers 0 to 299 through a cache, with `step` run on each below it."""

    def build(cache, step=int):
        source = ds.range(300)
        if request.param == "stream":
            source = ds.TextFileDataset(texts, shuffle=False)
        compute = not_random(lambda value: step(int(str(value).split()[-1])))
        return source.map(compute, output_columns="value", cache=cache, cache_key="numbers")

    return build


class Gate:
    """A step that records its rows, and holds back those from `first` on until it is opened."""

    def __init__(self, first):
        self.first, self.open, self.rows = first, threading.Event(), []

    def __call__(self, row):
        assert row < self.first or self.open.wait(DEADLINE)
        self.rows.append(row)
        return row


def test_a_first_pass_that_stops_early_is_completed_by_the_next(numbers, cache):
    before = engine_threads()
    rows = numbers(cache).create_dict_iterator()
    next(rows)
    rows.stop()
    assert engine_threads() <= before
    stored, gate = cache.get_stat().num_mem_cached, Gate(300)
    assert column_of(numbers(cache, gate)) == list(range(300))
    assert len(gate.rows) == 300 - stored
    assert cache.get_stat().num_mem_cached == 300


def test_rows_before_a_failure_arrive_and_the_next_client_takes_over(numbers, session_id):
    def fail(row):
        if row == 185:
            raise ValueError("oops")
        return row

    seen, failing = [], numbers(ds.DatasetCache(session_id), fail).create_tuple_iterator()
    with pytest.raises(RuntimeError, match="oops"):
        seen.extend(int(value) for (value,) in failing)
    assert seen == list(range(185))
    gate = Gate(300)
    assert column_of(numbers(ds.DatasetCache(session_id), gate)) == list(range(300))
    assert min(gate.rows) == 185


def test_a_failure_among_shuffled_rows_spares_those_before_it(images, cache):
    (images / "class1" / "05.png").write_bytes(b"not an image")
    order, labels = [11, 0, 9, 9, 8, 1, 5, 2], []
    data = ds.ImageFolderDataset(images, sampler=order, decode=True, cache=cache)
    with pytest.raises(RuntimeError, match=r"05\.png"):
        labels.extend(int(label) for _, label in data)
    assert labels == [row // 4 for row in order[:6]]


def test_a_stream_flows_while_it_fills_and_fills_whatever_its_consumer_does(texts, cache):
    gate = Gate(200)
    step = not_random(lambda line: gate(int(line.item().split()[-1])))
    data = ds.TextFileDataset(texts, shuffle=False).map(step, cache=cache, cache_key=1)
    rows = data.create_tuple_iterator()
    assert [int(row) for (row,) in itertools.islice(rows, 200)] == list(range(200))
    assert cache.get_stat().num_mem_cached == 200
    gate.open.set()
    wait_until(lambda: cache.get_stat().num_mem_cached == 300)
    rows.stop()


def test_clients_filling_at_once_compute_each_row_once(numbers, session_id):
    gate = Gate(300)
    with ThreadPoolExecutor(3) as pool:
        runs = [pool.submit(column_of, numbers(ds.DatasetCache(session_id), gate)) for _ in "abc"]
    assert [run.result() for run in runs] == [list(range(300))] * 3
    assert sorted(gate.rows) == list(range(300))


def test_a_waiting_reader_takes_over_from_a_killed_filler(texts, session_id, cache):
    code = """
        import sys, feedline as ds
        step = ds.transforms.not_random(lambda x: sys.stdin.read() if x == "line 200" else x)
        data = ds.TextFileDataset(sys.argv[2:], shuffle=False)
        for line, in data.map(step, cache=ds.DatasetCache(int(sys.argv[1])), cache_key=1):
            print(line, flush=True)
    """
    data = ds.TextFileDataset(texts, shuffle=False)
    rows = iter(data.map(not_random(lambda line: line), cache=cache, cache_key=1))
    with script(code, session_id, *texts) as filler:
        assert [filler.stdout.readline() for _ in range(200)][-1] == "line 199\n"
        seen = [line.item() for (line,) in itertools.islice(rows, 200)]
        assert cache.get_stat().hits == 200
    assert seen + [line.item() for (line,) in rows] == LINES


def test_a_fill_is_not_taken_up_in_the_middle_of_an_edited_file(texts, session_id):
    def lines(step):
        source = ds.TextFileDataset(texts, shuffle=False)
        checked = not_random(lambda line: step(line) if line == "line 185" else line)
        return source.map(checked, cache=ds.DatasetCache(session_id), cache_key=1)

    def fail_after_an_edit(line):
        assert reading.wait(DEADLINE)
        texts[2].write_text("another line\n" * 99)
        raise ValueError("oops")

    reading = threading.Event()
    filler, reader = iter(lines(fail_after_an_edit)), iter(lines(str))
    assert next(filler) == next(reader)
    reading.set()
    with pytest.raises(RuntimeError, match=r"2\.txt was edited while it was being read"):
        list(reader)
    assert column_of(lines(str), "text") == LINES[:170] + ["another line"] * 99 + LINES[200:]


def test_a_destroyed_session_ends_an_endless_pipeline(numbers, server, session_id, cache):
    rows = iter(numbers(cache).repeat())
    list(itertools.islice(rows, 400))
    server.call("destroy_session", session=session_id)
    with pytest.raises(RuntimeError, match=f"session {session_id} is gone"):
        list(itertools.islice(rows, 10**6))


def test_a_killed_server_is_an_error_or_with_fallback_a_warning(numbers, caplog):
    gate = Gate(200)
    with private_address() as address, running_server(address) as server:
        sessions = [server.call("create_session") for _ in range(2)]
        strict = iter(numbers(ds.DatasetCache(sessions[0])).repeat())
        lenient = numbers(ds.DatasetCache(sessions[1], fallback=True), gate)
        rows = iter(lenient.repeat(2))
        list(itertools.islice(strict, 400))
        seen = [next(rows)]
        server.kill()
        gate.open.set()
        with pytest.raises(RuntimeError, match=f"port {address.port} is unreachable"):
            list(itertools.islice(strict, 10**7))
        assert np.ravel([*seen, *rows]).tolist() == list(range(300)) * 2
        assert column_of(lenient) == list(range(300))
    assert caplog.text.count("without the cache") == 1


def test_a_shared_cache_starts_a_server_and_holds_several_pipelines(texts, caplog):
    with private_address():
        for hits in (0, 300):
            caches = [ds.DatasetCache.shared("notes") for _ in range(2)]
            rows_of(ds.TextFileDataset(texts, cache=caches[0]))
            rows_of(ds.range(300).map(not_random(lambda x: x + 1), cache=caches[1]))
            assert [cache.get_stat().hits for cache in caches] == [hits, hits]
    assert not caplog.text
