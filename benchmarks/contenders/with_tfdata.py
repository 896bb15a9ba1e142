"""tf.data, as its performance guide advises.

Maps are parallel and autotuned, every pipeline prefetches, records are batched before they are
parsed, and only the crop of a JPEG is decoded. Its cache is `.cache()`, in the process.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import recipe
import tensorflow as tf
from contenders.arrays import list_photos, read_cifar, read_numbers
from contestant import Epoch
from recipe import BATCH, CIFAR_MEAN, CIFAR_STD, CROP_SIDE, PHOTO_MEAN, PHOTO_STD, STORED_SIDE

AUTOTUNE = tf.data.AUTOTUNE
Dataset, Tensor = tf.data.Dataset, tf.Tensor


def _epochs(batches: Dataset) -> Epoch:
    return batches.prefetch(AUTOTUNE).__iter__


def _on_images(data: Dataset, step: Callable[[Tensor], Tensor]) -> Dataset:
    return data.map(lambda image, label: (step(image), label), AUTOTUNE)


def _batched(data: Dataset, size: int = BATCH) -> Dataset:
    return data.batch(size, drop_remainder=True)


def _shuffled(data: Dataset) -> Dataset:
    return data.shuffle(data.cardinality())


def _normalized(images: Tensor, mean: Any, std: Any, scale: float = 1.0) -> Tensor:
    """CHW comes first: moving bytes is cheaper, and so is broadcasting over whole planes."""
    images = tf.transpose(images, [2, 0, 1] if images.shape.rank == 3 else [0, 3, 1, 2])
    mean, std = (tf.constant(each)[:, None, None] for each in (mean, std))
    return tf.cast(images, tf.float32) * (scale / std) - mean / std


def _cifar(folder: Path) -> tuple[Any, Any]:
    images, labels = read_cifar(folder)
    return images.transpose(0, 2, 3, 1), labels


def _cifar_rows(folder: Path) -> Dataset:
    return _shuffled(Dataset.from_tensor_slices(_cifar(folder)).cache())


def _cifar_steps(images: Tensor) -> Tensor:
    # As in the other libraries, resizing to the same size costs nothing.
    return _normalized(images, CIFAR_MEAN, CIFAR_STD, 1 / 255)


def cifar(folder: Path) -> Iterator[Epoch]:
    yield _epochs(_batched(_on_images(_cifar_rows(folder), _cifar_steps)))


def cifar_by_batch(folder: Path) -> Iterator[Epoch]:
    yield _epochs(_on_images(_gathered(*_cifar(folder), BATCH), _cifar_steps))


def _photo_normalized(images: Tensor) -> Tensor:
    return _normalized(images, PHOTO_MEAN, PHOTO_STD)


def photos(folder: Path) -> Iterator[Epoch]:
    def augment(path: Tensor) -> Tensor:
        file = tf.io.read_file(path)
        corner, size, _ = tf.image.sample_distorted_bounding_box(
            tf.io.extract_jpeg_shape(file),
            tf.zeros([1, 0, 4]),
            min_object_covered=0,
            aspect_ratio_range=recipe.CROP_RATIO,
            area_range=recipe.CROP_AREA,
            max_attempts=10,
            use_image_if_no_bounding_boxes=True,
        )
        crop = tf.io.decode_and_crop_jpeg(file, tf.concat([corner[:2], size[:2]], 0), channels=3)
        image = tf.image.resize(crop, (CROP_SIDE, CROP_SIDE))
        return _photo_normalized(tf.image.random_flip_left_right(image))

    paths = _shuffled(Dataset.from_tensor_slices(list_photos(folder)))
    yield _epochs(_batched(_on_images(paths, augment)))


def _resized(folder: Path, size: tuple[int, int]) -> Dataset:
    def load(path: Tensor) -> Tensor:
        image = tf.image.resize(tf.io.decode_jpeg(tf.io.read_file(path), channels=3), size)
        return tf.cast(image + 0.5, tf.uint8)

    return _on_images(Dataset.from_tensor_slices(list_photos(folder)), load)


def _stored_photos(folder: Path) -> Dataset:
    return _shuffled(_resized(folder, (STORED_SIDE, STORED_SIDE)).cache())


def _crop_and_flip(image: Tensor) -> Tensor:
    return tf.image.random_flip_left_right(tf.image.random_crop(image, (CROP_SIDE, CROP_SIDE, 3)))


def cached_photos(folder: Path) -> Iterator[Epoch]:
    rows = _on_images(_stored_photos(folder), lambda row: _photo_normalized(_crop_and_flip(row)))
    yield _epochs(_batched(rows))


def cached_photos_by_batch(folder: Path) -> Iterator[Epoch]:
    batches = _batched(_on_images(_stored_photos(folder), _crop_and_flip))
    yield _epochs(_on_images(batches, _photo_normalized))


def _gathered(images: Any, labels: Any, size: int) -> Dataset:
    """Shuffles and batches row numbers as one tensor, and then copies each batch in one step."""
    images, labels, count = tf.constant(images), tf.constant(labels), len(labels)

    def batches(_: Tensor) -> Dataset:
        order = tf.random.shuffle(tf.range(count))[: count // size * size]
        return Dataset.from_tensor_slices(tf.reshape(order, (-1, size)))

    rows = Dataset.range(1).flat_map(batches)
    return rows.map(lambda at: (tf.gather(images, at), tf.gather(labels, at)), AUTOTUNE)


def small_rows(folder: Path) -> Iterator[Epoch]:
    yield _epochs(_batched(_cifar_rows(folder)))


def small_rows_by_batch(folder: Path) -> Iterator[Epoch]:
    yield _epochs(_gathered(*_cifar(folder), BATCH))


def large_rows(folder: Path) -> Iterator[Epoch]:
    rows = _shuffled(_resized(folder, recipe.LARGE_SIZE).cache())
    yield _epochs(rows.batch(recipe.LARGE_ROW_BATCH, True, num_parallel_calls=AUTOTUNE))


def large_rows_by_batch(folder: Path) -> Iterator[Epoch]:
    rows = _resized(folder, recipe.LARGE_SIZE)
    images, labels = rows.batch(rows.cardinality()).get_single_element()
    yield _epochs(_gathered(images, labels, recipe.LARGE_ROW_BATCH))


def _parsed(folder: Path, reader: Any, parse: Callable[[Tensor], Any], workers: int) -> Epoch:
    """Each of `workers` files at a time is read and batched on a thread of its own."""
    batches = Dataset.from_tensor_slices(recipe.files(folder)).interleave(
        lambda path: _batched(reader(path), recipe.RECORD_BATCH),
        cycle_length=workers,
        num_parallel_calls=workers,
    )
    return _epochs(batches.map(parse, AUTOTUNE))


def tfrecord(folder: Path, workers: int) -> Iterator[Epoch]:
    features = {
        "tokens": tf.io.FixedLenFeature([recipe.TOKENS], tf.int64),
        "floats": tf.io.FixedLenFeature([recipe.FLOATS], tf.float32),
        "label": tf.io.FixedLenFeature([1], tf.int64),
    }

    def parse(records: Tensor) -> tuple[Tensor, ...]:
        parsed = tf.io.parse_example(records, features)
        return tuple(parsed[name] for name in features)

    yield _parsed(folder, tf.data.TFRecordDataset, parse, workers)


def csv(folder: Path) -> Iterator[Epoch]:
    def reader(path: Tensor) -> Dataset:
        return tf.data.experimental.CsvDataset(path, recipe.CSV_DEFAULTS)

    yield _parsed(folder, reader, lambda *columns: columns, recipe.CPUS)


def csv_by_batch(folder: Path) -> Iterator[Epoch]:
    def parse(lines: Tensor) -> tuple[Tensor, ...]:
        return tuple(tf.io.decode_csv(lines, recipe.CSV_DEFAULTS))

    yield _parsed(folder, tf.data.TextLineDataset, parse, recipe.CPUS)


def _mapped(folder: Path, part: int, function: Callable[[Any], Any], batch: int) -> Epoch:
    """`numpy_function`, since a traced function would not be a Python call for each row."""
    numbers = Dataset.from_tensor_slices(read_numbers(folder, part))
    results = numbers.map(lambda number: (tf.numpy_function(function, [number], tf.int64),))
    return _epochs(_batched(results, batch))


def trivial(folder: Path, part: int) -> Iterator[Epoch]:
    yield _mapped(folder, part, recipe.trivial, recipe.RECORD_BATCH)


def gil_bound(folder: Path, part: int) -> Iterator[Epoch]:
    yield _mapped(folder, part, recipe.gil_bound, BATCH)
