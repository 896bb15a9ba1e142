"""An image folder's rate from local disk, and from stores that add a delay to each request."""

import argparse
import itertools
import multiprocessing
import os
import socket
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import fsspec
from slow_stores import DelayedFileSystem, serve_s3

import feedline as ds
from feedline import vision

BATCH, CLASSES, TARGET = 64, 20, 0.7


def link_photos(photos, folder, count):
    found = sorted(path for path in photos.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
    if not found:
        raise SystemExit(f"{photos} holds no JPEG files")
    for number, photo in zip(range(count), itertools.cycle(found)):
        (place := folder / f"class{number % CLASSES}").mkdir(parents=True, exist_ok=True)
        (place / f"{number}.jpg").symlink_to(photo.resolve())


@contextmanager
def s3_serving(folder, delay):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        spawning = multiprocessing.get_context("spawn")
        server = spawning.Process(target=serve_s3, args=(listener, folder, delay), daemon=True)
        server.start()
        os.environ.update(AWS_EC2_METADATA_DISABLED="true", no_proxy="127.0.0.1")
        endpoint = f"http://127.0.0.1:{listener.getsockname()[1]}"
        fsspec.config.conf["s3"] = {"endpoint_url": endpoint, "key": "none", "secret": "none"}
        try:
            yield
        finally:
            server.kill()
            server.join()


def pipeline(root):
    steps = [
        vision.RandomCropDecodeResize(224),
        vision.RandomHorizontalFlip(),
        vision.Normalize([123.7, 116.3, 103.5], [58.4, 57.1, 57.4]),
        vision.HWC2CHW(),
    ]
    return ds.ImageFolderDataset(root).map(steps, "image").batch(BATCH)


def epoch(data):
    """Images a second, CPU seconds for each, and the wait for the first batch, listing included."""
    began, cpu = time.perf_counter(), time.process_time()
    batches = [(len(labels), time.perf_counter() - began) for _, labels in data]
    count = sum(rows for rows, _ in batches)
    return count / batches[-1][1], (time.process_time() - cpu) / count, batches[0][1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, required=True, help="a folder of JPEG files")
    parser.add_argument("--images", type=int, default=3200, help="images in an epoch")
    parser.add_argument("--delay", type=float, default=20, help="milliseconds for each request")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    fsspec.register_implementation("delayed", DelayedFileSystem)
    fsspec.config.conf["delayed"] = {"delay": given.delay / 1000}
    with tempfile.TemporaryDirectory() as scratch:
        link_photos(given.photos, folder := Path(scratch, "images"), given.images)
        with s3_serving(scratch, given.delay / 1000):
            datasets = {
                "Local disk": pipeline(folder),
                "A driver that only waits": pipeline(f"delayed://{folder}"),
                "s3fs, and a server on the same cores": pipeline("s3://bucket/images"),
            }
            for data in datasets.values():
                epoch(data.take(2))
            rounds = [list(map(epoch, datasets.values())) for _ in range(given.rounds)]
    medians = [list(map(statistics.median, zip(*runs))) for runs in zip(*rounds)]  # noqa: B905
    local_rate, local_cpu, _ = medians[0]
    print(f"{given.delay:g} ms for each request; the target is {TARGET:.0%} of the local rate.\n")
    print("| Store | Images/s | Of local | Client CPU per image | Added | First batch |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, (rate, cpu, first) in zip(datasets, medians, strict=True):
        print(
            f"| {name} | {rate:,.0f} | {rate / local_rate:.0%} | {cpu * 1e3:.2f} ms "
            f"| {(cpu - local_cpu) * 1e3:.2f} ms | {first * 1e3:.0f} ms |"
        )


if __name__ == "__main__":
    main()
