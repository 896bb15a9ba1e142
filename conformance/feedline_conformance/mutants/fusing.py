"""Engines whose fused map and batch goes wrong."""

import threading
from dataclasses import replace
from typing import Any

import numpy as np

from ..protocol.adapter import Row
from ..protocol.pipeline import Step
from ..protocol.sparse import Sparse
from .base import WRONG_VALUES, EndsOnError, Mutant, with_options


class SwallowsSourceErrors(EndsOnError):
    """An exception in a generator ends the data quietly."""

    suspects, words = "map_and_batch.source-error", "generator"


class KeepsTheRemainder(Mutant):
    """The fused operator ignores `drop_remainder`."""

    suspects, symptom = "map_and_batch.remainder", r"\d+ rows, expected"

    def rewrite_step(self, step: Step) -> Step:
        return with_options(step, drop_remainder=None) if step.name == "map_and_batch" else step


class ClampsABatchSizeOfZero(Mutant):
    """A batch size of 0 is taken for 1."""

    suspects, symptom = "map_and_batch.order.default", "raised nothing"

    def rewrite_step(self, step: Step) -> Step:
        if step.name != "map_and_batch":
            return step
        function, size = step.args
        return replace(step, args=(function, max(size, 1)))


class RacesBetweenConsumers(Mutant):
    """Now and then, two threads that fetch at once get the same batch."""

    suspects, symptom = "map_and_batch.threads", WRONG_VALUES

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._given: list[Any] = []

    def get_next(self, reader: Any) -> Any:
        with self._lock:
            batch = super().get_next(reader)
            self._given.append(self._given[-1] if len(self._given) % 70 == 69 else batch)
            return self._given[-1]


class ForgetsSparseRowNumbers(Mutant):
    """In a sparse batch, every value claims to belong to row 0."""

    suspects, symptom = "map_and_batch.sparse", WRONG_VALUES

    def convert(self, row: Any) -> Row:
        return {
            name: value._replace(indices=np.zeros_like(value.indices))
            if isinstance(value, Sparse)
            else value
            for name, value in super().convert(row).items()
        }
