import gc
import os
import pickle
import random
import signal
import sys
import threading
import time
import traceback

import numpy as np
import psutil
import pytest
from engine_support import assert_same_rows, column_of, engine_threads, rows_of, wait_until
from PIL import Image

import feedline as ds
from feedline.errors import TransformError, WorkerError


def in_processes(dataset, function, *columns, workers=1, **options):
    return dataset.map(
        function, *columns, num_parallel_workers=workers, python_multiprocessing=True, **options
    )


def until_failure(dataset, kind, text):
    seen = []
    with pytest.raises(kind, match=text) as raised:
        seen.extend(row[0].tolist() for row in iter(dataset))
    return seen, raised.value


def pids_of(dataset):
    return {row[0].item() for row in iter(dataset)}


def reaped(pids):
    return not any(map(psutil.pid_exists, pids))


def test_processes_give_what_threads_give():
    ds.config.set_seed(5)
    images = np.random.default_rng(0).integers(0, 255, (40, 120, 120, 3), np.uint8)
    data = {
        "image": images,
        "word": ["é" * i for i in range(40)],
        "n": [[1] * i for i in range(40)],
    }

    def change(image, word, n):
        image[0] = ds.rng().integers(255)
        sparse = ds.SparseTensor([[1]], [len(n)], [3])
        return Image.fromarray(image), f"{word}!", n * 2, sparse, np.float32(len(n))

    def rows(workers, processes):
        dataset = ds.NumpySlicesDataset(data).map(ds.vision.HWC2CHW()).map(lambda x: x.T)
        outputs = [*data, "sparse", "length"]
        dataset = dataset.map(change, list(data), outputs, workers, processes)
        return rows_of(dataset.map(lambda each: each.to_dense(), "sparse"))

    assert_same_rows(rows(2, True), rows(1, False))


def test_a_window_travels_without_the_buffer_behind_it():
    from feedline.blocks.block import Block
    from feedline.blocks.strided import Strided
    from feedline.execution.processes.cargo import pack_rows

    window = Strided(np.zeros(1 << 22, np.uint8), np.array([5, 90]), np.array([[3], [4]]))
    assert sum(map(len, pack_rows(Block([window]))[0])) < 2000


def test_global_generators_differ_by_row_step_and_epoch_but_not_by_worker_count():
    def draw(x):
        return np.append(x, [random.random(), np.random.random()])

    def epochs(workers):
        dataset = in_processes(ds.range(50), [draw, draw], workers=workers)
        return [[row[0][1:].tolist() for row in dataset] for _ in range(2)]

    ds.config.set_seed(7)
    drawn = epochs(2)
    assert len(np.unique(drawn)) == 2 * 50 * 4
    assert epochs(1) == drawn


def test_an_indexable_source_runs_in_processes_and_draws_as_on_threads():
    class Source:
        def __len__(self):
            return 80

        def __getitem__(self, index):
            return index + ds.rng().random(), os.getpid(), np.random.random(), hash("text")

    ds.config.set_seed(1)
    names = ["value", "pid", "global", "hash"]
    rows = rows_of(ds.GeneratorDataset(Source(), names, num_parallel_workers=2))
    assert [row["value"] for row in rows] == column_of(ds.GeneratorDataset(Source(), names))
    distinct = {name: {row[name].item() for row in rows} for name in names}
    assert (len(distinct["pid"] - {os.getpid()}), len(distinct["global"])) == (2, 80)
    assert len(distinct["hash"]) == 1


def halve(x):
    return x / 2


def test_a_function_of_a_module_that_cannot_be_imported():
    assert column_of(in_processes(ds.range(3), halve)) == [0, 0.5, 1]


def test_the_default_count_is_the_usable_cpus_and_a_named_count_overrides_the_global_one(tmp_path):
    def meet(x):
        (tmp_path / str(os.getpid())).touch()
        deadline = time.monotonic() + 30
        while len(os.listdir(tmp_path)) < 3 and time.monotonic() < deadline:
            time.sleep(0.01)
        return os.getpid()

    by_default = in_processes(ds.range(2000), lambda x: os.getpid(), workers=None)
    assert len(pids_of(by_default.map(lambda x: x, num_parallel_workers=32))) <= (
        ds.config.usable_cpus()
    )
    ds.config.set_num_parallel_workers(1)
    assert len(pids_of(in_processes(ds.range(9), meet, workers=3))) == 3


def test_an_exception_keeps_its_type_text_and_traceback():
    def fragile(x):
        return {}["absent"] if x == 30 else x

    dataset = in_processes(ds.range(50), fragile)
    seen, error = until_failure(dataset, TransformError, "fragile failed on row 30.*KeyError: 'abs")
    assert seen == list(range(30))
    assert isinstance(error.__cause__, KeyError)
    assert 'return {}["absent"]' in "".join(traceback.format_exception(error))


@pytest.mark.parametrize("holds_lock", [False, True])
def test_an_exception_that_does_not_survive_pickling(holds_lock):
    class Odd(Exception):
        def __init__(self, code):
            super().__init__(f"code {code}")
            self.lock = threading.Lock() if holds_lock else None

    def fail(x):
        raise Odd(7)

    until_failure(in_processes(ds.range(2), fail), TransformError, r"\): Odd: code 7$")


def test_bad_rows_are_skipped():
    dataset = in_processes(ds.range(40), lambda x: 1 // int(x % 3) * x, on_error="skip")
    assert column_of(dataset) == [1 // (x % 3) * x for x in range(40) if x % 3]


@pytest.mark.parametrize("on_error", ["raise", "skip"])
class TestFaultsOfTheWorker:
    def test_death(self, on_error):
        def crash(x):
            return os.kill(os.getpid(), signal.SIGKILL) if x == 30 else x

        dataset = in_processes(ds.range(50), crash, on_error=on_error)
        seen, _ = until_failure(dataset, WorkerError, "map of crash: .*killed by signal 9")
        assert seen == list(range(30))

    @pytest.mark.parametrize("processes", [False, True])
    def test_exit(self, on_error, processes):
        def leave(x):
            return sys.exit(3) if x == 30 else x

        dataset = ds.range(50).map(leave, python_multiprocessing=processes, on_error=on_error)
        seen, raised = until_failure(dataset, SystemExit, "3")
        assert (seen, raised.code) == (list(range(30)), 3)

    def test_unpicklable_function(self, on_error):
        lock = threading.Lock()

        def locked(x):
            return lock.locked()

        dataset = in_processes(ds.range(5), locked, on_error=on_error)
        until_failure(dataset, WorkerError, "map of locked: .*cannot be pickled.*lock")

    def test_unpicklable_row(self, on_error):
        def tagged(x):
            image = Image.new("L", (1, 1), int(x))
            image.info["tag"] = threading.Lock() if x == 30 else None
            return image

        dataset = in_processes(ds.range(50), tagged, on_error=on_error)
        seen, _ = until_failure(dataset, WorkerError, "map of tagged: a row cannot be pickled")
        assert seen == [[[x]] for x in range(30)]


def test_a_function_that_a_worker_cannot_load():
    class Broken:
        def __call__(self, x):
            return x

        def __reduce__(self):
            return __import__, ("no_such_module",)

    dataset = in_processes(ds.range(2), Broken())
    until_failure(dataset, WorkerError, "map of Broken: .*cannot load.*no_such_module")


def test_a_death_is_noticed_though_the_workers_child_holds_its_socket(tmp_path):
    def orphan(x):
        if not os.fork():
            deadline = time.monotonic() + 60
            while not (tmp_path / "done").exists() and time.monotonic() < deadline:
                time.sleep(0.01)
            (tmp_path / "gone").touch()
        os._exit(3)

    until_failure(in_processes(ds.range(1), orphan), WorkerError, "exited with status 3")
    assert not (tmp_path / "gone").exists()
    (tmp_path / "done").touch()
    wait_until((tmp_path / "gone").exists)


def test_workers_ignore_ctrl_c():
    dataset = in_processes(ds.range(3), lambda x: os.kill(os.getpid(), signal.SIGINT) or x)
    assert column_of(dataset) == [0, 1, 2]


def test_kept_batches_hold_their_values_and_no_descriptors():
    dataset = in_processes(ds.range(4000), lambda x: np.full(1000, x), workers=2).batch(2)
    rows = iter(dataset)
    kept = [next(rows) for _ in range(100)]
    descriptors = psutil.Process().num_fds()
    kept += [next(rows) for _ in range(1899)]
    assert psutil.Process().num_fds() <= descriptors + 3
    assert all(batch.flags.writeable for (batch,) in kept)
    assert (np.arange(3998) == np.concatenate([batch for (batch,) in kept]).T).all()


def test_breaking_out_of_loops_leaves_nothing():
    dataset = in_processes(ds.range(10**6), lambda x: os.getpid()).batch(4)
    gc.collect()
    threads, descriptors, pids = engine_threads(), psutil.Process().num_fds(), set()
    for _ in range(5):
        for (batch,) in dataset:
            pids.update(batch.tolist())
            break
    assert reaped(pids)
    assert engine_threads() <= threads
    assert psutil.Process().num_fds() <= descriptors


def test_stop_ends_a_call_that_would_never_return(tmp_path):
    def stuck(x):
        if x:
            (tmp_path / "stuck").touch()
            threading.Event().wait()
        return os.getpid()

    rows = iter(in_processes(ds.range(2), stuck))
    (pid,) = next(rows)
    wait_until((tmp_path / "stuck").exists)
    rows.stop()
    assert reaped([int(pid)])


def test_epochs_share_workers_but_not_functions_and_the_dataset_takes_them_along():
    setting = {"epoch": 0}
    dataset = in_processes(ds.range(1), lambda x: [os.getpid(), setting["epoch"]])
    seen = []
    for setting["epoch"] in range(2):
        seen += column_of(dataset)
    rows = dataset.create_tuple_iterator(num_epochs=2)
    for setting["epoch"] in range(2, 4):
        seen += [row[0].tolist() for row in rows]
    pid = seen[0][0]
    assert seen == [[pid, epoch] for epoch in range(4)]
    del dataset, rows
    assert reaped([pid])


def test_a_kept_worker_is_replaced_if_it_died_or_the_surroundings_changed(monkeypatch, tmp_path):
    dataset = in_processes(ds.range(1), lambda x: f"{os.getpid()} {os.getcwd()}")
    worker = psutil.Process(int(column_of(dataset)[0].split()[0]))
    worker.kill()
    wait_until(lambda: worker.status() == psutil.STATUS_ZOMBIE and worker.num_threads() == 1)
    second = int(column_of(dataset)[0].split()[0])
    monkeypatch.chdir(tmp_path)
    assert column_of(dataset)[0].endswith(os.getcwd())
    assert reaped([worker.pid, second])


def test_a_dataset_that_holds_workers_can_be_pickled():
    dataset = in_processes(ds.range(-1, 1), abs)
    assert column_of(dataset) == column_of(pickle.loads(pickle.dumps(dataset))) == [1, 0]


def test_generators_that_a_function_holds_are_not_replayed():
    held = [np.random.default_rng(0), np.random.RandomState(0), random.Random(0)]
    twin, other = np.random.default_rng(0), np.random.default_rng(1)

    def draw(_):
        return np.array([each.random() for each in (*held, other, twin)])

    def two_epochs(workers):
        data = ds.range(40).map(draw, num_parallel_workers=workers, python_multiprocessing=True)
        return np.array([row for _ in range(2) for (row,) in data])

    ds.config.set_seed(1)
    drawn = two_epochs(2)
    assert len(np.unique(drawn[:, :4])) == 2 * 40 * 4
    assert np.array_equal(drawn[:, 0], drawn[:, 4])
    assert np.array_equal(drawn, two_epochs(1))
