"""Epochs, getters, randomness and lifetimes."""

import gc
import os
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import pytest
from engine_support import column_of, engine_threads

import feedline as ds
from feedline import errors
from feedline.runtime import numa


def values(rows):
    return [row[0].tolist() for row in rows]


def test_one_iterator_serves_its_epochs_and_then_refuses():
    rows = ds.range(4).create_tuple_iterator(num_epochs=2)
    assert values(islice(rows, 1)) == [0]
    assert values(rows) == [1, 2, 3]
    assert values(rows) == [0, 1, 2, 3]
    for _ in range(2):
        with pytest.raises(RuntimeError, match="EOF buffer encountered"):
            next(rows)
    with pytest.raises(RuntimeError, match="num_epochs"):
        ds.range(4).create_dict_iterator(num_epochs=0)


def test_iter_is_an_ordinary_python_iterator():
    rows = iter(ds.range(2))
    assert [values(rows), values(rows), values(rows)] == [[0, 1], [], []]


def test_tuple_rows_are_lists_of_the_chosen_columns():
    data = ds.NumpySlicesDataset({"a": [1], "b": [2], "c": [3]})
    assert data.create_tuple_iterator(["c", "a"]).get_next() == [3, 1]


def test_a_seed_gives_one_series_of_orders():
    ds.config.set_seed(7)
    data = ds.NumpySlicesDataset(np.arange(30))
    rows = data.create_tuple_iterator()
    series = [values(rows) for _ in range(3)]
    assert len(set(map(tuple, series))) == 3
    assert all(sorted(order) == list(range(30)) for order in series)
    data.get_dataset_size(), data.output_shapes()
    assert [values(data) for _ in range(3)] == series
    assert values(data.create_tuple_iterator()) == series[0]
    ds.config.set_seed(8)
    assert values(data.create_tuple_iterator()) != series[0]


def test_without_a_seed_each_iterator_differs():
    data = ds.range(30).shuffle(30)
    assert column_of(data) != column_of(data)
    assert ds.config.get_seed() == 5489


def test_no_draw_recurs_across_rows_steps_repeats_branches_epochs_or_shards():
    ds.config.set_seed(1)
    draws = []
    for shard in range(2):
        data = ds.NumpySlicesDataset({"a": [0] * 10, "b": [0] * 10}, num_shards=2, shard_id=shard)
        for column in "ab":
            data = data.map(lambda x: ds.rng().random(), column)
        data = (data + data).repeat(2)
        draws += [float(value) for _ in range(2) for row in data for value in row]
    assert len(set(draws)) == len(draws) == 2 * 2 * 2 * 2 * 2 * 5


def test_draws_do_not_depend_on_how_steps_are_grouped():
    ds.config.set_seed(1)
    images = ds.NumpySlicesDataset(np.arange(6400).reshape(100, 8, 8), ["value"])
    steps = [ds.vision.RandomCrop(6), lambda x: x + ds.rng().integers(9), ds.vision.RandomCrop(4)]
    apart = images.map(steps[0]).map(cast := ds.transforms.TypeCast("int64")).map(steps[1])
    expected = column_of(apart.map([cast, steps[2]]))
    assert column_of(images.map(steps)) == expected
    assert column_of(images.map(ds.transforms.Compose(steps)).batch(100)) == [expected]


def test_a_hundred_threads_share_one_iterator():
    rows = ds.range(50000).map_and_batch(abs, 100).create_tuple_iterator(num_epochs=1)
    with ThreadPoolExecutor(100) as threads:
        for first in range(0, 50000, 10000):
            batches = sorted(values(threads.map(lambda _: rows.get_next(), range(100))))
            assert np.ravel(batches).tolist() == list(range(first, first + 10000))
        ends = [threads.submit(rows.get_next) for _ in range(100)]
        assert all(isinstance(end.exception(20), StopIteration) for end in ends)


def test_getters():
    source = ds.NumpySlicesDataset({"x": np.zeros((10, 2), np.float32), "s": ["a"] * 10})
    data = source.repeat(2).batch(3).repeat(5)
    assert (len(data), data.get_batch_size(), data.get_repeat_count()) == (35, 3, 5)
    assert (source.get_batch_size(), source.get_repeat_count()) == (1, 1)
    assert source.repeat().get_repeat_count() == -1
    assert data.output_shapes() == [[3, 2], [3]]
    assert data.output_types() == [np.float32, np.dtype("U1")]
    assert (data.num_classes(), data.get_class_indexing()) == (None, {})


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (ds.range(10).batch(4), [None]),
        (ds.range(10).batch(4, True), [4]),
        (ds.range(12).batch(4), [4]),
        (ds.range(100001).batch(4), [None]),
        (ds.range(10).map_and_batch(lambda x: [x], 4), [None, 1]),
        (ds.range(10).map_and_batch(lambda x: [x], 4, drop_remainder=True), [4, 1]),
        (ds.range(10).map(lambda n: np.zeros((2, n))), [2, None]),
    ],
)
def test_estimated_shapes(data, expected):
    assert data.output_shapes(estimate=True) == [expected]


def test_kept_batches_are_the_callers_own():
    stored = np.arange(300, dtype=np.float32)[:, None].repeat(40000, axis=1)
    data = ds.NumpySlicesDataset(stored, shuffle=False).batch(2)
    kept = [batch[1, ::7].reshape(-1, 1) for (batch,) in data]
    for (batch,) in data:
        batch[...] = -1
    assert all((view == 2 * number + 1).all() for number, view in enumerate(kept))
    assert (stored >= 0).all()


def test_the_memory_of_dropped_batches_is_used_again():
    data = ds.NumpySlicesDataset(np.zeros((4, 1 << 20), np.uint8)).repeat(100).batch(4)
    ballast, addresses = [], set()
    for (batch,) in data:
        addresses.add(batch.ctypes.data)
        ballast.append(np.empty(batch.size, np.uint8))
    assert len(addresses) < 2 * ds.config.get_num_parallel_workers() + 12


@pytest.mark.parametrize(
    "finish",
    [
        lambda d: d.batch(8),
        lambda d: d.shuffle(100).batch(8),
        lambda d: d.bucket_batch_by_length("x", [10], [4, 4]),
    ],
)
def test_memory_stays_flat_on_a_stream_ten_times_longer(finish):
    def peak(count):
        data = finish(ds.GeneratorDataset(lambda: (np.ones(12500) for _ in range(count)), ["x"]))
        tracemalloc.start()
        assert sum(len(batch) for (batch,) in data) == count
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    ds.config.set_num_parallel_workers(2)
    # The streams hold 0.3 and 3 GB. Timing decides how full the queues get at the peak.
    assert peak(30000) < peak(3000) + (200 << 20)


def test_a_stopped_iterator_raises_and_leaves_no_thread():
    before = engine_threads()
    rows = ds.range(10**6).filter(lambda x: True).shuffle(9).create_tuple_iterator()
    next(rows)
    rows.stop()
    assert engine_threads() <= before
    with pytest.raises(errors.StoppedError):
        next(rows)


def test_stop_ends_another_threads_wait():
    entered, leave = threading.Event(), threading.Event()

    def stuck():
        entered.set()
        leave.wait(20)
        yield 1

    rows = iter(ds.GeneratorDataset(stuck, ["x"]))
    with ThreadPoolExecutor(2) as threads:
        waiting = threads.submit(next, rows)
        assert entered.wait(20)
        threads.submit(rows.stop)
        assert isinstance(waiting.exception(10), errors.StoppedError)
        leave.set()


def test_hundreds_of_early_breaks_leave_nothing():
    data = ds.NumpySlicesDataset(np.zeros((64, 50000))).filter(lambda x: True).repeat().batch(4)
    before = engine_threads()
    gc.collect()
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(200):
            for _ in data:
                break
        assert engine_threads() <= before
        del data, _
        # A stop that interrupts a stage can leave its traceback in a reference cycle.
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < 8 << 20
    finally:
        tracemalloc.stop()
        gc.enable()


def test_exit_with_live_iterators_is_quiet():
    script = (
        "import feedline as ds\n"
        "data = ds.range(99).map(abs).repeat().batch(3)\n"
        "rows = iter(data); next(rows)\n"
        "transfer = data.to_device(); transfer.send()\n"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")


def test_importing_loads_no_heavy_library():
    script = "import sys, feedline; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60).split()
    assert not {"numba", "cv2", "grpc", "pyarrow", "PIL", "torch"} & set(loaded)


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs CPU affinity")
def test_numa_keeps_workers_on_one_node_and_changes_no_result(tmp_path, monkeypatch):
    cpus = sorted(os.sched_getaffinity(0))
    for node, cpu in enumerate(cpus[:2]):
        (tmp_path / f"node{node}" / f"cpu{cpu}").mkdir(parents=True)
    monkeypatch.setattr(numa, "NODES", tmp_path)
    monkeypatch.delenv("LOCAL_RANK", raising=False)
    seen = set()
    data = ds.range(50).shuffle(9).map(lambda x: seen.update(os.sched_getaffinity(0)) or x)
    ds.config.set_seed(1)
    ds.config.set_numa_enable(True)
    pinned = column_of(data)
    assert seen == {cpus[0]}
    assert sorted(os.sched_getaffinity(0)) == cpus
    ds.config.set_numa_enable(False)
    assert column_of(data) == pinned


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [("seed", 2**32 - 1, 2**32), ("num_parallel_workers", 3, 0), ("prefetch_size", 2, 0)],
)
def test_config(name, good, bad):
    setter, getter = (getattr(ds.config, f"{verb}_{name}") for verb in ("set", "get"))
    setter(good)
    with pytest.raises(ValueError, match="must be at"):
        setter(bad)
    assert getter() == good


def test_an_indexable_source_with_one_worker_stays_on_one_thread():
    class Threads:
        def __len__(self):
            return 3000

        def __getitem__(self, row):
            return threading.get_ident()

    data = ds.GeneratorDataset(Threads(), ["value"]).map(lambda x: x, num_parallel_workers=4)
    assert len(set(column_of(data))) == 1


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_the_defaults_work_on_one_cpu():
    script = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "import feedline as ds\n"
        "data = ds.range(100).filter(lambda x: x % 2).shuffle(9).map(abs).batch(8)\n"
        "print(ds.config.get_num_parallel_workers(), sum(batch.sum() for batch, in data))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], timeout=60).split() == [
        b"1",
        b"2500",
    ]


@pytest.mark.parametrize("call", range(1, 13))
def test_reading_on_after_ctrl_c_loses_and_doubles_nothing(call):
    """Python raises KeyboardInterrupt on entering a function or on returning from a call."""
    rows, seen, calls = iter(ds.range(3000)), [], 0

    def interrupt(frame, event, function):
        nonlocal calls
        caller = frame.f_back if event == "call" else frame
        if event in ("call", "c_return") and caller.f_code.co_name == "_refill":
            calls += 1
            if calls == call:
                raise KeyboardInterrupt

    sys.setprofile(interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            seen.extend(int(value) for (value,) in rows)
    finally:
        sys.setprofile(None)
    assert seen + [int(value) for (value,) in rows] == list(range(3000))
