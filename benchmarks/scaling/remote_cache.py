"""Rows through a remote cache on loopback, beside a bare gRPC stream with the same TLS.

python benchmarks/scaling/remote_cache.py
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import psutil

import feedline as ds
from feedline_conformance.fixtures.server import CacheServer

SECONDS, ROUNDS = 1.5, 3
# The name, the shape of a uint8 row, the rows in an epoch and the rows in a batch.
CASES = [
    ("921 KB", (480, 640, 3), 256, 8),
    ("3 KB", (32, 32, 3), 50_000, 256),
    ("64 B", (64,), 1_000_000, 4096),
]
MESSAGE_BYTES = 480 * 640 * 3


def serve_bare(folder):
    """Streams one ready-made message, as often as it is asked to."""
    message = os.urandom(MESSAGE_BYTES)
    handler = grpc.unary_stream_rpc_method_handler(lambda n, _: itertools.repeat(message, int(n)))
    handlers = [grpc.method_handlers_generic_handler("bare", {"stream": handler})]
    server = grpc.server(ThreadPoolExecutor(1), handlers)
    pair = (folder / "tls_key").read_bytes(), (folder / "tls_cert").read_bytes()
    print(server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([pair])), flush=True)
    server.start()
    sys.stdin.read()


def measure(work, pid, seconds=SECONDS):
    """Calls of `work` per second, and the server's and this process's CPU seconds per call."""

    def clocks():
        server = sum(psutil.Process(pid).cpu_times()[:2])
        return np.array([time.perf_counter(), server, time.process_time()])

    before, calls = clocks(), 0
    while not calls or time.perf_counter() - before[0] < seconds:
        work()
        calls += 1
    wall, server, client = (clocks() - before) / calls
    return 1 / wall, server, client


def best(work, pid):
    return max(measure(work, pid) for _ in range(ROUNDS))


def drain(items):
    for _ in items:
        pass


def bare_stream(folder):
    words = [sys.executable, __file__, folder]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        target = f"127.0.0.1:{int(server.stdout.readline())}"
        trusted = grpc.ssl_channel_credentials((folder / "tls_cert").read_bytes())
        with grpc.secure_channel(target, trusted, [("grpc.enable_http_proxy", 0)]) as channel:
            stream = channel.unary_stream("/bare/stream")
            return best(lambda: drain(stream(b"256")), server.pid)


def through_cache(server, shape, count, batch):
    """The first epoch and a warm one, shuffled and batched."""
    session = server.create_session()
    cache = session.cache()
    rows = np.random.default_rng(0).integers(0, 256, (count, *shape), np.uint8)

    def pipeline(rows, cache):
        source = ds.NumpySlicesDataset({"x": rows}, shuffle=True)
        return source.map(ds.transforms.TypeCast(np.uint8), cache=cache).batch(batch)

    drain(pipeline(rows[:batch], server.create_session().cache()))  # loads the kernels
    iterator = pipeline(rows, cache).create_tuple_iterator()
    fill = measure(lambda: drain(iterator), server.pid, 0)
    warm = best(lambda: drain(iterator), server.pid)
    assert cache.get_stat().misses == count
    iterator.stop()
    session.destroy()
    return fill, warm


def one_small_request(server):
    cache = server.create_session().cache()
    drain(ds.range(1).map(ds.transforms.not_random(lambda value: value), cache=cache))
    row = np.array([0])
    return measure(lambda: cache.table.read(row), server.pid)


def main():
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        os.environ["FEEDLINE_RUNTIME_DIR"] = name
        server = CacheServer(Path(name), tls=True)
        try:
            bare = bare_stream(Path(name))
            print("| Rows | Rows/s | MB/s | Of bare | Server CPU s/GB | Client CPU s/GB |")
            print("|---|--:|--:|--:|--:|--:|")

            def show(label, result, count, size):
                epochs, server_cpu, client_cpu = result
                rate, gigabytes = epochs * count * size, count * size / 1e9
                print(
                    f"| {label} | {epochs * count:,.0f} | {rate / 1e6:,.0f} "
                    f"| {rate / (bare[0] * 256 * MESSAGE_BYTES):.0%} "
                    f"| {server_cpu / gigabytes:.2f} | {client_cpu / gigabytes:.2f} |",
                    flush=True,
                )

            show("921 KB, bare gRPC stream", bare, 256, MESSAGE_BYTES)
            for label, shape, count, batch in CASES:
                fill, warm = through_cache(server, shape, count, batch)
                show(f"{label}, warm", warm, count, np.prod(shape))
                show(f"{label}, filling", fill, count, np.prod(shape))
            rate, server_cpu, client_cpu = one_small_request(server)
        finally:
            server.stop()
    print("\n| Request | Round trip, µs | Server CPU, µs | Client CPU, µs |\n|---|--:|--:|--:|")
    print(f"| One short row | {1e6 / rate:.0f} | {server_cpu * 1e6:.0f} | {client_cpu * 1e6:.0f} |")


if __name__ == "__main__":
    serve_bare(Path(sys.argv[1])) if sys.argv[1:] else main()
