"""The numbers that tell whether data is a training loop's bottleneck."""

import time
from collections import deque
from dataclasses import dataclass

import numpy as np

LATENCY_WINDOW = 10_000


@dataclass(frozen=True)
class QueueStats:
    """One `send()`, so far. Times are in seconds.

    The first batch pays for start-up, so it counts only in `batches` and `first_batch_seconds`.
    """

    batches: int
    depth: int
    # The mean number of places taken when a batch was asked for. Near 0, data is the bottleneck.
    occupancy: float
    # From `send()` until the first batch was ready.
    first_batch_seconds: float
    # Time held up by a full queue. If it is large, the pipeline has speed to spare.
    producer_wait_seconds: float
    # Time spent getting batches, and its share of the time from the first batch to the latest.
    consumer_wait_seconds: float
    stall_share: float
    # How long it took to get one batch, over the latest `LATENCY_WINDOW`.
    latency_p50_seconds: float
    latency_p99_seconds: float


class Meter:
    """Running totals. Each has one writer, the producer or the consumer, so none needs a lock."""

    def __init__(self, depth: int) -> None:
        self.producer_wait = 0.0
        self._depth = depth
        self._began = time.perf_counter()
        self._batches = self._occupied = 0
        self._first_ready = self._first = self._latest = 0.0
        self._consumer_wait = self._fruitless_wait = 0.0
        self._latencies: deque[float] = deque(maxlen=LATENCY_WINDOW)

    def produced(self, now: float) -> None:
        self._first_ready = self._first_ready or now

    def waited(self, since: float) -> None:
        """A wait that ended in an epoch end or a timeout counts towards the next batch."""
        self._fruitless_wait += time.perf_counter() - since

    def consumed(self, since: float, occupied: int) -> None:
        self._latest = now = time.perf_counter()
        if self._batches:
            latency = now - since + self._fruitless_wait
            self._latencies.append(latency)
            self._consumer_wait += latency
            self._occupied += occupied
        else:
            self._first = now
        self._fruitless_wait = 0.0
        self._batches += 1

    def read(self) -> QueueStats:
        p50, p99 = np.percentile(self._latencies.copy() or [0.0], [50, 99]).tolist()
        elapsed = self._latest - self._first
        return QueueStats(
            batches=self._batches,
            depth=self._depth,
            occupancy=self._occupied / max(self._batches - 1, 1),
            first_batch_seconds=max(self._first_ready - self._began, 0.0),
            producer_wait_seconds=self.producer_wait,
            consumer_wait_seconds=self._consumer_wait,
            stall_share=self._consumer_wait / elapsed if elapsed else 0.0,
            latency_p50_seconds=p50,
            latency_p99_seconds=p99,
        )
