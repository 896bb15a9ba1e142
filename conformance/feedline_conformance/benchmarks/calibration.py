"""Fixed work, timed between an engine's rounds, that tells how fast the machine is just now."""

import queue
import threading
import time
from contextlib import suppress
from typing import Any

import numpy as np

from .trial import Get, consume, images
from .workloads import Workload


def loop_seconds() -> float:
    """A loop in Python and a pass through memory: what a slower or busier processor stretches."""
    started = time.perf_counter()
    sum(number * number for number in range(50_000))
    images(8192).copy()
    return time.perf_counter() - started


def reference_seconds(workload: Workload) -> float:
    """The workload on a bare thread and queue, which late wake-ups delay as they do an engine."""
    situation, size = workload.situation, workload.batch_size
    ids = np.random.default_rng(0).permutation(workload.rows_sent).reshape(-1, size)
    rows = images(workload.rows_sent)
    batches: queue.Queue[tuple[Any, ...] | None] = queue.Queue(workload.depth)
    released = threading.Event()

    def produce() -> None:
        for number, chosen in enumerate(ids):
            if situation.producer_pause and number % situation.burst == 0:
                time.sleep(situation.producer_pause)
            batches.put((chosen, rows[chosen]))
            if released.is_set():
                return
        batches.put(None)

    def get() -> tuple[Any, ...]:
        if (batch := batches.get()) is None:
            raise EOFError
        return batch

    def start() -> Get:
        producer.start()
        return get

    def release() -> None:
        released.set()
        with suppress(queue.Empty):
            while True:
                batches.get_nowait()
        producer.join()

    producer = threading.Thread(target=produce, daemon=True)
    try:
        return consume(workload, start, release).elapsed
    finally:
        release()
