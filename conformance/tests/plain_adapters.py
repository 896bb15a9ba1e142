"""An adapter that needs no engine, and ways for it to go wrong."""

import os
import threading

from feedline_conformance import Adapter


class Plain(Adapter):
    """Unshuffled batches of arrays, from NumPy alone."""

    name = "plain"
    capabilities = ("NumpySlices", "NumpySlices.shuffle", "map", "batch", "batch.*")

    def build(self, pipeline):
        source, mapping, batching = pipeline.steps
        ((function,), column), (size,) = mapping.args, batching.args
        columns = {**source.args[0], column: function.load()(source.args[0][column])}
        end = len(columns[column]) - (size - 1 if self.drops(batching) else 0)
        return [{n: c[i : i + size] for n, c in columns.items()} for i in range(0, end, size)]

    def drops(self, batching):
        return batching.options["drop_remainder"]


class Crashes(Plain):
    def drops(self, batching):
        return super().drops(batching) or os._exit(7)


class Hangs(Plain):
    def drops(self, batching):
        return super().drops(batching) or threading.Event().wait()


class FromTheFuture(Plain):
    protocol_version = 2
