"""Wrapped engines for testing the commands. The faults that scenarios must catch are mutants."""

import os
import threading

from feedline_conformance import Adapter
from feedline_conformance.adapters.native import FeedlineAdapter

MARKUP = "<img src=x onerror='document.title=1'></pre></script>]]> [bold]{{ 7*7 }} & \"é\""


class HangsWithAServer(FeedlineAdapter):
    def open(self, dataset, epochs):
        with open(os.environ["HANGING_FLAG"], "w"):
            threading.Event().wait()


class HangsAsItBuilds(HangsWithAServer):
    def build(self, pipeline):
        self.open(pipeline, 1)


class HalvesQueuedBatches(FeedlineAdapter):
    def send(self, transfer, epochs):
        get = super().send(transfer, epochs)
        return lambda: [column[::2] for column in get()]


class SpeaksMarkup(FeedlineAdapter):
    """Fails the scenario that drops a remainder, and lacks every source but one."""

    name = f"engine {MARKUP}"
    capabilities = ("NumpySlices", "NumpySlices.*", "map", "batch", "batch.*")

    def build(self, pipeline):
        if pipeline.steps[-1].options.get("drop_remainder"):
            raise ValueError(f"{MARKUP} \x00\x1b[31m \udcff")
        return super().build(pipeline)


class OnlyIterates(Adapter):
    """Batches in stored order, with no queue and no depth."""

    name = "slices"
    capabilities = ("NumpySlices", "NumpySlices.shuffle", "batch")

    def build(self, pipeline):
        source, batching = pipeline.steps
        (columns,), (size,) = source.args, batching.args
        starts = range(0, len(columns["id"]), size)
        return [{name: c[i : i + size] for name, c in columns.items()} for i in starts]


class InventsABatch(OnlyIterates):
    def build(self, pipeline):
        batches = super().build(pipeline)
        return [*batches, batches[0]]
