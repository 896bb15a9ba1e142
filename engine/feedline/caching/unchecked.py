"""Items that `cached` stored without a check, which the store drops unless a later one passes."""

import multiprocessing.util
import os
import weakref
from collections.abc import Callable
from contextlib import suppress

from feedline.caching.errors import LOST, NotCacheableError
from feedline_cache.client import Table


class Unchecked:
    """Failing any other check, one is made when `owner` is collected or this process ends."""

    def __init__(self, owner: object, table: Table, take: Callable[[], dict[str, str]]) -> None:
        self._table, self._take, self._pid = table, take, os.getpid()
        # Made after the table's own finalizer, and so called before it.
        self._finalizer = weakref.finalize(owner, self._check_at_last)
        # A worker process runs these, but no `atexit` handlers.
        self._at_worker_exit = multiprocessing.util.Finalize(None, self._finalizer, exitpriority=0)

    def settle(self, version: dict[str, str]) -> None:
        """Keep the items, or spoil their table, by a version that was taken after them."""
        self._finalizer.detach()
        self._at_worker_exit.cancel()
        with suppress(*LOST):
            if version == self._table.spec.version:
                self._table.vouch()
            else:
                self._table.spoil()

    def _check_at_last(self) -> None:
        self._at_worker_exit.cancel()
        if self._pid == os.getpid():
            with suppress(*LOST, NotCacheableError):
                # First, as a DataLoader ends a worker that takes 5 s to leave. A dataset that takes
                # longer to check would otherwise be dropped after every epoch.
                self._table.vouch()
                if self._take() != self._table.spec.version:
                    self._table.spoil()
