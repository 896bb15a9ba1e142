import dataclasses
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from engine_support import engine_threads, wait_until

import feedline as ds
from feedline import errors


def attached(data, **options):
    transfer = data.device_que(**options)
    return transfer, ds.DeviceQueue.attach(transfer.queue_name)


def take(queue, count):
    return [queue.get()[0].tolist() for _ in range(count)]


def test_get_passes_epoch_ends_and_raises_once_all_is_consumed():
    transfer, queue = attached(ds.range(4).batch(2))
    transfer.send(2)
    assert take(queue, 4) == [[0, 1], [2, 3]] * 2
    for _ in range(2):
        with pytest.raises(errors.QueueDrainedError):
            queue.get()


@pytest.mark.parametrize(("marked", "expected"), [(True, [[0, 1]] * 2), (False, [[0, 1, 0, 1]])])
def test_iteration_stops_at_each_epoch_end_that_is_sent(marked, expected):
    transfer, queue = attached(ds.range(2), send_epoch_end=marked)
    transfer.send(2)
    assert [[int(value) for (value,) in queue] for _ in expected] == expected
    with pytest.raises(errors.QueueDrainedError):
        list(queue)


def test_a_get_before_send_waits_for_it_or_for_release():
    with ThreadPoolExecutor(2) as threads:
        (sent, first), (released, second) = attached(ds.range(5, 9)), attached(ds.range(9))
        served, refused = threads.submit(first.get), threads.submit(second.get)
        sent.send(1)
        released.release()
        assert served.result(20) == [5]
        assert isinstance(refused.exception(20), errors.StoppedError)
    with pytest.raises(RuntimeError, match="no device queue"):
        ds.DeviceQueue.attach(released.queue_name)


def test_the_queue_is_bounded_and_an_abandoned_producer_ends():
    ds.config.set_prefetch_size(3)
    before, made = engine_threads(), []
    data = ds.range(10**6).map(lambda x: made.append(1) or np.zeros(1 << 19))
    transfer, queue = attached(data)
    transfer.send()
    for _ in range(10):
        wait_until(lambda queue=queue: queue.qsize() == 3)
        queue.get()
    del transfer, queue
    assert engine_threads() <= before
    # Ten were taken and three queued; each task in flight holds at most four more.
    assert len(made) <= 13 + 4 * (ds.config.get_num_parallel_workers() + 4)


def test_stop_send_pauses_until_continue_send():
    gate, passed = threading.Event(), threading.Event()
    transfer, queue = attached(ds.range(5).map(lambda x: (gate.wait(20), passed.set(), x)[2]))
    transfer.stop_send(), transfer.continue_send()
    transfer.send(1)
    transfer.stop_send()
    gate.set()
    with ThreadPoolExecutor(1) as threads:
        taken = threads.submit(take, queue, 5)
        assert passed.wait(20)
        with pytest.raises(TimeoutError):
            taken.result(0.1)
        transfer.continue_send()
        assert taken.result(20) == [0, 1, 2, 3, 4]


def test_sending_again_starts_over():
    transfer, queue = attached(ds.range(100))
    for _ in range(2):
        transfer.send(1)
        assert take(queue, 3) == [0, 1, 2]


def test_a_producers_error_follows_the_batches_before_it():
    transfer, queue = attached(ds.range(9).map(lambda x: 6 // (2 - int(x))))
    transfer.send(1)
    assert take(queue, 2) == [3, 6]
    with pytest.raises(errors.TransformError, match="ZeroDivisionError"):
        queue.get()


def test_endless_epochs_of_nothing_run_dry():
    transfer, queue = attached(ds.range(0))
    transfer.send()
    with pytest.raises(errors.QueueDrainedError):
        queue.get()


def test_what_a_transfer_answers_and_refuses():
    transfer, queue = attached(ds.range(5).batch(3), create_data_info_queue=True, queue_name="q")
    assert (transfer.queue_name, transfer.get_dataset_size()) == ("q", 2)
    transfer.send(1)
    assert transfer.get_data_info() == ([np.int64], [[3]])
    queue.get()
    assert transfer.get_data_info() == ([np.int64], [[2]])
    for refused in (iter, type(transfer).output_shapes, type(transfer).output_types):
        with pytest.raises(RuntimeError, match="only sends"):
            refused(transfer)
    with pytest.raises(ValueError, match="in use"):
        ds.range(1).device_que(queue_name="q")
    transfer.release()


def test_a_timeout_names_its_cause_and_loses_nothing():
    gate = threading.Event()
    transfer, queue = attached(ds.range(2).map(lambda x: (gate.wait(20), x)[1]))
    with pytest.raises(TimeoutError, match=r"send\(\) has not been called"):
        queue.get(timeout=0)
    transfer.send(1)
    with pytest.raises(TimeoutError, match="still working"):
        queue.get(timeout=0.01)
    gate.set()
    assert [queue.get(timeout=20) for _ in range(2)] == [[0], [1]]
    with pytest.raises(errors.QueueDrainedError):
        queue.get(timeout=20)
    with pytest.raises(ValueError, match="timeout"):
        queue.get(timeout=-1)


def test_a_full_queue_is_refilled_once_a_quarter_of_it_is_free():
    transfer, queue = attached(ds.range(100), depth=16)
    transfer.send(1)
    for start in (0, 4):
        wait_until(lambda: queue.qsize() == 16)
        assert take(queue, 4) == list(range(start, start + 4))


def test_statistics_of_a_slow_consumer():
    transfer, queue = attached(ds.range(100), depth=4)
    assert (queue.depth, queue.stats().batches) == (4, 0)
    transfer.send(1)
    for _ in range(5):
        wait_until(lambda: queue.qsize() == 4)
        time.sleep(0.02)
        queue.get()
    transfer.release()
    stats = queue.stats()
    assert (stats.batches, stats.depth, stats.occupancy) == (5, 4, 4)
    assert stats.producer_wait_seconds >= 0.08
    with pytest.raises(dataclasses.FrozenInstanceError):
        stats.batches = 0


def test_statistics_of_a_slow_producer_count_waits_that_timed_out():
    permits = threading.Semaphore(0)
    data = ds.range(3).map(lambda x: (permits.acquire(timeout=20), x)[1], num_parallel_workers=1)
    transfer, queue = attached(data, depth=1)
    transfer.send(1)
    began = time.perf_counter()
    for _ in range(3):
        with pytest.raises(TimeoutError):
            queue.get(timeout=0.05)
        permits.release()
        queue.get()
    stats = queue.stats()
    assert stats.first_batch_seconds >= 0.04
    assert 0.04 <= stats.latency_p50_seconds <= stats.latency_p99_seconds
    assert 0.08 <= stats.consumer_wait_seconds <= time.perf_counter() - began - 0.04
    assert stats.consumer_wait_seconds / (time.perf_counter() - began) < stats.stall_share <= 1


@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize("consumed", range(7))
def test_a_saved_state_counts_what_was_consumed(consumed, marked):
    data = ds.range(6).shuffle(6).batch(2)
    transfer, queue = attached(data, send_epoch_end=marked)
    transfer.send(2)
    take(queue, consumed)
    wait_until(lambda: queue.qsize() >= 6 - consumed)
    state = json.loads(json.dumps(queue.state_dict()))
    assert (state["epoch"], state["row"]) == divmod(consumed, 3)

    resumed, rest = attached(data)
    resumed.load_state_dict(state)
    assert resumed.state_dict() == state
    resumed.send(2)
    assert take(rest, 6 - consumed) == take(queue, 6 - consumed)
    with pytest.raises(errors.QueueDrainedError):
        rest.get()


def test_a_state_from_another_pipeline_is_refused_when_it_is_loaded():
    with pytest.raises(errors.StateError, match="another pipeline"):
        ds.range(5).device_que().load_state_dict(iter(ds.range(6)).state_dict())
