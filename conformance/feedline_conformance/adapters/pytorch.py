"""The adapter for PyTorch's DataLoader: an indexable source, maps, then one batch step."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch.utils.data import DataLoader, DistributedSampler, StackDataset

from ..protocol.adapter import Adapter, Row, Unsupported
from ..protocol.pipeline import Pipeline


class TorchAdapter(Adapter):
    name = f"torch {torch.__version__}"
    capabilities = (
        "NumpySlices",
        "NumpySlices.shuffle",
        "NumpySlices.num_shards",
        "NumpySlices.shard_id",
        "map",
        "map.num_parallel_workers",
        "batch",
        "batch.drop_remainder",
    )

    def build(self, pipeline: Pipeline) -> Any:
        source, *steps = pipeline.steps
        rows: Any = StackDataset(**source.args[0])
        options: dict[str, Any] = {"batch_size": None, "num_workers": 0}
        for step in steps:
            if options["batch_size"] is not None:
                raise Unsupported(f"{step.name} after batch")
            if step.name == "map":
                functions, column = step.args
                for function in functions:
                    rows = _Mapped(rows, column, function.load())
                workers = step.options.get("num_parallel_workers", 0)
                options["num_workers"] = max(options["num_workers"], workers)
            else:
                options["batch_size"] = step.args[0]
                options["drop_last"] = step.options.get("drop_remainder", False)
        shuffle = source.options.get("shuffle", True)
        if "num_shards" in source.options:
            shards, rank = source.options["num_shards"], source.options["shard_id"]
            options["sampler"] = DistributedSampler(rows, shards, rank, shuffle, pipeline.seed)
        else:
            options["shuffle"] = shuffle
        return DataLoader(rows, generator=torch.Generator().manual_seed(pipeline.seed), **options)

    def open(self, dataset: Any, epochs: int) -> "_Epochs":
        return _Epochs(dataset)

    def convert(self, row: Any) -> Row:
        return {name: value.numpy() for name, value in row.items()}

    def query(self, dataset: Any, question: str) -> Any:
        return len(dataset) if question == "size" else super().query(dataset, question)


class _Mapped:
    def __init__(self, rows: Any, column: str, function: Callable[[Any], Any]) -> None:
        self._rows, self._column, self._function = rows, column, function

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Mapping[str, Any]:
        row = self._rows[index]
        return {**row, self._column: self._function(row[self._column])}


class _Epochs:
    """The loop that PyTorch's manual prescribes: `set_epoch`, then iterate."""

    def __init__(self, loader: Any) -> None:
        self._loader, self._epoch = loader, 0

    def __iter__(self) -> Iterator[Any]:
        if isinstance(self._loader.sampler, DistributedSampler):
            self._loader.sampler.set_epoch(self._epoch)
        self._epoch += 1
        yield from self._loader
