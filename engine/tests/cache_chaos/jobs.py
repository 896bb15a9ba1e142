"""One epoch of one client, and the checks on what it reports."""

import zlib

from cache_chaos.pipelines import row_values

LOST = {"CacheGoneError", "ServerUnreachableError"}


class Job:
    def __init__(self, client, pipeline, reading, order, inputs):
        self.client, self.pipeline, self.reading = client, pipeline, reading
        self._order, self._inputs = order, inputs
        self._versions = inputs.versions.copy()
        self.events = set()
        self.rows = self.rows_of_later_version = 0
        self.error = None
        self.killed = False
        self.excuses = {"CacheFullError"} if pipeline.too_large else set()

    def __str__(self):
        return f"{self.pipeline}, {self.reading}, after {self.rows} rows"

    @property
    def over(self):
        return bool(self.events & {"ended", "exited"})

    def hear(self, event, **details):
        self.events.add(event)
        if event == "row":
            self._check_row(**details)
        elif event == "ended":
            self._check_end(**details)
        elif event == "exited":
            assert self.killed, f"a client died by itself: {self}"

    def _check_row(self, start, checksum):
        number, version = start
        due = self._order[self.rows : self.rows + 1]
        assert [number] == due, f"wrong row: number {number}, not {due}: {self}"
        # The two differ only if this row's file was edited during the epoch. An uncached reader
        # would then get the new row too, if it had not yet read it.
        allowed = int(self._versions[number]), int(self._inputs.versions[number])
        assert version in allowed, f"wrong row: version {version}, not {allowed}: {self}"
        written = row_values(number, version, self.pipeline.edition, self.pipeline.limited)
        assert checksum == zlib.crc32(written), f"wrong row: its values differ: {self}"
        self.rows += 1
        self.rows_of_later_version += version != allowed[0]

    def _check_end(self, error, message):
        self.error = error
        if error:
            assert error in self.excuses, f"no fault explains {error}: {message}: {self}"
        else:
            assert self.rows == len(self._order), f"rows are missing: {self}"
