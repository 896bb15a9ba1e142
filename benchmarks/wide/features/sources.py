"""The sources. Files are read in stored order, so that the rows can be compared."""

import tarfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import data, files
from ..case import ROWS, Feature, Size


def in_files(
    name: str, paths: Callable[[Size], Any], options: dict[str, Any] | None = None, **traits: Any
) -> Feature:
    def build(ds: Any, size: Size) -> Any:
        found = paths(size)
        arguments = found if isinstance(found, tuple) else [found]
        return getattr(ds, name.split()[0])(*arguments, shuffle=False, **options or {})

    return Feature(name, build, **traits)


def _epoch_rows(size: Size) -> int:
    """Where a format fixes the row, it is the epoch that grows tenfold."""
    return size.population // 20


def fixed_rows(name: str, folder: Callable[[], str]) -> Feature:
    def build(ds: Any, size: Size) -> Any:
        return getattr(ds, name)(folder(), "train", _epoch_rows(size), shuffle=False)

    return Feature(name, build)


def _random_rows(ds: Any, size: Size) -> Any:
    schema = ds.Schema()
    schema.add_column("x", "uint8", [4 * size.values])
    return ds.RandomDataset(ROWS, schema)


def _indexed(inputs: Callable[[Size], Any]) -> Callable[[Any, Size], Any]:
    return lambda ds, size: data.labelled(ds, list(inputs(size)))


def _generated(inputs: Callable[[Size], Any]) -> Callable[[Any, Size], Any]:
    def build(ds: Any, size: Size) -> Any:
        values = inputs(size)
        return ds.GeneratorDataset(lambda: ((each,) for each in values), ["x"], shuffle=False)

    return build


def _csv(ds: Any, size: Size) -> Any:
    path, defaults = files.csv(size)
    names = [f"c{at}" for at in range(len(defaults))]
    return ds.CSVDataset(path, column_defaults=defaults, column_names=names, shuffle=False)


def _ragged_tfrecord(ds: Any, size: Size) -> Any:
    # With no step between them, MindSpore stacks records before it pads them, and fails.
    return ds.TFRecordDataset(*files.tfrecord(size, True), shuffle=False).rename("x", "values")


def _parquet_by_hand(ds: Any, size: Size) -> Any:
    import pyarrow.parquet

    path = files.parquet(size)

    def rows() -> Iterator[tuple[Any, ...]]:
        for batch in pyarrow.parquet.ParquetFile(path).iter_batches():
            x = batch["x"].flatten().to_numpy().reshape(len(batch), -1)
            yield from zip(x, batch["text"].to_pylist(), strict=True)

    return ds.GeneratorDataset(rows, ["x", "text"], shuffle=False)


def _tar_by_hand(ds: Any, size: Size) -> Any:
    path = files.tar(size)

    def rows() -> Iterator[tuple[Any, ...]]:
        with tarfile.open(path, "r:") as archive:
            contents = (archive.extractfile(member).read() for member in archive)
            for photo in contents:
                yield np.frombuffer(photo, np.uint8), int(next(contents))

    return ds.GeneratorDataset(rows, ["jpg", "cls"], shuffle=False)


IN_MEMORY = [
    Feature("NumpySlicesDataset", lambda ds, size: data.source(ds, x=data.numbers(size))),
    Feature("NumpySlicesDataset strings", lambda ds, size: data.source(ds, x=data.tokens(size))),
    Feature(
        "NumpySlicesDataset shuffled images",
        lambda ds, size: ds.NumpySlicesDataset(data.images(size), ["x"], shuffle=True),
        images=True,
        random=True,
    ),
    Feature("GeneratorDataset list", _indexed(data.numbers)),
    Feature("GeneratorDataset list of strings", _indexed(lambda s: data.sentences(s).tolist())),
    Feature("GeneratorDataset list of images", _indexed(data.images), images=True),
    Feature("GeneratorDataset generator", _generated(data.numbers)),
    Feature("GeneratorDataset ragged generator", _generated(data.ragged_numbers), ragged=True),
    Feature("RandomDataset", _random_rows, random=True),
    Feature(
        "Dataset.range",
        lambda ds, size: ds.range(_epoch_rows(size)),
        lambda ds, size: data.source(ds, value=np.arange(_epoch_rows(size))),
    ),
]

RECORDS = [
    in_files("TextFileDataset", files.text),
    Feature("CSVDataset", _csv),
    in_files("CLUEDataset", files.clue),
    in_files("TFRecordDataset", files.tfrecord),
    Feature("TFRecordDataset ragged", _ragged_tfrecord, ragged=True),
    in_files("ParquetDataset", files.parquet, mindspore=_parquet_by_hand),
    in_files("MindDataset", files.mindrecord),
    in_files("MindDataset ragged", lambda size: files.mindrecord(size, True), ragged=True),
]

ENCODED = {"images": True, "ragged": True}
IMAGES = [
    fixed_rows("MnistDataset", lambda: files.mnist(10_000)),
    fixed_rows("Cifar10Dataset", lambda: files.cifar("data_batch_1.bin", 10_000, 1)),
    fixed_rows("Cifar100Dataset", lambda: files.cifar("train.bin", 50_000, 2)),
    in_files("ImageFolderDataset", files.image_folder, **ENCODED),
    in_files("ImageFolderDataset decoded", files.image_folder, {"decode": True}, images=True),
    in_files(
        "WebDataset", files.tar, {"columns_list": ["jpg", "cls"]}, mindspore=_tar_by_hand, **ENCODED
    ),
    in_files("ManifestDataset", files.manifest, **ENCODED),
    in_files("CelebADataset", files.celeba, **ENCODED),
    in_files("VOCDataset", files.voc, {"task": "Detection"}, **ENCODED),
    in_files("CocoDataset", files.coco, **ENCODED),
]

FEATURES = [*IN_MEMORY, *RECORDS, *IMAGES]
