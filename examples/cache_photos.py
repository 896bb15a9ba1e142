"""Fill a cache from an image folder in one process, then read it in a second with no decode.

Usage: python examples/cache_photos.py FOLDER, where FOLDER holds <class>/<image> files.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import feedline as ds
from feedline import vision

EPOCHS = 3


def training_batches(folder: str, cache: ds.DatasetCache) -> ds.Dataset:
    # Decoding and resizing give the same result every time, so they go below the cache.
    stored = [vision.Decode(), vision.Resize(256)]
    augment = [
        vision.RandomCrop(224),
        vision.RandomHorizontalFlip(),
        vision.Normalize([123.675, 116.28, 103.53], [58.395, 57.12, 57.375]),
        vision.HWC2CHW(),
    ]
    data = ds.ImageFolderDataset(folder).map(stored, "image", cache=cache)
    return data.map(augment, "image").batch(64)


def read(folder: str, session: int, state: str, epochs: int, decoded_before: int) -> int:
    """Print each epoch's rate, and return how many rows have been decoded in all processes."""
    cache = ds.DatasetCache(session_id=session)
    data = training_batches(folder, cache)
    for epoch in range(1, epochs + 1):
        began = time.perf_counter()
        rows = sum(len(labels) for _, labels in data)
        rate = rows / (time.perf_counter() - began)
        decoded = cache.get_stat().misses
        print(
            f"{state}: process {os.getpid()}, epoch {epoch}: {rows} rows, "
            f"{decoded - decoded_before} decoded, {rate:,.0f} rows/s"
            + (" (with start-up)" if epoch == 1 else ""),
            flush=True,
        )
        decoded_before = decoded
    return decoded_before


def feedline_cache(*arguments: str) -> str:
    return subprocess.check_output([sys.executable, "-m", "feedline_cache", *arguments], text=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    folder = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as private:
        # A runtime directory of its own keeps this server apart from any other.
        os.environ["FEEDLINE_RUNTIME_DIR"] = private
        feedline_cache("--start")
        try:
            session = int(feedline_cache("--generate_session").split()[-1])
            spawn = multiprocessing.get_context("spawn")
            with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as new_process:
                decoded = new_process.submit(read, folder, session, "cold", 1, 0).result()
                new_process.submit(read, folder, session, "warm", EPOCHS, decoded).result()
        finally:
            feedline_cache("--stop")


if __name__ == "__main__":
    main()
