"""Connects Grain to the core conformance scenarios; docs/engines.md says how to run it."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import grain

from feedline_conformance import Adapter, Pipeline, Unsupported

SOURCE = {"NumpySlices", "NumpySlices.shuffle", "NumpySlices.num_shards", "NumpySlices.shard_id"}


def on_column(function: Callable[[Any], Any], column: str, row: dict[str, Any]) -> dict[str, Any]:
    return {**row, column: function(row[column])}


class Epochs:
    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline, self.numbers = pipeline, count()

    def __iter__(self) -> Any:
        workers = [step.options.get("num_parallel_workers", 0) for step in self.pipeline.steps]
        reading = grain.ReadOptions(num_threads=max(workers)) if any(workers) else None
        return iter(self.epoch(next(self.numbers)).to_iter_dataset(reading))

    def epoch(self, number: int) -> Any:
        source, *steps = self.pipeline.steps
        names, arrays = zip(*source.args[0].items(), strict=True)
        rows = [dict(zip(names, row, strict=True)) for row in zip(*arrays, strict=True)]
        data = grain.MapDataset.source(rows)
        if source.options.get("shuffle", True):
            data = data.shuffle(self.pipeline.seed)
        data = data.repeat()[number * len(rows) : (number + 1) * len(rows)]  # repeat reshuffles
        data = data[source.options.get("shard_id") :: source.options.get("num_shards")]
        for step in steps:
            if step.name == "map":
                for function in step.args[0]:
                    data = data.map(partial(on_column, function.load(), step.args[1]))
            else:
                data = data.batch(*step.args, **step.options)
        return data


class GrainAdapter(Adapter):
    name = f"Grain {grain.__version__}"
    capabilities = SOURCE | {"map", "map.num_parallel_workers", "batch", "batch.drop_remainder"}

    def build(self, pipeline: Pipeline) -> Pipeline:
        return pipeline

    def open(self, dataset: Pipeline, epochs: int) -> Epochs:
        return Epochs(dataset)

    def query(self, dataset: Pipeline, question: str) -> int:
        if question != "size":
            raise Unsupported(question)
        return len(Epochs(dataset).epoch(0))
