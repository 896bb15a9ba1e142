"""The adapter for feedline's own engine and cache."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from importlib.metadata import version
from typing import Any

import feedline as ds
from feedline import text, transforms, vision

from ..fixtures.server import FEEDLINE_CACHE
from ..protocol.adapter import Adapter, Row, Sparse
from ..protocol.pipeline import Cache, Function, Pipeline, Sampler, Schema, Step, Transform

_QUESTIONS: dict[str, Callable[[Any], Any]] = {
    "size": lambda dataset: dataset.get_dataset_size(),
    "batch_size": lambda dataset: dataset.get_batch_size(),
    "repeat_count": lambda dataset: dataset.get_repeat_count(),
    "shapes": lambda dataset: dataset.output_shapes(),
    "static_shapes": lambda dataset: dataset.output_shapes(estimate=True),
}


class FeedlineAdapter(Adapter):
    name = f"feedline {version('feedline')}"
    capabilities = ("*",)
    cache_command = FEEDLINE_CACHE

    def __init__(self) -> None:
        self._caches: dict[Cache, Any] = {}
        self._transfers = ExitStack()

    def build(self, pipeline: Pipeline) -> Any:
        ds.config.set_seed(pipeline.seed)
        ds.config.set_numa_enable(pipeline.settings.get("numa", False))
        source, *operators = pipeline.steps
        make = ds.range if source.name == "range" else getattr(ds, f"{source.name}Dataset")
        dataset = self._call(make, source)
        for step in operators:
            dataset = self._call(getattr(dataset, step.name), step)
        return dataset

    def open(self, dataset: Any, epochs: int) -> Iterable[Any]:
        reader: Iterable[Any] = dataset.create_dict_iterator(num_epochs=epochs)
        return reader

    def convert(self, row: Any) -> Row:
        return {
            name: Sparse(value.indices, value.values, value.dense_shape)
            if isinstance(value, ds.SparseTensor)
            else value
            for name, value in row.items()
        }

    def query(self, dataset: Any, question: str) -> Any:
        return _QUESTIONS[question](dataset)

    def get_next(self, reader: Any) -> Any:
        return reader.get_next()

    def stop(self, reader: Any) -> None:
        reader.stop()

    def cache_stat(self, cache: Cache) -> Mapping[str, int]:
        stat = self._translate(cache).get_stat()
        names = ("num_mem_cached", "num_disk_cached", "avg_cache_sz", "hits")
        return {name: getattr(stat, name) for name in names}

    def send(self, transfer: Any, epochs: int) -> Callable[[], Sequence[Any]]:
        self._transfers.callback(transfer.release)
        transfer.send(epochs)
        return ds.DeviceQueue.attach(transfer.queue_name).get

    def close(self) -> None:
        self._transfers.close()

    def _call(self, target: Callable[..., Any], call: Step | Transform) -> Any:
        options = {name: self._translate(value) for name, value in call.options.items()}
        if options.get("shuffle") in ("files", "global"):
            options["shuffle"] = ds.Shuffle[options["shuffle"].upper()]
        if "interpolation" in options:
            options["interpolation"] = vision.Inter[options["interpolation"].upper()]
        return target(*map(self._translate, call.args), **options)

    def _translate(self, value: Any) -> Any:
        match value:
            case list():
                return [self._translate(item) for item in value]
            case Pipeline():
                return self.build(value)
            case Transform(name=name):
                module = next((m for m in (transforms, text) if hasattr(m, name)), vision)
                return self._call(getattr(module, name), value)
            case Function(name="sparse"):
                function = value.load()
                return lambda column: ds.SparseTensor(*function(column))
            case Function():
                return transforms.not_random(value.load()) if value.pure else value.load()
            case Cache():
                if value not in self._caches:
                    self._caches[value] = ds.DatasetCache(**value.options)
                return self._caches[value]
            case Schema():
                schema = ds.Schema()
                for name, (dtype, shape) in value.columns.items():
                    schema.add_column(name, dtype, shape)
                return schema
            case Sampler():
                return _PythonSampler(value.order.load())
        return value


class _PythonSampler(ds.Sampler):
    def __init__(self, order: Callable[[int], Iterable[int]]) -> None:
        super().__init__()
        self._order = order

    def __iter__(self) -> Iterator[int]:
        return iter(self._order(self.dataset_size))
