"""What a mutant is, and the usual places for its fault: the steps, or the rows."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, ClassVar

from ..adapters.native import FeedlineAdapter
from ..protocol.pipeline import Pipeline, Step

#: The symptom of a fault that puts other rows, or other values, in a row's place.
WRONG_VALUES = "values differ|order differs"
NO_ERROR = "the engine raised nothing"


class Mutant(FeedlineAdapter):
    """feedline with one fault, which the class's docstring describes."""

    #: Selects the scenarios to try first.
    suspects: ClassVar[str]
    #: A regular expression. Only a failure whose reason matches it is put down to the fault.
    symptom: ClassVar[str]

    @classmethod
    def label(cls) -> str:
        return re.sub(r"(?<=.)(?=[A-Z])", "-", cls.__name__).lower()

    def build(self, pipeline: Pipeline) -> Any:
        self.pipeline = pipeline
        return super().build(self.rewrite(pipeline))

    def rewrite(self, pipeline: Pipeline) -> Pipeline:
        """What the engine is asked to build instead."""
        return replace(pipeline, steps=tuple(map(self.rewrite_step, pipeline.steps)))

    def rewrite_step(self, step: Step) -> Step:
        return step

    def open(self, dataset: Any, epochs: int) -> Iterable[Any]:
        return _Reader(self, super().open(dataset, epochs))

    def epoch(self, rows: Iterator[Any], number: int) -> Iterable[Any]:
        """What the caller gets instead of an epoch's rows."""
        return rows

    def option(self, name: str) -> Any:
        """An option of the latest pipeline, from the first step that has it."""
        return next((s.options[name] for s in self.pipeline.steps if name in s.options), None)


class EndsOnError(Mutant):
    """An error whose text matches `words` passes for the end of the data."""

    words: ClassVar[str]
    symptom = NO_ERROR

    def epoch(self, rows: Iterator[Any], number: int) -> Iterable[Any]:
        try:
            yield from rows
        except Exception as error:
            if not re.search(self.words, str(error), re.IGNORECASE):
                raise


def with_options(step: Step, **options: Any) -> Step:
    """`None` takes an option away."""
    return Step.of(step.name, *step.args, **{**step.options, **options})


class _Reader:
    def __init__(self, mutant: Mutant, reader: Iterable[Any]) -> None:
        self._mutant, self._reader, self._epochs = mutant, reader, 0

    def __iter__(self) -> Iterator[Any]:
        self._epochs += 1
        return iter(self._mutant.epoch(iter(self._reader), self._epochs - 1))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reader, name)
