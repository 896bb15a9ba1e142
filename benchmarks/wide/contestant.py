"""A contender's process. Each line on stdin calls a method of `Contestant`, and gets a reply."""

import json
import os
import signal
import sys
import time
import traceback
from collections import deque
from contextlib import ExitStack
from typing import Any

from . import contenders
from .features import CASES
from .sameness import summarise


class Contestant:
    def __init__(self, contender: str) -> None:
        self._contender = getattr(contenders, contender)
        self._stack = ExitStack()

    def open(self, name: str, least_seconds: float) -> None:
        """Builds a case and warms it up for a turn."""
        self._reader = self._stack.enter_context(self._contender(CASES[name]))
        self._checked_epochs = CASES[name].feature.checked_epochs
        self.turn(least_seconds, cpu=False)

    def turn(self, least_seconds: float, cpu: bool) -> float:
        """The seconds that an epoch takes, over as many whole ones as fill the turn."""
        clock = time.process_time if cpu else time.perf_counter
        epochs, began = 0, clock()
        while (seconds := clock() - began) < least_seconds:
            deque(self._reader.epoch(), 0)
            epochs += 1
        return seconds / epochs

    def close(self) -> list[Any]:
        """Summarises an epoch. Done earlier, this would give a prefetching peer a head start."""
        with self._stack:
            epochs = (self._reader.epoch() for _ in range(self._checked_epochs))
            items = [self._reader.for_checking(item) for epoch in epochs for item in epoch]
            del self._reader
        return summarise(items)


def main() -> None:
    # Peers print to stdout, so replies get a descriptor of their own.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    contestant = Contestant(sys.argv[1])
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        try:
            reply = {"result": getattr(contestant, method)(*arguments)}
        except Exception:
            reply = {"error": traceback.format_exc(-3)}
        print(json.dumps(reply), file=replies)
        # Until the next call, so that nobody works ahead in another's turn.
        os.killpg(0, signal.SIGSTOP)


if __name__ == "__main__":
    main()
