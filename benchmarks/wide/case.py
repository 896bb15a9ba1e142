"""What is timed: a feature, at one size, batched or row by row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Size:
    """How large a row is. Each of `values`, `words` and the pixels grows tenfold from usual."""

    name: str
    values: int
    words: int
    side: int
    # An epoch holds fewer of the larger images, so that the slowest peer ends it soon.
    images: int
    image_batch: int
    # The rows that a sampler chooses among.
    population: int


SIZES = [
    Size("tiny", values=4, words=2, side=32, images=256, image_batch=32, population=1_000),
    Size("usual", values=128, words=20, side=224, images=64, image_batch=16, population=10_000),
    Size("large", values=1280, words=200, side=708, images=12, image_batch=4, population=100_000),
]
ROWS, BATCH = 512, 32


@dataclass(frozen=True)
class Feature:
    """One description for both engines. `build` is given `feedline` or `mindspore.dataset`."""

    # A public name, then optionally a space and what sets this use of it apart.
    name: str
    build: Callable[[Any, Size], Any]
    # What MindSpore runs where it lacks the name; False if nothing is like it.
    mindspore: Callable[[Any, Size], Any] | bool = True
    # Returns a `Loop` for the DataLoader.
    torchvision: Callable[[Size], "Loop"] | None = None
    interface: str = "create_tuple_iterator"
    images: bool = False
    # The engines draw different numbers, so only their statistics can agree.
    random: bool = False
    # Where draws change the pixels greatly, one epoch has too few rows for those to settle.
    checked_epochs: int = 1
    # Rows differ in shape, so batches are padded.
    ragged: bool = False
    # `build` returns batches, so there is no row-by-row case.
    batches: bool = False


@dataclass(frozen=True)
class Loop:
    """The work of a map-style torch dataset."""

    rows: list[tuple[Any, ...]]
    each_row: Callable[..., Any] | None
    each_batch: Callable[..., Any] | None = None
    # Lays a row or batch out as the engines do. It serves the check alone, and is not timed.
    as_engines: Callable[..., Any] = lambda *columns: columns


@dataclass(frozen=True)
class Case:
    feature: Feature
    size: Size
    batched: bool

    @property
    def name(self) -> str:
        return f"{self.feature.name}/{self.size.name}/{'batched' if self.batched else 'rows'}"

    @property
    def rows(self) -> int:
        """The rows that an epoch starts from."""
        return self.size.images if self.feature.images else ROWS

    @property
    def batch_size(self) -> int:
        return self.size.image_batch if self.feature.images else BATCH

    def dataset(self, ds: Any, build: Callable[[Any, Size], Any]) -> Any:
        data = build(ds, self.size)
        if self.feature.batches or not self.batched:
            return data
        if self.feature.ragged:
            return data.padded_batch(self.batch_size, pad_info={})
        return data.batch(self.batch_size)


def cases_of(feature: Feature) -> list[Case]:
    modes = [True] if feature.batches else [True, False]
    return [Case(feature, size, batched) for size in SIZES for batched in modes]
