"""Pipelines of every kind. Each yields batches whose column `value` counts from 0 to `ROWS`."""

import numpy as np
from PIL import Image
from tfrecord_support import write_records

import feedline as ds

ROWS = 48
NUMBERS = np.arange(ROWS)


def write_files(folder):
    for row in range(ROWS):
        (label := folder / "images" / f"{row:02}").mkdir(parents=True)
        pixels = np.random.default_rng(row).integers(0, 256, (70 + row, 80, 3), np.uint8)
        Image.fromarray(pixels).save(label / "image.jpg")
    for number, rows in enumerate(np.split(NUMBERS, 3)):
        (folder / f"{number}.txt").write_text("".join(f"{row}\n" for row in rows))
        (folder / f"{number}.csv").write_text("".join(f"{row},a\n" for row in rows))
        write_records(folder / f"{number}.tfrecord", [{"value": [int(row)]} for row in rows])


@ds.transforms.not_random
def widen(value):
    return value, np.full((128, 128), value)


def odd_rows_fail(value):
    if value % 2:
        raise ValueError("odd")
    return value // 2


def builders(folder, session_id):
    """A function for each kind, which builds a new dataset."""

    def files(suffix):
        return sorted(map(str, folder.glob(f"*.{suffix}")))

    def images(cache=None):
        source = ds.ImageFolderDataset(str(folder / "images"), decode=True, cache=cache)
        steps = [ds.vision.RandomCrop(64), ds.vision.Rescale(0.5, 0), ds.vision.HWC2CHW()]
        return source.map(steps).rename("label", "value")

    def wide(**options):
        return ds.range(ROWS).map(widen, output_columns=["value", "square"], **options)

    def text():
        return ds.TextFileDataset(files("txt")).map(int, output_columns="value")

    def generated():
        return ds.GeneratorDataset(lambda: (row for row in range(ROWS)), "value")

    kinds = {
        "images": images,
        "text": text,
        "csv": lambda: ds.CSVDataset(files("csv"), ",", [0, ""], ["value", "letter"]),
        "tfrecord": lambda: ds.TFRecordDataset(files("tfrecord")),
        "generator": lambda: generated().shuffle(8),
        "indexable": lambda: ds.GeneratorDataset(list(range(ROWS)), "value"),
        "filter": lambda: ds.range(2 * ROWS).filter(lambda value: value < ROWS),
        "skipped rows": lambda: ds.range(2 * ROWS).map(odd_rows_fail, on_error="skip"),
        "flat_map": lambda: ds.range(0, ROWS, 12).flat_map(
            lambda at: generated().take(12).map(lambda value: value + at)
        ),
        "zip and concat": lambda: (text() + text()).zip(generated().rename("value", "other")),
        "processes": lambda: wide(python_multiprocessing=True, num_parallel_workers=1),
        "local cache": lambda: wide(cache=ds.DatasetCache.local()),
        "server cache": lambda: images(ds.DatasetCache(session_id)),
        "cached stream": lambda: ds.CSVDataset(
            files("csv"), ",", [0, ""], ["value", "letter"], cache=ds.DatasetCache(session_id)
        ),
    }

    def batched(make):
        def build():
            dataset = make()
            others = [name for name in dataset.get_col_names() if name != "value"]
            return dataset.project(["value", *others]).batch(4)

        return build

    return {name: batched(make) for name, make in kinds.items()}
