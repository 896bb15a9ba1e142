"""Small datasets whose right answer is known, because the kit wrote them."""

import tempfile
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Concatenate, ParamSpec

from . import images, mindrecord, text, tfrecord
from .sample import Sample

__all__ = ["Sample", "SampleData"]

_P = ParamSpec("_P")


def _in_new_folder(
    writer: Callable[Concatenate[Path, _P], Sample],
) -> Callable[Concatenate["SampleData", _P], Sample]:
    @wraps(writer)
    def write(data: "SampleData", /, *args: _P.args, **options: _P.kwargs) -> Sample:
        return writer(data.folder(), *args, **options)

    return write


class SampleData:
    """Each method writes a new dataset below `root` and takes its number of `rows`."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def folder(self) -> Path:
        """A new, empty folder."""
        return Path(tempfile.mkdtemp(prefix="", dir=self.root))

    image_folder = _in_new_folder(images.image_folder)
    mnist = _in_new_folder(images.mnist)
    cifar10 = _in_new_folder(images.cifar10)
    cifar100 = _in_new_folder(images.cifar100)
    celeba = _in_new_folder(images.celeba)
    manifest = _in_new_folder(images.manifest)
    coco = _in_new_folder(images.coco)
    voc = _in_new_folder(images.voc)
    mindrecord = _in_new_folder(mindrecord.mindrecord)
    tfrecord_images = _in_new_folder(tfrecord.tfrecord_images)
    tfrecord_numbers = _in_new_folder(tfrecord.tfrecord_numbers)
    tfrecord_text = _in_new_folder(tfrecord.tfrecord_text)
    tfrecord_types = _in_new_folder(tfrecord.tfrecord_types)
    csv = _in_new_folder(text.csv)
    clue = _in_new_folder(text.clue)
    text = _in_new_folder(text.text)
