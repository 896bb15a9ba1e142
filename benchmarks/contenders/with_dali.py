"""DALI on the CPU, as in its ImageNet examples: only the crop is decoded, and the rest is fused."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from contestant import Epoch
from nvidia.dali import fn, pipeline_def, types
from recipe import BATCH, CROP_AREA, CROP_RATIO, CROP_SIDE, PHOTO_MEAN, PHOTO_STD


@pipeline_def(batch_size=BATCH, device_id=None)
def _augmented(folder: Path) -> Any:
    files, labels = fn.readers.file(file_root=str(folder), shuffle_after_epoch=True, name="files")
    images = fn.decoders.image_random_crop(
        files,
        device="cpu",
        output_type=types.RGB,
        random_area=CROP_AREA,
        random_aspect_ratio=CROP_RATIO,
    )
    images = fn.resize(images, size=(CROP_SIDE, CROP_SIDE), antialias=False)
    images = fn.crop_mirror_normalize(
        images, mean=PHOTO_MEAN, std=PHOTO_STD, mirror=fn.random.coin_flip(), output_layout="CHW"
    )
    return images, labels


def photos(folder: Path, workers: int) -> Iterator[Epoch]:
    pipeline = _augmented(folder, num_threads=workers)
    pipeline.build()

    def epoch() -> Iterator[tuple[Any, np.ndarray]]:
        for _ in range(pipeline.epoch_size("files") // BATCH):
            images, labels = pipeline.run()
            yield images.as_tensor(), labels.as_array().ravel()

    yield epoch
