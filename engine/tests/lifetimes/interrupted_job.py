"""Blocks in the way that its first argument names, and prints "blocked" once it has."""

import os
import socket
import sys
import threading
import time

import feedline as ds
from feedline.runtime import ending


@ds.transforms.not_random
def stuck(*values):
    os.write(1, b"blocked\n")
    time.sleep(600)


def busy(value):
    os.write(1, b"blocked\n")
    while True:
        value += 1


def stuck_later(value):
    return stuck() if value else value


class Indexable:
    __getitem__ = stuck

    def __len__(self):
        return 9


def function():
    list(ds.range(9).map(stuck))


def computing():
    list(ds.range(9).map(busy))


def loop_body():
    for _ in ds.range(9).map(stuck_later):
        time.sleep(600)


def generator():
    list(ds.GeneratorDataset(lambda: map(stuck, [1]), "value"))


def indexable():
    list(ds.GeneratorDataset(Indexable(), "value").map(abs, num_parallel_workers=2))


def nested():
    list(ds.range(9).flat_map(lambda _: ds.range(9).filter(stuck)))


def processes():
    list(ds.range(9).map(stuck, python_multiprocessing=True, num_parallel_workers=1))


def cache_fill():
    list(ds.range(9).map(stuck, cache=ds.DatasetCache.shared("interrupted")))


def device_queue():
    transfer = ds.range(9).map(stuck).device_que()
    transfer.send()
    ds.DeviceQueue.attach(transfer.queue_name).get()


def getter():
    len(ds.range(9).filter(stuck))


def compiling():
    import numba
    from numba.core import event

    class Announcer(event.Listener):
        def on_start(self, event):
            os.write(1, b"blocked\n")

        on_end = on_start

    event.register("numba:compile", Announcer())
    while True:
        list(ds.range(1).map(lambda x: numba.njit(lambda y: (y + 1).sum())(x.reshape(1))))


def in_torch():
    import torch

    list(ds.range(9).map(lambda _: busy(torch.ones(99))))


def silent_server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=lambda: stuck(server.accept()), daemon=True).start()
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        list(ds.TextFileDataset([f"{url}/a", f"{url}/b"]))


def blocking_driver():
    import fsspec

    driver = type("Stalled", (fsspec.AbstractFileSystem,), {"info": stuck, "ls": stuck})
    fsspec.register_implementation("stalled", driver)
    list(ds.Cifar10Dataset("stalled://host/folder"))


if __name__ == "__main__":
    # So that a test sees any patient wait as a hang, without timing anything.
    ending.JOIN_SECONDS = ending._READER_SECONDS = 600
    globals()[sys.argv[1]]()
