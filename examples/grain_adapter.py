"""An adapter for Grain: `feedline-conform --engine grain_adapter:GrainAdapter`, in this folder."""

from importlib.metadata import version

import grain

from feedline_conformance import Adapter


class GrainAdapter(Adapter):
    protocol_version = 1
    name = f"grain {version('grain')}"
    capabilities = ("NumpySlices", "NumpySlices.shuffle", "NumpySlices.num_shards")
    capabilities += ("NumpySlices.shard_id", "map", "map.num_parallel_workers", "batch", "batch.*")

    def build(self, pipeline):
        source, *steps = pipeline.steps
        (columns,), options, threads = source.args, source.options, 0
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        dataset = grain.MapDataset.source(rows)
        if options.get("shuffle", True):
            dataset = dataset.shuffle(pipeline.seed)
        dataset = dataset[options.get("shard_id", 0) :: options.get("num_shards", 1)]
        for step in steps:
            if step.name == "map":
                functions, column = step.args
                for function in functions:
                    dataset = dataset.map(on_column(column, function.load()))
                threads = step.options.get("num_parallel_workers", threads)
            else:
                dataset = dataset.batch(*step.args, **step.options)
        return dataset, grain.ReadOptions(num_threads=threads)

    def open(self, dataset, epochs):
        return Epochs(*dataset)

    def query(self, dataset, question):
        return len(dataset[0]) if question == "size" else super().query(dataset, question)


def on_column(column, function):
    return lambda row: {**row, column: function(row[column])}


class Epochs:
    """To Grain, an epoch is a stretch of a repeated dataset."""

    def __init__(self, dataset, options):
        self.dataset, self.options, self.begun = dataset, options, 0

    def __iter__(self):
        start, self.begun = self.begun * len(self.dataset), self.begun + 1
        return iter(self.dataset.repeat(self.begun)[start:].to_iter_dataset(self.options))
