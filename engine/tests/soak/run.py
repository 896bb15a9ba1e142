"""Takes every pipeline through every use, round after round."""

import gc
import itertools
import logging
import os
import tempfile
import time
from pathlib import Path

import psutil
from cache_support import private_address, running_server
from engine_support import engine_threads, wait_until

from soak.gauges import read_gauges
from soak.pipelines import builders, write_files
from soak.uses import USES


def samples(uses=USES):
    """The gauges after each round, without end. A round uses each pipeline in one way."""
    with (
        tempfile.TemporaryDirectory() as folder,
        private_address() as address,
        running_server(address, "--loglevel", 2) as server,
    ):
        write_files(Path(folder))
        for turn in itertools.count():
            session_id = server.call("create_session")
            for number, build in enumerate(builders(Path(folder), session_id).values()):
                uses[(turn + number) % len(uses)](build())
            server.call("destroy_session", session=session_id)
            gc.collect()
            wait_until(lambda: not engine_threads())
            # gRPC closes the descriptors of that last call a moment later, and announces nothing.
            time.sleep(0.2)
            yield read_gauges(psutil.Process(server.process.pid))


def soak(seconds, share):
    """The samples that follow a warm-up, taken in this time with this share of one core."""
    logging.getLogger("feedline").addFilter(lambda record: "skipped bad data" not in record.msg)
    began, cpu = time.monotonic(), sum(os.times()[:4])
    for turn, sample in enumerate(samples()):
        if not turn:
            # Or each round's collections would spend most of its time on imported modules.
            gc.freeze()
        # By then every pipeline has met every use, and so has imported and compiled all it needs.
        if turn >= len(USES):
            yield sample
        elapsed = time.monotonic() - began
        if elapsed > seconds and turn > len(USES):
            return
        time.sleep(max((sum(os.times()[:4]) - cpu) / share - elapsed, 0))
