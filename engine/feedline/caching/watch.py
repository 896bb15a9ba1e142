"""Keeps rows that were computed from changed inputs out of a version's table for good.

The change may be undone, and the filler may be killed at any moment. So the inputs are checked
before each write while that is cheap. Other writes are marked, and the store drops their rows
unless a later check vouches for them.
"""

import threading
from collections.abc import Callable
from contextlib import suppress

from feedline.caching.allowance import Allowance
from feedline.caching.errors import LOST, NotCacheableError
from feedline_cache.client import Table


class Watch:
    def __init__(self, table: Table, changed: Callable[[], bool], allowance: Allowance) -> None:
        self.table = table
        self._changed, self._allowance = changed, allowance
        self._settled_rows = table.stored_rows
        # The garbage collector may end a run in the middle of a check.
        self._lock = threading.RLock()

    def check_if_cheap(self) -> bool:
        """Called between computing rows and writing them. Returns whether they were checked."""
        with self._lock, suppress(NotCacheableError):  # another thread was changing a value
            if self._allowance.left:
                with self._allowance.spending():
                    self._check()
                return True
        return False

    def settle(self) -> None:
        """Check whatever it costs, if rows were stored since this was last done."""
        with self._lock, suppress(*LOST, NotCacheableError):
            if (stored := self.table.stored_rows) != self._settled_rows:
                self._check()
                self._settled_rows = stored

    def _check(self) -> None:
        if self.table.spoiled:
            return
        if self._changed():
            self.table.spoil()
        else:
            self.table.vouch()
