"""Engines with one fault each, made by wrapping the real one."""

import os
import threading
from dataclasses import replace

import numpy as np

from feedline_conformance import Cache, Step
from feedline_conformance.adapters.native import FeedlineAdapter


class DropsTheLastRow(FeedlineAdapter):
    def open(self, dataset, epochs):
        return list(super().open(dataset, 1))[:-1]


class WidensIntegers(FeedlineAdapter):
    def convert(self, row):
        return {**row, "label": row["label"].astype(np.int64)}


class ReusesItsBuffer(FeedlineAdapter):
    buffer = np.empty((6, 8, 3), np.uint8)

    def convert(self, row):
        self.buffer[...] = row["image"]
        return {**row, "image": self.buffer}


class FreezesItsShuffle(FeedlineAdapter):
    def open(self, dataset, epochs):
        return list(super().open(dataset, 1))


class ChangesOptions(FeedlineAdapter):
    def build(self, pipeline):
        steps = [Step.of(s.name, *s.args, **self.change(dict(s.options))) for s in pipeline.steps]
        return super().build(replace(pipeline, steps=tuple(steps)))


class OverlapsShards(ChangesOptions):
    def change(self, options):
        return {**options, "shard_id": 0} if "shard_id" in options else options


class StoresNothing(ChangesOptions):
    """It claims to hold the rows, so only the count of calls can tell."""

    def change(self, options):
        return {name: value for name, value in options.items() if not isinstance(value, Cache)}

    def cache_stat(self, cache):
        return {"num_mem_cached": 6, "num_disk_cached": 0, "avg_cache_sz": 148}


class ServesStaleRows(FeedlineAdapter):
    first = None

    def open(self, dataset, epochs):
        rows = list(super().open(dataset, 1))
        self.first = self.first or rows
        return self.first


class HangsWhenDry(FeedlineAdapter):
    def send(self, transfer, epochs):
        get = super().send(transfer, epochs)

        def get_or_hang():
            try:
                return get()
            except RuntimeError:
                threading.Event().wait()

        return get_or_hang


class HangsWithAServer(FeedlineAdapter):
    def open(self, dataset, epochs):
        with open(os.environ["HANGING_FLAG"], "w"):
            threading.Event().wait()
