"""Errors, skips and warnings on a cluster, and what is left when a pipeline ends."""

import os
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from engine_support import column_of, rows_before_error, wait_until
from random_pipelines import blocks_of

import feedline as ds
from feedline import vision
from feedline.errors import StoppedError, TransformError, WorkerError
from feedline_conformance.goldens.check import check_golden
from feedline_conformance.samples import SampleData

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("on_ray")]

SOURCES = {
    "table": lambda: ds.range(100),
    "generator": lambda: ds.GeneratorDataset(lambda: iter(range(100)), ["value"]),
    "object": lambda: ds.GeneratorDataset(list(range(100)), ["value"], shuffle=False),
}


def fail_on_sevens(value):
    if value % 30 == 7:
        raise KeyError(int(value))
    return value


@pytest.mark.parametrize("source", SOURCES)
def test_an_error_is_the_local_one_and_follows_the_rows_before_it(source, locally):
    data = SOURCES[source]().skip(8).map(fail_on_sevens).batch(4)
    with locally():
        _, expected = rows_before_error(data)
    rows, error = rows_before_error(data)
    assert rows == [[batch] for batch in np.arange(8, 36).reshape(-1, 4).tolist()]
    assert (type(error), str(error)) == (TransformError, str(expected))
    assert (type(error.__cause__), error.__cause__.args) == (KeyError, (37,))
    assert "in fail_on_sevens" in str(error.__cause__.__cause__)


def test_an_error_on_the_driver_passes_through_a_worker(locally):
    data = ds.range(100).map(fail_on_sevens, num_parallel_workers=1).map(lambda x: -x)
    with locally():
        _, expected = rows_before_error(data)
    with blocks_of(5):
        rows, error = rows_before_error(data)
    assert rows == [[-row] for row in range(7)]
    assert (type(error), str(error)) == (TransformError, str(expected))
    assert type(error.__cause__) is KeyError


@pytest.mark.parametrize("source", SOURCES)
def test_skips_are_counted_and_logged_on_the_driver(source, locally, caplog):
    def read():
        rows = SOURCES[source]().map(fail_on_sevens, on_error="skip").create_tuple_iterator()
        return [int(x) for (x,) in rows], rows.skipped.total, sorted(rows.skipped.reasons)

    values, total, reasons = read()
    assert (values, total) == ([x for x in range(100) if x % 30 != 7], 4)
    assert sorted(caplog.messages) == [f"skipped bad data: {reason}" for reason in reasons]
    with locally():
        assert read() == (values, total, reasons)


def test_an_exit_in_a_function_is_the_drivers():
    rows = iter(ds.range(9).map(lambda x: sys.exit(3) if x == 2 else x))
    assert [int(next(rows)[0]) for _ in range(2)] == [0, 1]
    with pytest.raises(SystemExit, match="3"):
        next(rows)


def test_a_functions_warning_reaches_the_driver():
    def warn(value):
        warnings.warn("an odd picture", RuntimeWarning, stacklevel=1)
        return value

    with pytest.warns(RuntimeWarning, match="an odd picture"):
        assert column_of(ds.range(3).map(warn)) == [0, 1, 2]


def test_a_function_that_cannot_be_pickled_is_refused_with_a_remedy():
    lock = threading.Lock()
    with pytest.raises(WorkerError, match=r"cannot be pickled.*lock.*num_parallel_workers=1"):
        column_of(ds.range(3).map(lambda x: lock.locked()))


def noting(folder):
    def note(value):
        (folder / str(value)).touch()
        return value

    return note


@pytest.mark.parametrize(("budget", "most_tasks"), [(1 << 30, 6), (2 << 20, 2)])
def test_work_ahead_is_bounded_in_tasks_and_in_bytes(budget, most_tasks, tmp_path, monkeypatch):
    from feedline.execution.cluster import dispatch

    monkeypatch.setattr(dispatch, "MOST_BYTES_IN_FLIGHT", budget)
    # The bound follows the cluster's two CPUs.
    ds.config.set_num_parallel_workers(1)
    data = ds.range(1000).map(noting(tmp_path)).map(lambda x: np.zeros(1 << 20, np.uint8))
    with blocks_of(1):
        rows = iter(data)
        for _ in range(10):
            next(rows)
        wait_until(lambda: len(os.listdir(tmp_path)) >= 10 + most_tasks)
        # Had more been sent, they would have run before these.
        column_of(ds.range(20).map(abs))
        assert len(os.listdir(tmp_path)) == 10 + most_tasks
        rows.stop()


def free_cpus():
    import ray

    return ray.available_resources().get("CPU", 0)


@pytest.mark.parametrize("row_seconds", [0.05, 1000])
def test_stopping_cancels_tasks(row_seconds, tmp_path):
    def slow(value):
        (tmp_path / str(os.getpid())).touch()
        time.sleep(row_seconds)
        return value

    rows = iter(ds.range(100_000).map(slow).batch(2000))
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(next, rows)
        try:
            wait_until(lambda: len(os.listdir(tmp_path)) == 2 and not free_cpus(), 60)
        finally:
            rows.stop()
        assert isinstance(waiting.exception(), StoppedError)
    wait_until(lambda: free_cpus() == 2)
    if row_seconds < 1:
        assert all(psutil.pid_exists(int(pid)) for pid in os.listdir(tmp_path))
    assert column_of(ds.range(20).map(abs)) == list(range(20))


def test_a_table_is_stored_once_and_let_go(monkeypatch):
    import ray

    put, sizes = ray.put, []
    monkeypatch.setattr(
        ray, "put", lambda parcel: sizes.append(sum(map(len, parcel))) or put(parcel)
    )
    # More epochs of it than the two stores could hold.
    data = ds.NumpySlicesDataset(np.ones((10_000, 10_000), np.uint8), shuffle=True)
    with blocks_of(2):
        for _ in range(8):
            assert len(column_of(data.map(np.sum).take(12), "column_0")) == 12
    assert sorted(size // 10_000 for size in sizes) == [8] * 8 + [10_000] * 8


def test_rows_equal_the_local_golden_when_a_node_dies(cluster, locally, tmp_path):
    import ray

    sample = SampleData(tmp_path).image_folder(rows=240, size=(96, 96))
    doomed, arrived, golden = cluster.worker_node.node_id, tmp_path / "arrived", tmp_path / "g.npz"
    armed = tmp_path / "armed"

    def gate(image):
        if armed.exists() and ray.get_runtime_context().get_node_id() == doomed:
            arrived.touch()
            threading.Event().wait()
        elif armed.exists():
            # Or the other node could finish the epoch alone.
            wait_until(arrived.exists, 60)
        return image

    ds.config.set_seed(11)
    augment = [vision.Decode(), vision.RandomCrop(80), vision.RandomHorizontalFlip(), gate]
    data = ds.ImageFolderDataset(sample.path, shuffle=True).map(augment).repeat(10).batch(8)
    with locally():
        check_golden(golden, data.create_dict_iterator(num_epochs=1), update=True)
    check_golden(golden, data.create_dict_iterator(num_epochs=1))

    def kill_once_it_has_work():
        wait_until(arrived.exists, 60)
        cluster.kill(cluster.worker_node)

    killer = threading.Thread(target=kill_once_it_has_work)
    with blocks_of(1):
        rows = data.create_dict_iterator(num_epochs=1)
        first = [next(rows) for _ in range(20)]
        armed.touch()
        killer.start()
        rest = list(rows)
    killer.join()
    assert arrived.exists()
    wait_until(lambda: doomed not in [node["NodeID"] for node in ray.nodes() if node["Alive"]], 60)
    cluster.add_worker_node()
    check_golden(golden, first + rest)
