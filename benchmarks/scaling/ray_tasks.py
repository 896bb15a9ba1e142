"""What the Ray executor costs per task and per byte, on a two-node cluster on loopback.

Costs are CPU time, since that is what runs out. The driver's node has one of the two workers.
"""

import argparse
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import psutil

import feedline as ds
from feedline import vision
from feedline.runtime.pace import Pace

sys.path.append(str(Path(__file__).parents[2] / "engine" / "tests"))

from ray_support import two_nodes

PARTS = ("Driver", "Workers", "Ray's daemons")
SMALL_TASKS, LARGE_TASKS = 2000, 250
LARGE_BYTES = 8_000_000
BATCH, SIDE, PHOTO_TASKS = 64, 224, 40
# An assumption: about what ResNet-50 training takes on one data-centre GPU.
IMAGES_PER_SECOND = 2500


def cpu_seconds() -> np.ndarray:
    """By `PARTS`."""
    seconds = np.array([time.process_time(), 0, 0])
    for process in psutil.Process().children(recursive=True):
        is_worker = process.name().startswith(("ray::IDLE", "ray::feedline"))
        seconds[1 if is_worker else 2] += sum(process.cpu_times()[:2])
    return seconds


def per_task(data: ds.Dataset, tasks: int) -> tuple[np.ndarray, float]:
    """CPU seconds by `PARTS`, and seconds on the clock, with one batch in each task."""
    with mock.patch.object(Pace, "record"):
        rows = iter(data.take(tasks + 20))
        for _ in range(20):
            next(rows)
        before, began = cpu_seconds(), time.perf_counter()
        assert sum(1 for _ in rows) == tasks
        seconds = time.perf_counter() - began
    return (cpu_seconds() - before) / tasks, seconds / tasks


def batches(nbytes: int) -> ds.Dataset:
    """One row of a table as a batch, which takes a worker one copy to make."""
    table = ds.NumpySlicesDataset(np.ones((4, nbytes), np.uint8), shuffle=True)
    return table.repeat().batch(1)


def sent(nbytes: int) -> ds.Dataset:
    """Rows that the driver reads and a worker reduces to one byte."""
    source = ds.GeneratorDataset(np.ones((4, nbytes), np.uint8), ["x"])
    return source.repeat().map(lambda x: x[0])


def line(name: str, costs: np.ndarray, unit: float, rate: str) -> str:
    return f"| {name} | {' | '.join(f'{cost * unit:.2f}' for cost in costs)} | {rate} |"


def photo_batches(folder: Path) -> ds.Dataset:
    augment = [vision.RandomCropDecodeResize(SIDE), vision.RandomHorizontalFlip()]
    return ds.ImageFolderDataset(folder, shuffle=True).repeat().map(augment).batch(BATCH)


def projection(batch: np.ndarray) -> list[str]:
    """From the CPU seconds for a batch of photos, as if every cost grew in proportion."""
    driver, workers, daemons = batch / BATCH * IMAGES_PER_SECOND
    gigabits = IMAGES_PER_SECOND * SIDE * SIDE * 3 * 8 / 1e9
    return [
        f"Projection, for {IMAGES_PER_SECOND:,} uint8 images/s on each accelerator. With a driver "
        f"for each, every driver needs {driver:.2f} CPUs and {gigabits:.1f} Gbit/s.\n",
        "| Accelerators | Cluster's CPUs | A single driver's CPUs | A single driver's Gbit/s |",
        "|---:|---:|---:|---:|",
        *(
            f"| {n} | {n * (workers + daemons):,.0f} | {n * driver:.1f} | {n * gigabits:,.0f} |"
            for n in (8, 64, 512)
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, required=True, help="an image folder of JPEGs")
    photos = parser.parse_args().photos
    with two_nodes():
        ds.config.set_executor("ray")
        per_task(batches(8), 200)
        task, task_seconds = per_task(batches(8), SMALL_TASKS)
        lines = [line("A task (ms)", task, 1e3, f"{1 / task_seconds:,.0f} tasks/s")]
        for name, build in [("1 GB of results (s)", batches), ("1 GB sent to workers (s)", sent)]:
            cost, seconds = per_task(build(LARGE_BYTES), LARGE_TASKS)
            rate = f"{LARGE_BYTES / seconds / 1e9:.2f} GB/s"
            lines.append(line(name, cost - task, 1e9 / LARGE_BYTES, rate))
        batch, seconds = per_task(photo_batches(photos), PHOTO_TASKS)
        rate = f"{BATCH / seconds:,.0f} images/s"
        lines.append(line("A photo, decoded and cropped (ms)", batch, 1e3 / BATCH, rate))
    print(f"| CPU time for | {' | '.join(PARTS)} | Rate on this machine |")
    print("|---|---:|---:|---:|---:|", *lines, "", *projection(batch), sep="\n")


if __name__ == "__main__":
    main()
