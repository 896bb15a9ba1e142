"""Engines that shuffle or shard wrongly."""

import secrets
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from ..protocol.pipeline import Pipeline, Step
from .base import WRONG_VALUES, Mutant, with_options

_SAME_ORDER = r"only \d+ order|\d+ orders in"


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

    suspects = "faults.as-uncached.mappable-shard"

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

    suspects, symptom = "determinism.seed", _SAME_ORDER

    def epoch(self, rows: Iterator[Any], number: int) -> Iterable[Any]:
        if not self.option("shuffle"):
            return rows
        for _ in rows:
            pass
        reseeded = self.pipeline.seeded(self.pipeline.seed + number)
        plain = super(Mutant, self)
        return plain.open(plain.build(reseeded), 1)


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

    suspects, symptom = "determinism", "near where they are stored"

    def rewrite_step(self, step: Step) -> Step:
        return with_options(step, shuffle=False) if step.name == "NumpySlices" else step

    def epoch(self, rows: Iterator[Any], number: int) -> Iterable[Any]:
        shuffles = self.pipeline.steps[0].name == "NumpySlices" and self.option("shuffle")
        generator = np.random.default_rng([self.pipeline.seed, number])
        while window := list(islice(rows, 32 if shuffles else 1)):
            yield from (window[n] for n in generator.permutation(len(window)))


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
