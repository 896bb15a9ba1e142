"""Runs one contender in its own interpreter, and times it whenever a line arrives on stdin.

A contender is a generator function. It sets up, yields a function that returns one epoch's
batches, and then cleans up. A batch is (data, labels), or one string. That function may have
an untimed `prepare`, called before each warm epoch, and a `for_checking` twin.
"""

import importlib
import json
import os
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

Epoch = Callable[[], Iterable[Any]]
# Whole epochs are repeated for this long, so that a fast contender is timed as well as a slow one.
LEAST_SECONDS = 1.0


def count_rows(epoch: Epoch) -> int:
    return sum(len(batch[1]) if len(batch) > 1 else 1 for batch in epoch())


def rows_per_second(epoch: Epoch) -> float:
    rows, seconds = 0, 0.0
    while seconds < LEAST_SECONDS:
        getattr(epoch, "prepare", lambda: None)()
        began = time.perf_counter()
        rows += count_rows(epoch)
        seconds += time.perf_counter() - began
    return rows / seconds


def summarise(epoch: Epoch) -> dict[str, Any]:
    """Facts about one epoch, untimed, that show whether two contenders did the same work."""
    forms, rows, total, squares, labels = set(), 0, 0.0, 0.0, []
    for batch in epoch():
        if len(batch) == 1:
            data, label = np.array([len(str(batch[0]))]), np.array([0])
        else:
            data, label = np.asarray(batch[0]), np.asarray(batch[1])
        forms.add(f"{data.dtype}{list(data.shape)}")
        rows += len(data)
        total += float(data.mean(dtype=np.float64)) * len(data)
        squares += float(np.square(data, dtype=np.float64).mean()) * len(data)
        labels += label.tolist()
    return {
        "exact": {"forms": sorted(forms), "rows": rows, "ordered": labels == sorted(labels)},
        "close": [total / rows, squares / rows, float(np.mean(labels))],
    }


def main() -> None:
    module, function, folder, options = sys.argv[1:]
    # Peers print to stdout, so replies get a descriptor of their own.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    contender = getattr(importlib.import_module(f"contenders.{module}"), function)
    began = time.perf_counter()
    with contextmanager(contender)(Path(folder), **json.loads(options)) as epoch:
        cold = count_rows(epoch) / (time.perf_counter() - began)
        summary = summarise(getattr(epoch, "for_checking", epoch))
        print(json.dumps({"cold": cold, **summary}), file=replies)
        for _ in sys.stdin:
            print(json.dumps(rows_per_second(epoch)), file=replies)


if __name__ == "__main__":
    main()
