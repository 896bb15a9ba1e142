"""Writers of small image datasets. Each image is distinct, and follows from its number."""

import io
import json
import struct

import numpy as np
from PIL import Image


def pixels(number):
    return ((np.arange(4 * 6 * 3) * 3 + number) % 256).astype(np.uint8).reshape(4, 6, 3)


def encoded(number, kind="PNG"):
    file = io.BytesIO()
    Image.fromarray(pixels(number)).save(file, kind)
    return np.frombuffer(file.getvalue(), np.uint8)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else bytes(content))
    return path


def marks(*values):
    return np.array(values, np.uint32).reshape(-1, 1)


def boxes(*values):
    return np.array(values, np.float32).reshape(-1, 4)


def write_folder(root, names):
    for number, name in enumerate(names):
        write(root / name, encoded(number))
    return root


def write_mnist(root, part, count):
    rng = np.random.default_rng(count)
    images = rng.integers(0, 256, (count, 28, 28, 1), np.uint8)
    labels = rng.integers(0, 10, count, np.uint8)
    header = struct.pack(">4I", 2051, count, 28, 28)
    write(root / f"{part}-images-idx3-ubyte", header + images.tobytes())
    write(root / f"{part}-labels-idx1-ubyte", struct.pack(">2I", 2049, count) + labels.tobytes())
    return [{"image": i, "label": np.uint32(n)} for i, n in zip(images, labels, strict=True)]


def write_cifar(path, count, columns=("label",)):
    rng = np.random.default_rng(count)
    images = rng.integers(0, 256, (count, 32, 32, 3), np.uint8)
    labels = rng.integers(0, 10, (count, len(columns)), np.uint8)
    write(path, np.hstack([labels, images.transpose(0, 3, 1, 2).reshape(count, -1)]).tobytes())
    return [
        {"image": image, **dict(zip(columns, label.astype(np.uint32), strict=True))}
        for image, label in zip(images, labels, strict=True)
    ]


def write_celeba(root, names=("0.jpg", "1.png", "2.JPG", "3.jpg"), partitions="0120"):
    flags = [np.arange(40) % (number + 2) == 0 for number in range(len(names))]
    lines = [str(len(names)), " ".join(f"Attribute_{number}" for number in range(40))]
    for name, row in zip(names, flags, strict=True):
        lines.append(" ".join([name, *(" 1" if flag else "-1" for flag in row)]))
    write(root / "list_attr_celeba.txt", "\n".join(lines) + "\n")
    codes = [f"{name} {code}\n" for name, code in zip(names, partitions, strict=True)]
    write(root / "list_eval_partition.txt", "".join(codes))
    write_folder(root, names)
    return [{"image": encoded(n), "attr": row.astype(np.uint32)} for n, row in enumerate(flags)]


def manifest_line(source, names, usage="train"):
    annotation = [{"type": "modelarts/image_classification", "name": name} for name in names]
    entry = {"source": str(source), "usage": usage, "annotation": annotation}
    return json.dumps(entry, ensure_ascii=False) + "\n"


def write_manifest(root, entries):
    """`entries` holds each line's class names and usage."""
    lines = [
        manifest_line(write(root / f"{number}.png", encoded(number)), *entry)
        for number, entry in enumerate(entries)
    ]
    return write(root / "data.manifest", "".join(lines))


def write_coco(root, annotations, ids=(30, 10, 20), **changes):
    """Returns the first two arguments of `CocoDataset`. Image n has the id `ids[n]`."""
    names = [f"{number}.png" for number in range(len(ids))]
    document = {
        "images": [{"id": id, "file_name": name} for id, name in zip(ids, names, strict=True)],
        "annotations": [{"id": number, **each} for number, each in enumerate(annotations)],
        "categories": [
            {"id": 7, "name": "cat", "isthing": 1, "supercategory": "animal"},
            {"id": 90, "name": "sky", "isthing": 0, "supercategory": "outdoor"},
        ],
        **changes,
    }
    text = json.dumps({key: value for key, value in document.items() if value is not None})
    return str(write_folder(root / "images", names)), str(write(root / "coco.json", text))


def coco_annotation(image_id, number, **changes):
    """One annotation with the fields of every task."""
    box = {"bbox": [number, 1.5, 2, 3], "category_id": (7, 90)[number % 2], "iscrowd": 0}
    return {
        "image_id": image_id,
        **box,
        "segmentation": [[number, 0.5] * (3 + number)],
        "keypoints": [number, 4, 2, 0, 0, 0],
        "num_keypoints": number,
        "caption": f"café {number}",
        "segments_info": [{"id": number, **box, "area": 100 + number}],
        **changes,
    }


def voc_object(name, corners=(1, 2, 4, 7), extra=""):
    tags = zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
    box = "".join(f"<{tag}>{value}</{tag}>" for tag, value in tags)
    return f"<object><name>{name}</name>{extra}<bndbox>{box}</bndbox></object>"


def write_voc(root, objects):
    """`objects` maps each id to the XML of its objects. Mask n is image 100 + n."""
    for number, (id, xml) in enumerate(objects.items()):
        write(root / f"JPEGImages/{id}.jpg", encoded(number))
        write(root / f"SegmentationClass/{id}.png", encoded(100 + number))
        write(root / f"Annotations/{id}.xml", f"<annotation>\n{xml}\n</annotation>\n")
    for folder in ("Main", "Segmentation"):
        write(root / f"ImageSets/{folder}/train.txt", "".join(f"{id}\n" for id in objects))
    return root
