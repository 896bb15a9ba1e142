"""Starts a pass over an iterable source without disturbing another pass, or losing a row."""

import copy
import itertools
import sys
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, nullcontext
from typing import Any

from feedline.blocks.convert import capture, is_pil_image
from feedline.errors import SinglePassError
from feedline.sources.generator.items import NAME, Columns, Turns
from feedline.transforms.base import Values

MOST_KEPT_BYTES = 64 << 20
Stream = Generator[Values, None, None]

_END = object()
_REMEDY = "Pass a function that makes a new iterator each time, such as the generator function"


def _spent() -> SinglePassError:
    return SinglePassError(f"{NAME}: the source is an iterator that was already read. {_REMEDY}")


def _rows(iterator: Iterator[Any], columns: Columns) -> Stream:
    with closing(iterator) if isinstance(iterator, Generator) else nullcontext():
        # A `for` loop would call `__iter__` a second time.
        while (item := next(iterator, _END)) is not _END:
            yield columns.row(item)


class Restartable:
    """A function that returns an iterable, or an object whose `__iter__` starts afresh."""

    def __init__(self, source: Any, columns: Columns) -> None:
        self._source, self._columns = source, columns
        self._gave_rows = False

    def rows(self, probing: bool) -> Stream:
        with closing(self._start(probing)) as rows:
            if (first := next(rows, None)) is not None:
                self._gave_rows = True
                yield first
                yield from rows
            elif self._gave_rows:
                raise _spent()

    def _start(self, probing: bool) -> Stream:
        source = self._source
        if callable(source) and not hasattr(type(source), "__iter__"):
            source = source()
        elif probing and hasattr(source, "__dict__") and not hasattr(source, "__del__"):
            # The object may hold its own position, or count epochs.
            source = copy.copy(source)
        return _rows(iter(source), self._columns)


class Rewinding(Restartable):
    """An iterator whose `__iter__` resets it. It has one position, which the newest pass owns."""

    def __init__(self, source: Any, columns: Columns) -> None:
        super().__init__(source, columns)
        self._turn = Turns(1)
        self._passes = 0

    def _start(self, probing: bool) -> Stream:
        return super()._start(probing) if probing else self._as_newest()

    def _as_newest(self) -> Stream:
        with self._turn:
            self._passes = this_pass = self._passes + 1
            rows = super()._start(probing=False)
        with closing(rows):
            while True:
                with self._turn:
                    if this_pass != self._passes:
                        raise SinglePassError(f"{NAME}: another pass rewound the source. {_REMEDY}")
                    if (row := next(rows, None)) is None:
                        return
                yield row


class OneShot:
    """An iterator that cannot be rewound. What a getter reads is kept for the first real pass."""

    def __init__(self, source: Iterator[Any], columns: Columns) -> None:
        self._source, self._columns = source, columns
        self._rest = _rows(source, columns)
        self._kept: list[Values] = []
        self._kept_bytes = 0
        self._failure: Exception | None = None
        self._begun = self._ended = False
        self._lock = threading.Lock()

    def rows(self, probing: bool) -> Stream:
        return self._preview() if probing else self._consume()

    def _preview(self) -> Stream:
        for position in itertools.count():
            with self._lock:
                if self._begun:
                    raise _spent()
                if position == len(self._kept) and not self._keep_another():
                    return
                row = self._kept[position]
            yield tuple(map(capture, row))

    def _keep_another(self) -> bool:
        if self._failure:
            raise self._failure
        if self._kept_bytes > MOST_KEPT_BYTES:
            raise SinglePassError(
                f"{NAME}: the source can be read only once, and a getter may keep no more than "
                f"{MOST_KEPT_BYTES >> 20} MB of its rows. {_REMEDY}"
            )
        try:
            if (row := next(self._rest, None)) is None:
                return False
        except Exception as error:
            self._failure = error
            raise
        self._kept.append(row)
        self._kept_bytes += sum(map(_size, (row, *row)))
        return True

    def _consume(self) -> Stream:
        with self._lock:
            if self._begun and not self._ended:
                raise _spent()
            # Some iterators rewind themselves on reaching their end.
            again, self._begun, self._ended = self._ended, True, False
            kept, self._kept = self._kept, []
        with closing(_rows(self._source, self._columns) if again else self._rest) as rest:
            if again and not (kept := list(itertools.islice(rest, 1))):
                raise _spent()
            yield from kept
            if self._failure:
                raise self._failure
            yield from rest
        self._ended = True


def _size(value: Any) -> int:
    return int(value.width * value.height * 4) if is_pil_image(value) else sys.getsizeof(value)


def passes_over(source: Any, columns: Columns) -> Restartable | OneShot:
    if not isinstance(source, Iterator):
        return Restartable(source, columns)
    # An `__iter__` that is built in, or that names nothing but `self`, rewinds nothing.
    code = getattr(type(source).__iter__, "__code__", None)
    return (Rewinding if code and code.co_names else OneShot)(source, columns)
