"""Writers of the image dataset formats."""

import json
import struct
from pathlib import Path

import numpy as np

from ..protocol.adapter import Row
from .sample import Sample, encode, pictures, write

_SIZE = (6, 8)


def image_folder(
    root: Path, rows: int = 6, size: tuple[int, int] = _SIZE, image_format: str = "PNG"
) -> Sample:
    """Two class folders."""
    images, written = pictures(rows, size), list[Row]()
    for number, image in enumerate(images):
        label, file = 2 * number // rows, encode(image, image_format)
        write(root / f"class{label}" / f"{number:06}.{image_format.lower()}", file)
        written.append({"image": file, "label": np.int32(label)})
    return Sample(root, written, "ImageFolder", (str(root),), pixels=list(images))


def mnist(root: Path, rows: int = 12) -> Sample:
    images, labels = pictures(rows, (28, 28), channels=1), np.arange(rows, dtype=np.uint32) % 10
    write(root / "t10k-images-idx3-ubyte", struct.pack(">4I", 2051, rows, 28, 28) + bytes(images))
    write(root / "t10k-labels-idx1-ubyte", struct.pack(">2I", 2049, rows) + bytes(labels.tolist()))
    written: list[Row] = [{"image": i, "label": n} for i, n in zip(images, labels, strict=True)]
    return Sample(root, written, "Mnist", (str(root),))


def cifar10(root: Path, rows: int = 12) -> Sample:
    return _cifar(root / "data_batch_1.bin", "Cifar10", rows, {"label": 10})


def cifar100(root: Path, rows: int = 12) -> Sample:
    return _cifar(root / "test.bin", "Cifar100", rows, {"coarse_label": 7, "fine_label": 100})


def _cifar(file: Path, kind: str, rows: int, classes: dict[str, int]) -> Sample:
    images = pictures(rows, (32, 32))
    labels = (np.arange(rows)[:, None] % list(classes.values())).astype(np.uint32)
    planes = images.transpose(0, 3, 1, 2).reshape(rows, -1)
    write(file, np.hstack([labels.astype(np.uint8), planes]))
    written: list[Row] = [
        {"image": image, **dict(zip(classes, label, strict=True))}
        for image, label in zip(images, labels, strict=True)
    ]
    return Sample(file.parent, written, kind, (str(file.parent),))


def celeba(root: Path, rows: int = 4) -> Sample:
    images, written = pictures(rows, _SIZE), list[Row]()
    lines = [str(rows), " ".join(f"Attribute_{index}" for index in range(40))]
    for number, image in enumerate(images):
        present, file = np.arange(40) % (number + 2) == 0, encode(image)
        write(root / f"{number}.png", file)
        lines.append(" ".join([f"{number}.png", *("1" if flag else "-1" for flag in present)]))
        written.append({"image": file, "attr": present.astype(np.uint32)})
    write(root / "list_attr_celeba.txt", "\n".join(lines) + "\n")
    return Sample(root, written, "CelebA", (str(root),), pixels=list(images))


def manifest(root: Path, rows: int = 4) -> Sample:
    images, written, lines = pictures(rows, _SIZE), list[Row](), []
    for number, image in enumerate(images):
        path, file = root / f"{number}.png", encode(image)
        write(path, file)
        names = [{"type": "modelarts/image_classification", "name": f"class{number % 2}"}]
        lines.append(json.dumps({"source": str(path), "usage": "train", "annotation": names}))
        written.append({"image": file, "label": np.int32(number % 2)})
    listing = root / "train.manifest"
    write(listing, "\n".join(lines) + "\n")
    return Sample(listing, written, "Manifest", (str(listing),), pixels=list(images))


def coco(root: Path, rows: int = 6) -> Sample:
    """Detection: images in `images/`, with one or two boxes each in `annotations.json`."""
    images, written = pictures(rows, _SIZE), list[Row]()
    listed, annotations = [], list[dict[str, object]]()
    for number, image in enumerate(images):
        boxes, file = _boxes(number), encode(image)
        write(root / "images" / f"{number}.png", file)
        listed.append({"id": number, "file_name": f"{number}.png"})
        for index, box in enumerate(boxes):
            fields = {"image_id": number, "bbox": box, "category_id": index + 1, "iscrowd": 0}
            annotations.append({"id": len(annotations), **fields})
        categories = np.arange(1, len(boxes) + 1, dtype=np.uint32)[:, None]
        labels = {"category_id": categories, "iscrowd": np.zeros_like(categories)}
        written.append({"image": file, "bbox": np.array(boxes, np.float32), **labels})
    names = [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]
    listing = root / "annotations.json"
    write(listing, json.dumps({"images": listed, "annotations": annotations, "categories": names}))
    return Sample(root, written, "Coco", (str(root / "images"), str(listing)), pixels=list(images))


def voc(root: Path, rows: int = 9) -> Sample:
    """Detection, `train`. The `.jpg` files hold PNG data, so that their pixels are exact."""
    images, written = pictures(rows, _SIZE), list[Row]()
    for number, image in enumerate(images):
        boxes, file = _boxes(number), encode(image)
        write(root / "JPEGImages" / f"{number}.jpg", file)
        objects = "".join(
            f"<object><name>class{index}</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>"
            f"<xmax>{x + width}</xmax><ymax>{y + height}</ymax></bndbox></object>"
            for index, (x, y, width, height) in enumerate(boxes)
        )
        write(root / "Annotations" / f"{number}.xml", f"<annotation>{objects}</annotation>")
        label = np.arange(len(boxes), dtype=np.uint32)[:, None]
        labels = {"label": label, "difficult": label * 0, "truncate": label * 0}
        written.append({"image": file, "bbox": np.array(boxes, np.float32), **labels})
    write(root / "ImageSets/Main/train.txt", "".join(f"{number}\n" for number in range(rows)))
    return Sample(root, written, "VOC", (str(root),), {"task": "Detection"}, list(images))


def _boxes(number: int) -> list[list[int]]:
    return [[1 + index, 1 + number % 3, 2 + number % 4, 2] for index in range(1 + number % 2)]
