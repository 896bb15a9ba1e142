"""The adapter for tf.data. It has no cache server, and its cache lives in one process."""

import json
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from ..protocol.adapter import Adapter, Row, Unsupported
from ..protocol.pipeline import Function, Pipeline, Schema, Step
from ..protocol.sparse import Sparse

Dataset = tf.data.Dataset
Columns = dict[str, Any]

_CAPABILITIES = """
    range Generator NumpySlices NumpySlices.shuffle NumpySlices.num_shards NumpySlices.shard_id
    TFRecord TFRecord.schema TFRecord.columns_list TFRecord.compression_type TFRecord.shuffle
    TFRecord.num_samples TFRecord.num_shards TFRecord.shard_id
    map map.num_parallel_workers map.cache local_cache batch batch.drop_remainder
    map_and_batch map_and_batch.* repeat shuffle skip prefetch device_que sparse
"""


class TfDataAdapter(Adapter):
    name = f"tf.data {tf.__version__}"
    capabilities = tuple(_CAPABILITIES.split())

    def __init__(self) -> None:
        self._shared_iterators: dict[int, Any] = {}
        self._lock = threading.Lock()

    def build(self, pipeline: Pipeline) -> Any:
        source, *steps = pipeline.steps
        dataset = _source(source, pipeline.seed)
        for step in steps:
            dataset = _apply(dataset, step, pipeline.seed)
        return dataset

    def convert(self, row: Any) -> Row:
        return {
            name: Sparse(value.indices.numpy(), value.values.numpy(), value.dense_shape.numpy())
            if isinstance(value, tf.SparseTensor)
            else value.numpy()
            for name, value in row.items()
        }

    def query(self, dataset: Any, question: str) -> Any:
        if question == "size" and (size := int(dataset.cardinality())) >= 0:
            return size
        if question in ("shapes", "static_shapes"):
            return [spec.shape.as_list() for spec in dataset.element_spec.values()]
        return super().query(dataset, question)

    def get_next(self, reader: Any) -> Any:
        with self._lock:  # guards the making of the iterator; fetches are not serialised
            if id(reader) not in self._shared_iterators:
                self._shared_iterators[id(reader)] = iter(reader)
        return next(self._shared_iterators[id(reader)])

    def send(self, transfer: Any, epochs: int) -> Callable[[], Sequence[Any]]:
        queue = iter(transfer.repeat(epochs).apply(tf.data.experimental.prefetch_to_device("CPU")))
        return lambda: list(self.convert(queue.get_next()).values())


def _source(step: Step, seed: int) -> Any:
    match step.name, step.args:
        case "range", (count,):
            return Dataset.range(count).map(lambda value: {"value": value})
        case "Generator", (function, (column,)):
            values = [tf.convert_to_tensor(np.asarray(value)) for value in function.args[0] or [0]]
            shapes = {tuple(value.shape) for value in values}
            spec = tf.TensorSpec(shapes.pop() if len(shapes) == 1 else None, values[0].dtype)
            rows = Dataset.from_generator(function.load(), output_signature=(spec,))
            return rows.map(lambda value: {column: value})
        case "TFRecord", _:
            return _records(step, seed)
    slices = Dataset.from_tensor_slices(step.args[0])
    return _select(slices, step.options, step.options.get("shuffle", True), seed)


def _select(dataset: Any, options: Mapping[str, Any], shuffle: bool, seed: int) -> Any:
    if shuffle:
        dataset = dataset.shuffle(dataset.cardinality(), seed)
    if "num_shards" in options:
        dataset = dataset.shard(options["num_shards"], options["shard_id"])
    return dataset


def _records(step: Step, seed: int) -> Any:
    options = step.options
    shuffle = options.get("shuffle", "global")
    if shuffle not in (False, "files"):
        raise Unsupported("a global shuffle of TFRecord files")
    columns = _declared_columns(options.get("schema"))
    wanted = {name: columns[name] for name in options.get("columns_list", columns)}
    files = _select(Dataset.list_files(step.args[0], shuffle=False), options, shuffle, seed)
    records = tf.data.TFRecordDataset(files, options.get("compression_type"))
    return records.take(options.get("num_samples", -1)).map(partial(_parse, wanted))


def _declared_columns(schema: Schema | str | None) -> Mapping[str, tuple[str, list[int]]]:
    if schema is None:
        raise Unsupported("TFRecord without a schema")
    if isinstance(schema, Schema):
        return schema.columns
    declared = json.loads(Path(schema).read_bytes())
    columns = {name: (c["type"], c.get("shape", [])) for name, c in declared["columns"].items()}
    if "numRows" in declared or any(-1 in shape for _, shape in columns.values()):
        raise Unsupported("a schema's numRows and padding")
    return columns


def _parse(columns: Mapping[str, tuple[str, list[int]]], record: Any) -> Columns:
    def stored(dtype: str, shape: list[int]) -> Any:
        if dtype == "uint8":
            return tf.io.FixedLenFeature([], tf.string)
        return tf.io.FixedLenFeature(shape, tf.float32 if dtype.startswith("float") else tf.int64)

    found = tf.io.parse_single_example(record, {n: stored(*c) for n, c in columns.items()})
    return {
        name: tf.reshape(tf.io.decode_raw(found[name], tf.uint8), shape)
        if dtype == "uint8"
        else tf.cast(found[name], dtype)
        for name, (dtype, shape) in columns.items()
    }


def _apply(dataset: Any, step: Step, seed: int) -> Any:
    match step.name, step.args:
        case "map", (functions, column):
            for function in functions:
                call = partial(_call, function, [column])
                dataset = dataset.map(call, step.options.get("num_parallel_workers"))
            return dataset.cache() if "cache" in step.options else dataset
        case "map_and_batch", (function, size):
            call = partial(_call, function, list(dataset.element_spec))
            return dataset.apply(tf.data.experimental.map_and_batch(call, size, **step.options))
        case "shuffle", (size,):
            return dataset.shuffle(size, seed)
        case "device_que", _:
            return dataset  # `send` adds the queue, since it must be the last step
    return getattr(dataset, step.name)(*step.args, **step.options)


def _call(function: Function, names: list[str], row: Columns) -> Columns:
    """Run a Python callable in the graph, which must be told the types of its results."""
    inputs = [row[name] for name in names]
    if function.name == "sparse":
        parts = tf.numpy_function(function.load(), inputs, [tf.int64] * 3)
        shaped = map(tf.ensure_shape, parts, ([None, 1], [None], [1]))
        return {**row, names[0]: tf.SparseTensor(*shaped)}
    results = tf.nest.flatten(tf.numpy_function(function.load(), inputs, [i.dtype for i in inputs]))
    for result, given in zip(results, inputs, strict=True):
        result.set_shape([1] if function.name == "square_as_vector" else given.shape)
    return {**row, **dict(zip(names, results, strict=True))}
