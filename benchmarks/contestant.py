"""Runs one contender in its own interpreter, doing what each line on stdin asks.

A contender is a generator function. It sets up, yields a function that returns one epoch's
batches, and then cleans up. A batch is a sequence of columns. That function may have an untimed
`prepare`, called before each warm epoch, a `for_checking` twin, and a true `unbatched`.
"""

import importlib
import json
import os
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

Epoch = Callable[[], Iterable[Any]]
# A prime, so that the values looked at fall on every channel and position.
SAMPLE_STRIDE = 101
# Long enough for the memory of the fastest epoch to be sampled several times.
CHECK_SECONDS = 0.25


def _columns(batch: Any) -> list[np.ndarray]:
    arrays = [np.atleast_1d(np.asarray(column)) for column in batch]
    return [np.char.str_len(each) if each.dtype.kind in "SU" else each for each in arrays]


class Contestant:
    """Each public method answers the request that names it."""

    def __init__(self, contender: AbstractContextManager[Epoch], cleanup: ExitStack) -> None:
        self._contender, self._cleanup = contender, cleanup

    def _count(self, batches: Iterable[Any]) -> int:
        if getattr(self._epoch, "unbatched", False):
            return sum(1 for _ in batches)
        return sum(len(batch[-1]) for batch in batches)

    def cold(self) -> dict[str, float]:
        began = time.perf_counter()
        self._epoch = self._cleanup.enter_context(self._contender)
        batches = iter(self._epoch())
        first = next(batches)
        self._opening, self._rows = _columns(first)[-1].tolist(), self._count([first])
        del first
        self._rows += self._count(batches)
        return {"rows": self._rows, "seconds": time.perf_counter() - began}

    def warm(self, least_seconds: float) -> dict[str, float]:
        """Whole epochs are repeated, so that a fast contender is timed as well as a slow one."""
        rows, seconds = 0, 0.0
        while seconds < least_seconds:
            getattr(self._epoch, "prepare", lambda: None)()
            began = time.perf_counter()
            counted = self._count(self._epoch())
            seconds += time.perf_counter() - began
            if counted != self._rows:
                raise SystemExit(f"an epoch had {counted} rows, and the first had {self._rows}")
            rows += counted
        return {"rows": rows, "seconds": seconds}

    def start_gil_probe(self) -> None:
        from gil_probe import probe

        self._gil_seconds = self._cleanup.enter_context(probe())

    def warm_with_gil_probe(self, least_seconds: float) -> dict[str, float]:
        return {**self.warm(least_seconds), "gil_seconds": self._gil_seconds()}

    def pause_in_an_epoch(self) -> None:
        self._paused = iter(self._epoch())
        next(self._paused)

    def check(self) -> dict[str, Any]:
        """Facts about a warm epoch that show whether two contenders did the same work."""
        until = time.monotonic() + CHECK_SECONDS
        forms, samples, opening = set(), [], None
        for batch in getattr(self._epoch, "for_checking", self._epoch)():
            *data, last = _columns(batch)
            opening = opening or last.tolist()
            # Each library has its own integer type for labels.
            forms.add(str([*(f"{each.dtype}{each.shape}" for each in data), last.shape]))
            thinned = [each.flat[:: SAMPLE_STRIDE if each.ndim > 1 else 1] for each in data]
            values = [each.astype(np.float64) for each in (*thinned, last.ravel())]
            samples.append([(each.sum() / each.size, each @ each / each.size) for each in values])
        self.warm(until - time.monotonic())
        return {
            "exact": {"forms": sorted(forms), "reshuffled": opening != self._opening},
            "close": np.mean(samples, axis=0).tolist(),
        }


def main() -> None:
    module, function, folder, options = sys.argv[1:]
    # Peers print to stdout, so replies get a descriptor of their own.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    contender = contextmanager(getattr(importlib.import_module(f"contenders.{module}"), function))
    with ExitStack() as stack:
        contestant = Contestant(contender(Path(folder), **json.loads(options)), stack)
        print(json.dumps("imported"), file=replies)
        for method, *arguments in map(json.loads, sys.stdin):
            print(json.dumps(getattr(contestant, method)(*arguments)), file=replies)


if __name__ == "__main__":
    main()
