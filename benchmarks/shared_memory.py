"""Measures the memory (PSS) that four processes use while they read one 1 GB cache. Linux only."""

import json
import multiprocessing
from multiprocessing.synchronize import Barrier

import psutil
from servers import cache_server

import feedline as ds

READERS = 4
ROWS, ROW_BYTES = 10_000, 100_000
DEADLINE = 300


def read(session: int, port: int, rows: int, measured: Barrier) -> None:
    schema = ds.Schema()
    schema.add_column("data", "uint8", [ROW_BYTES])
    cache = ds.DatasetCache(session, port=port)
    batches = ds.RandomDataset(rows, schema, shuffle=True, cache=cache).batch(8)
    # The iterator stays open, so that the cache is still mapped when it is measured.
    iterator = batches.create_tuple_iterator()
    for _ in range(2):
        assert sum(len(data) for (data,) in iterator) == rows
    measured.wait(DEADLINE)
    measured.wait(DEADLINE)


def megabytes_in_use(rows: int) -> float:
    """The PSS of the readers and the server, after each reader has read every row twice."""
    spawn = multiprocessing.get_context("spawn")
    measured = spawn.Barrier(READERS + 1)
    with cache_server("feedline-cache") as (port, admin):
        arguments = (int(admin("-g").split()[-1]), port, rows, measured)
        readers = [spawn.Process(target=read, args=arguments) for _ in range(READERS)]
        for reader in readers:
            reader.start()
        measured.wait(DEADLINE)
        server = json.loads(admin("--server_info", "--json"))["pid"]
        pids = [server, *(reader.pid for reader in readers)]
        total = sum(psutil.Process(pid).memory_full_info().pss for pid in pids)
        measured.wait(DEADLINE)
        for reader in readers:
            reader.join()
    return total / 1e6


def main() -> None:
    empty, full = megabytes_in_use(8), megabytes_in_use(ROWS)
    print(f"\n### {READERS} processes reading one cache of {ROWS * ROW_BYTES / 1e6:,.0f} MB\n")
    print("| PSS of the readers and the server | MB |\n|---|--:|")
    print(f"| In all | {full:,.0f} |")
    print(f"| The same programs with a cache of 8 rows | {empty:,.0f} |")
    print(f"| The difference: the rows, and batches in flight | {full - empty:,.0f} |")


if __name__ == "__main__":
    main()
