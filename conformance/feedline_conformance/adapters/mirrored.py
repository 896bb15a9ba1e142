"""What the engines with `mindspore.dataset`'s API share: descriptions already use their names."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ClassVar

from ..protocol.adapter import Adapter
from ..protocol.pipeline import Cache, Function, Pipeline, Sampler, Schema, Step, Transform

_PREFETCH_SIZE = 16  # the default of both engines
_QUESTIONS: dict[str, Callable[[Any], Any]] = {
    "size": lambda dataset: dataset.get_dataset_size(),
    "batch_size": lambda dataset: dataset.get_batch_size(),
    "repeat_count": lambda dataset: dataset.get_repeat_count(),
    "shapes": lambda dataset: dataset.output_shapes(),
    "static_shapes": lambda dataset: dataset.output_shapes(estimate=True),
}


class MirroredAdapter(Adapter):
    #: The engine's module, with `vision`, `transforms` and `text` imported.
    api: ClassVar[Any]
    statistics: ClassVar[tuple[str, ...]] = ("num_mem_cached", "num_disk_cached", "avg_cache_sz")

    def __init__(self) -> None:
        self._caches: dict[Cache, Any] = {}

    def build(self, pipeline: Pipeline) -> Any:
        self.api.config.set_seed(pipeline.seed)
        self.api.config.set_numa_enable(pipeline.settings.get("numa", False))
        self.api.config.set_prefetch_size(pipeline.settings.get("prefetch_size", _PREFETCH_SIZE))
        source, *operators = pipeline.steps
        name = source.name if source.name == "range" else f"{source.name}Dataset"
        dataset = self._call(getattr(self.api, name), source)
        for step in operators:
            dataset = self._call(getattr(dataset, step.name), step)
        return dataset

    def open(self, dataset: Any, epochs: int) -> Iterable[Any]:
        reader: Iterable[Any] = dataset.create_dict_iterator(num_epochs=epochs, output_numpy=True)
        return reader

    def query(self, dataset: Any, question: str) -> Any:
        return _QUESTIONS[question](dataset)

    def stop(self, reader: Any) -> None:
        reader.stop()

    def cache_stat(self, cache: Cache) -> Mapping[str, int]:
        stat = self._translate(cache).get_stat()
        return {name: getattr(stat, name) for name in self.statistics}

    def _call(self, target: Callable[..., Any], call: Step | Transform) -> Any:
        options = {name: self._translate(value) for name, value in call.options.items()}
        if options.get("shuffle") in ("files", "global"):
            options["shuffle"] = self.api.Shuffle[options["shuffle"].upper()]
        if "interpolation" in options:
            options["interpolation"] = self.api.vision.Inter[options["interpolation"].upper()]
        return target(*map(self._translate, call.args), **options)

    def _translate(self, value: Any) -> Any:
        api = self.api
        match value:
            case list():
                return [self._translate(item) for item in value]
            case Pipeline():
                return self.build(value)
            case Transform(name=name):
                module = next(m for m in (api.transforms, api.text, api.vision) if hasattr(m, name))
                return self._call(getattr(module, name), value)
            case Function():
                return api.transforms.not_random(value.load()) if value.pure else value.load()
            case Cache():
                if value not in self._caches:
                    make = api.DatasetCache if value.options else api.DatasetCache.local
                    self._caches[value] = make(**value.options)
                return self._caches[value]
            case Schema():
                schema = api.Schema()
                for name, (dtype, shape) in value.columns.items():
                    schema.add_column(name, dtype, shape)
                return schema
            case Sampler():
                return self._sampler(value.order.load())
        return value

    def _sampler(self, order: Callable[[int], Iterable[int]]) -> Any:
        def rows(sampler: Any) -> Iterator[int]:
            return iter(order(sampler.dataset_size))

        return type("PythonSampler", (self.api.Sampler,), {"__iter__": rows})()
