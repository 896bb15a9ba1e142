"""A dataset on disk, with the rows that were written to it."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..protocol.adapter import Row
from ..protocol.pipeline import Pipeline


@dataclass(frozen=True)
class Sample:
    """`rows` are what an unshuffled source must yield from `path`; no two are alike."""

    #: The dataset's folder or file, or a glob pattern where there are several files.
    path: Path
    rows: list[Row]
    #: The source's name, its arguments and the options that it needs.
    kind: str
    args: tuple[Any, ...]
    options: Mapping[str, Any] = field(default_factory=dict)
    #: Each row's image, where the `image` column holds an encoded file.
    pixels: Sequence[NDArray[np.uint8]] = ()

    @property
    def decoded(self) -> list[Row]:
        """The rows with their images decoded; exact unless they were written as JPEG."""
        if not self.pixels:
            return self.rows
        return [{**row, "image": image} for row, image in zip(self.rows, self.pixels, strict=True)]

    def source(self, **options: Any) -> Pipeline:
        """Describe the source, unshuffled unless `options` say otherwise."""
        return Pipeline.source(
            self.kind, *self.args, **{"shuffle": False, **self.options, **options}
        )


def pictures(
    count: int, size: tuple[int, int], first: int = 0, channels: int = 3
) -> NDArray[np.uint8]:
    """Images from an integer formula. Each differs from every other, and from its mirror image."""
    y, x, channel = np.ogrid[: size[0], : size[1], :channels]
    pattern = ((y * 7 + x * 13 + channel * 83 + x * y) % 256).astype(np.uint8)
    numbers = np.arange(first, first + count)
    images: NDArray[np.uint8] = pattern + (numbers * 31 % 256).astype(np.uint8).reshape(-1, 1, 1, 1)
    images[:, 0, 0, 0] = numbers // 256 % 256
    return images


def encode(image: NDArray[np.uint8], image_format: str = "PNG") -> NDArray[np.uint8]:
    file = io.BytesIO()
    Image.fromarray(image).save(file, image_format)
    return np.frombuffer(file.getvalue(), np.uint8)


def write(path: Path, content: str | bytes | NDArray[np.uint8]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else bytes(content))
