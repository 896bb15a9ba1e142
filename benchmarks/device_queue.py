"""Measures the device queue: the cost of a hand-off, and how long a 5 ms consumer waits."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import inputs
from contenders.with_feedline import cifar_batches

import feedline as ds

HAND_OFFS = 100_000
STEP_SECONDS = 0.005
EPOCHS = 2


def sent(data: ds.Dataset, epochs: int) -> ds.DeviceQueue:
    transfer = data.device_que(send_epoch_end=False)
    transfer.send(epochs)
    return ds.DeviceQueue.attach(transfer.queue_name)


def hand_off_microseconds() -> float:
    """All the time per batch, making it included, when neither side does any other work."""
    began = time.perf_counter()
    queue = sent(ds.range(HAND_OFFS).batch(1), 1)
    for _ in range(HAND_OFFS):
        queue.get()
    return (time.perf_counter() - began) / HAND_OFFS * 1e6


def stall_percent(batches: Iterable[Any]) -> float:
    """Timed from outside the queue, from the first batch on, epoch changes included."""
    batches = iter(batches)
    next(batches)
    began, working = time.perf_counter(), 0.0
    for _ in batches:
        step = time.perf_counter()
        time.sleep(STEP_SECONDS)
        working += (ended := time.perf_counter()) - step
    return 100 * (1 - working / (ended - began))


def report(label: str, values: list[float], target: float) -> None:
    spread = f"{min(values):.2f} to {max(values):.2f}"
    print(f"| {label} | {statistics.median(values):.2f} | {spread} | under {target} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = range(parser.parse_args().rounds)
    print("\n### Device queue\n\n| Measure | Median | Range | Target |\n|---|--:|--:|--:|")
    report("Hand-off, µs a batch", [hand_off_microseconds() for _ in rounds], 30)
    with tempfile.TemporaryDirectory() as folder:
        inputs.write_cifar(Path(folder), None)
        data = cifar_batches(Path(folder))
        stalls = [stall_percent(sent(data, EPOCHS)) for _ in rounds]
        report("Stall of a 5 ms consumer on CIFAR-10, %", stalls, 1)
        loader = data.to_torch()
        stalls = [stall_percent(chain(*[loader] * EPOCHS)) for _ in rounds]
        report("The same through to_torch(), %", stalls, 1)


if __name__ == "__main__":
    main()
