"""A client process. It reads one epoch for each job on stdin, and reports on stdout."""

import functools
import gc
import itertools
import json
import logging
import os
import resource
import sys
import zlib

import feedline as ds
from cache_chaos.pipelines import Pipeline, Reading, build


def report(event, **details):
    os.write(sys.stdout.fileno(), json.dumps({"event": event, **details}).encode() + b"\n")


class Gate:
    """Holds the client at its nth call, until the next line of stdin."""

    def __init__(self, name):
        self._name = name
        self.arm(None)

    def __reduce__(self):
        return self._name  # its count is no part of the cache's version

    def arm(self, hold_at):
        self._calls, self._hold_at = itertools.count(), hold_at

    def __call__(self):
        if next(self._calls) == self._hold_at:
            report("held")
            sys.stdin.readline()


COMPUTING, READING = Gate("COMPUTING"), Gate("READING")
# Datasets live on through later faults, as in a long training run.
dataset = functools.lru_cache(4)(build)


def read_epoch(folder, pipeline, reading, hold_computing, hold_reading, file_size_limit):
    COMPUTING.arm(hold_computing)
    READING.arm(hold_reading)
    hard = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
    resource.setrlimit(resource.RLIMIT_FSIZE, (file_size_limit or hard, hard))
    report("began")
    try:
        for row in dataset(folder, Pipeline(*pipeline), Reading(*reading), COMPUTING)():
            report("row", start=row[:2].tolist(), checksum=zlib.crc32(row))
            READING()
    except Exception as error:
        report("ended", error=type(error).__name__, message=str(error))
    else:
        report("ended", error=None, message="")


def main(folder):
    logging.getLogger("feedline").setLevel(logging.ERROR)
    ds.config.set_seed(0)
    report("idle")
    while line := sys.stdin.readline():
        if job := json.loads(line):
            read_epoch(folder, **job)
        else:
            dataset.cache_clear()
            gc.collect()
            report("idle")


if __name__ == "__main__":
    main(sys.argv[1])
