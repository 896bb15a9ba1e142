"""Engines that shuffle or shard wrongly."""

import secrets
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..adapters.native import FeedlineAdapter
from ..protocol.pipeline import Pipeline, Step
from .base import WRONG_VALUES, Mutant, with_options

_SAME_ORDER = r"only \d+ order"


class FreezesItsShuffle(Mutant):
    """Every epoch has the first one's order."""

    suspects, symptom = "determinism.reshuffle", _SAME_ORDER

    def frozen(self) -> bool:
        return bool(self.option("shuffle"))

    def epoch(self, rows: Iterator[Any], number: int) -> Iterable[Any]:
        if not self.frozen():
            return rows
        fresh = list(rows)
        if number == 0:
            self._first = fresh
        return self._first


class ForgetsSetEpoch(FreezesItsShuffle):
    """A shard, and only a shard, has the same rows in every epoch."""

    suspects, symptom = "determinism.shards", r"epochs dealt 1 set"

    def frozen(self) -> bool:
        return super().frozen() and bool(self.option("num_shards"))


class IgnoresTheSeed(Mutant):
    """Every seed gives the same orders."""

    suspects, symptom = "determinism.seed", _SAME_ORDER

    def rewrite(self, pipeline: Pipeline) -> Pipeline:
        return pipeline.seeded(0)


class SeedsFromEntropy(Mutant):
    """No run repeats another, whatever the seed."""

    suspects, symptom = "determinism.seed", WRONG_VALUES

    def rewrite(self, pipeline: Pipeline) -> Pipeline:
        return pipeline.seeded(secrets.randbits(31))


class AddsTheEpochToTheSeed(Mutant):
    """Seed 8 gives the orders of seed 7, one epoch earlier."""

    suspects, symptom = "determinism.next-seed", _SAME_ORDER

    def epoch(self, rows: Iterator[Any], number: int) -> Iterable[Any]:
        if not self.option("shuffle"):
            return rows
        reseeded = self.pipeline.seeded(self.pipeline.seed + number)
        return FeedlineAdapter.open(self, FeedlineAdapter.build(self, reseeded), 1)


class ShufflesWithReplacement(Mutant):
    """A shuffled epoch has the right length, but some rows twice and others never."""

    suspects, symptom = "determinism.reshuffle", "repeats rows"

    def epoch(self, rows: Iterator[Any], number: int) -> Iterable[Any]:
        if not self.option("shuffle"):
            return rows
        held = list(rows)
        return [held[n] for n in np.random.default_rng(number).choice(len(held), len(held))]


class ShufflesOnlyNeighbours(Mutant):
    """A shuffle moves rows only within windows of 32, so data sorted by class stays sorted."""

    suspects, symptom = "determinism.shuffle-mixes", "near where they are stored"

    def rewrite_step(self, step: Step) -> Step:
        return with_options(step, shuffle=False) if step.name == "NumpySlices" else step

    def epoch(self, rows: Iterator[Any], number: int) -> Iterable[Any]:
        if self.pipeline.steps[0].name != "NumpySlices" or not self.option("shuffle"):
            return rows
        held, generator = list(rows), np.random.default_rng([self.pipeline.seed, number])
        places = np.arange(len(held)) // 32 + generator.random(len(held))
        return [held[n] for n in np.argsort(places)]


class OverlapsShards(Mutant):
    """Every rank reads shard 0."""

    suspects, symptom = "determinism.shards", "shards overlap"

    def rewrite_step(self, step: Step) -> Step:
        return with_options(step, shard_id=0) if "shard_id" in step.options else step


class SeedsEachRankApart(Mutant):
    """Each rank cuts its shard from a permutation of its own."""

    suspects, symptom = "determinism.shards", "shards overlap"

    def rewrite(self, pipeline: Pipeline) -> Pipeline:
        return pipeline.seeded(pipeline.seed + (self.option("shard_id") or 0))


class LeavesShardsUneven(Mutant):
    """Shards are not padded, so ranks take different numbers of steps."""

    suspects, symptom = "determinism.shards", "the shards have"

    def rewrite_step(self, step: Step) -> Step:
        sharded = step.name == "NumpySlices" and "num_shards" in step.options
        return with_options(step, pad_shards=False) if sharded else step
