"""Starts on the next few files of a stream while the present one is being read."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import islice
from typing import TypeVar

from feedline.runtime.channel import Channel
from feedline.runtime.run import Run

T = TypeVar("T")

_PARTS_AHEAD = 3


def chained(run: Run, files: Iterable[Iterator[T]], most: int) -> Generator[T, None, None]:
    """The parts of all `files` in order, with up to `most` files read on threads of their own.

    The first file is read alone, so that a look at the first rows touches no other.
    """
    waiting = iter(files)
    begun: deque[tuple[Channel[T], ExitStack]] = deque()

    def begin(count: int) -> None:
        for parts in islice(waiting, count - len(begun)):
            begun.append((channel := Channel[T](_PARTS_AHEAD), ending := ExitStack()))
            ending.callback(channel.close)
            ending.callback(run.on_stop(channel.close))
            run.spawn("file", partial(channel.feed, parts))

    width = 1
    try:
        begin(width)
        while begun:
            channel, ending = begun[0]
            while (part := channel.get()) is not None:
                yield part
                begin(width := min(2 * width, most))
            ending.close()
            begun.popleft()
            begin(width)
    finally:
        for _, ending in begun:
            ending.close()
