"""Writes each source's files, once for all contenders."""

import functools
import json
import os
import struct
import tarfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ..tfrecords import record
from . import data
from .case import ROWS, Size


def once(write: Callable[..., Any]) -> Callable[..., Any]:
    """Gives `write` a folder of its own, and remembers the dataset arguments that it returns."""

    @functools.wraps(write)
    def written(*arguments: Any) -> Any:
        parts = [str(getattr(each, "name", each)) for each in arguments]
        folder = Path(os.environ["WIDE_INPUTS"], "-".join([write.__name__, *parts]))
        note = folder.with_name(f"{folder.name}.json")
        if not note.exists():
            folder.mkdir(exist_ok=True)
            note.write_text(json.dumps(write(folder, *arguments), default=str))
        found = json.loads(note.read_text())
        return tuple(found) if isinstance(found, list) else found

    return written


def _write(path: Path, content: Any) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else bytes(content))
    return path


def _lines(path: Path, lines: Iterable[str]) -> Path:
    return _write(path, "".join(f"{line}\n" for line in lines))


@once
def text(folder: Path, size: Size) -> Path:
    return _lines(folder / "lines.txt", data.sentences(size))


@once
def csv(folder: Path, size: Size) -> tuple[Path, list[Any]]:
    """A sentence, and as many numbers as it can have words."""
    numbers = data.numbers(size)[:, : size.words // 2].tolist()
    rows = (
        ",".join([sentence, *map(str, row), *(str(each / 8) for each in row)])
        for sentence, row in zip(data.sentences(size), numbers, strict=True)
    )
    return _lines(folder / "rows.csv", rows), ["", *[0] * len(numbers[0]), *[0.0] * len(numbers[0])]


@once
def clue(folder: Path, size: Size) -> Path:
    pairs = zip(data.sentences(size), data.sentences(size)[::-1], strict=True)
    rows = ({"sentence1": one, "sentence2": other, "label": "1"} for one, other in pairs)
    return _lines(folder / "train.json", (json.dumps(row, ensure_ascii=False) for row in rows))


def _records(size: Size, ragged: bool) -> list[dict[str, Any]]:
    values = (data.ragged_numbers if ragged else data.numbers)(size)
    rows = zip(values, data.labels(ROWS).tolist(), strict=True)
    return [{"x": x.astype(np.int64), "label": label} for x, label in rows]


@once
def tfrecord(folder: Path, size: Size, ragged: bool = False) -> tuple[Path, Path]:
    rows = ({**row, "label": np.array([row["label"]])} for row in _records(size, ragged))
    columns = {name: {"type": "int64", "rank": 1} for name in ("label", "x")}
    schema = _write(folder / "schema.json", json.dumps({"columns": columns}))
    return _write(folder / "rows.tfrecord", b"".join(map(record, rows))), schema


@once
def mindrecord(folder: Path, size: Size, ragged: bool = False) -> Path:
    from mindspore.mindrecord import FileWriter

    writer = FileWriter(str(path := folder / "rows.mindrecord"))
    writer.add_schema({"x": {"type": "int64", "shape": [-1]}, "label": {"type": "int32"}})
    writer.write_raw_data(_records(size, ragged))
    writer.commit()
    return path


@once
def parquet(folder: Path, size: Size) -> Path:
    import pyarrow.parquet

    columns = {"x": list(data.numbers(size)), "text": data.sentences(size).tolist()}
    pyarrow.parquet.write_table(pyarrow.table(columns), path := folder / "rows.parquet")
    return path


@once
def tar(folder: Path, size: Size) -> Path:
    with tarfile.open(path := folder / "rows.tar", "w", format=tarfile.USTAR_FORMAT) as archive:
        for photo, label in zip(_photos(folder, size), data.labels(size.images), strict=True):
            for member in (photo, _write(photo.with_suffix(".cls"), str(label))):
                archive.add(member, member.name)
    return path


@once
def mnist(folder: Path, count: int) -> Path:
    pixels = np.random.default_rng(0).bytes(count * 28 * 28)
    labels = data.labels(count).astype(np.uint8).tobytes()
    _write(folder / "train-images-idx3-ubyte", struct.pack(">4I", 2051, count, 28, 28) + pixels)
    _write(folder / "train-labels-idx1-ubyte", struct.pack(">2I", 2049, count) + labels)
    return folder


@once
def cifar(folder: Path, name: str, count: int, label_bytes: int) -> Path:
    records = np.random.default_rng(0).integers(0, 256, (count, label_bytes + 3072), np.uint8)
    records[:, :label_bytes] %= data.CLASSES
    records.tofile(folder / name)
    return folder


def _photos(folder: Path, size: Size) -> list[Path]:
    return [_write(folder / f"{at:04}.jpg", file) for at, file in enumerate(data.jpegs(size))]


@once
def image_folder(folder: Path, size: Size) -> Path:
    for at, file in enumerate(data.jpegs(size)):
        _write(folder / f"class{at % data.CLASSES}" / f"{at:04}.jpg", file)
    return folder


@once
def manifest(folder: Path, size: Size) -> Path:
    def line(at: int, photo: Path) -> str:
        label = {"type": "modelarts/image_classification", "name": f"class{at % data.CLASSES}"}
        return json.dumps({"source": str(photo), "usage": "train", "annotation": [label]})

    return _lines(folder / "rows.manifest", map(line, range(size.images), _photos(folder, size)))


@once
def celeba(folder: Path, size: Size) -> Path:
    rows = [f"{photo.name} {' '.join(['1', '-1'] * 20)}" for photo in _photos(folder, size)]
    titles = " ".join(f"Attribute_{at}" for at in range(40))
    _lines(folder / "list_attr_celeba.txt", [str(len(rows)), titles, *rows])
    return folder


@once
def voc(folder: Path, size: Size) -> Path:
    def entry(x: float, y: float, width: float, height: float) -> str:
        corners = {"xmin": x + 1, "ymin": y + 1, "xmax": x + width, "ymax": y + height}
        box = "".join(f"<{tag}>{value:.0f}</{tag}>" for tag, value in corners.items())
        return f"<object><name>cat</name><bndbox>{box}</bndbox></object>"

    names = [photo.stem for photo in _photos(folder / "JPEGImages", size)]
    for name, boxes in zip(names, data.boxes(size), strict=True):
        entries = "".join(entry(*box) for box in boxes)
        _write(folder / "Annotations" / f"{name}.xml", f"<annotation>{entries}</annotation>")
    _lines(folder / "ImageSets/Main/train.txt", names)
    return folder


@once
def coco(folder: Path, size: Size) -> tuple[Path, Path]:
    photos = _photos(folder / "images", size)
    boxes = enumerate(data.boxes(size).reshape(-1, 4).tolist())
    document = {
        "images": [{"id": at, "file_name": photo.name} for at, photo in enumerate(photos)],
        "annotations": [
            {"id": at, "image_id": at // 4, "bbox": box, "category_id": 1, "iscrowd": 0}
            for at, box in boxes
        ],
        "categories": [{"id": 1, "name": "cat", "supercategory": "animal"}],
    }
    return folder / "images", _write(folder / "coco.json", json.dumps(document))
