"""Engines that lose, repeat or alter rows."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np

from ..protocol.adapter import Row
from ..protocol.pipeline import Step
from .base import WRONG_VALUES, Mutant, with_options


class DropsTheLastRow(Mutant):
    """Each epoch ends one row early."""

    suspects, symptom = "determinism", r"\d+ rows, expected|is missing"

    def epoch(self, rows: Iterator[Any], number: int) -> Iterable[Any]:
        return (row for row, _ in pairwise(rows))


class LosesARowBetweenEpochs(Mutant):
    """The row fetched ahead at an epoch's end is thrown away, so only the first epoch is whole."""

    suspects, symptom = "determinism", r"\d+ rows, expected"

    def epoch(self, rows: Iterator[Any], number: int) -> Iterable[Any]:
        return islice(rows, min(number, 1), None)


class WorkersRepeatTheData(Mutant):
    """Every worker reads all of the data, instead of its share."""

    suspects, symptom = "determinism.workers", r"\d+ rows, expected"

    def epoch(self, rows: Iterator[Any], number: int) -> Iterable[Any]:
        return (row for row in rows for _ in range(self.option("num_parallel_workers") or 1))


class DeliversInCompletionOrder(Mutant):
    """With several workers, one row overtakes another."""

    suspects, symptom = "determinism.workers", WRONG_VALUES

    def epoch(self, rows: Iterator[Any], number: int) -> Iterable[Any]:
        if (self.option("num_parallel_workers") or 1) == 1:
            return rows
        return chain(reversed(list(islice(rows, 2))), rows)


class AlwaysDropsTheRemainder(Mutant):
    """A short last batch is dropped, whatever was asked."""

    suspects, symptom = "determinism", r"\d+ rows, expected|is missing"

    def rewrite_step(self, step: Step) -> Step:
        return with_options(step, drop_remainder=True) if step.name == "batch" else step


class ForgetsShardsInItsSize(Mutant):
    """The reported size is that of the whole dataset, not of the shard."""

    suspects, symptom = "determinism.size", r"\(12, 4\) == \(4, 4\)"

    def query(self, dataset: Any, question: str) -> Any:
        answer = super().query(dataset, question)
        return answer * (self.option("num_shards") or 1) if question == "size" else answer


class _AltersArrays(Mutant):
    def convert(self, row: Any) -> Row:
        return {
            name: self.alter(name, value) if isinstance(value, np.ndarray) else value
            for name, value in super().convert(row).items()
        }

    def alter(self, column: str, value: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class WidensIntegers(_AltersArrays):
    """int32 arrives as int64, with the same values."""

    suspects, symptom = "determinism", "dtype is int64"

    def alter(self, column: str, value: np.ndarray) -> np.ndarray:
        return value.astype(np.int64) if value.dtype == np.int32 else value


class SqueezesUnitAxes(_AltersArrays):
    """An axis of length 1 disappears."""

    suspects, symptom = "tfrecord.rank", "shape is"

    def alter(self, column: str, value: np.ndarray) -> np.ndarray:
        return value.squeeze()


class DecodesToBgr(_AltersArrays):
    """Images come in OpenCV's channel order."""

    suspects, symptom = "map.basic", WRONG_VALUES

    def alter(self, column: str, value: np.ndarray) -> np.ndarray:
        return value[..., ::-1] if column == "image" and value.shape[-1:] == (3,) else value


class ReusesItsBuffer(_AltersArrays):
    """Each batch overwrites the one before it."""

    suspects, symptom = "determinism", WRONG_VALUES

    def __init__(self) -> None:
        super().__init__()
        self._buffers: dict[object, np.ndarray] = {}

    def alter(self, column: str, value: np.ndarray) -> np.ndarray:
        buffer = self._buffers.setdefault((column, value.shape, value.dtype), value.copy())
        buffer[...] = value
        return buffer


class ComputesInHalfPrecision(_AltersArrays):
    """float32 results have passed through float16."""

    suspects, symptom = "determinism", WRONG_VALUES

    def alter(self, column: str, value: np.ndarray) -> np.ndarray:
        return value.astype(np.float16).astype(np.float32) if value.dtype == np.float32 else value
