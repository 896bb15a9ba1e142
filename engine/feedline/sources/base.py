"""What all sources share: turning their common arguments into a selection of rows."""

from __future__ import annotations

import copy
import enum
from collections.abc import Iterable, Sequence
from functools import partial

from feedline import arguments
from feedline.caching import with_cache
from feedline.dataset import Dataset
from feedline.errors import ArgumentConflictError
from feedline.operators import shuffle as shuffle_operator
from feedline.operators.map import Map
from feedline.operators.source import IndexedSource, StreamedSource, StreamSelection
from feedline.plan.node import Node
from feedline.plan.readers import IndexedReader, StreamReader
from feedline.samplers.base import Sampler
from feedline.samplers.builtin import (
    DistributedSampler,
    RandomSampler,
    SequentialSampler,
    as_sampler,
)
from feedline.vision.decoding.decode import Decode

SamplerArgument = Sampler | Iterable[int] | None
GLOBAL_SHUFFLE_ROWS = 10000


class Shuffle(enum.Enum):
    """How a source of several files is shuffled."""

    FALSE = "false"
    FILES = "files"
    GLOBAL = "global"
    INFILE = "infile"


def check_shards(num_shards: int | None, shard_id: int | None) -> tuple[int, int]:
    """The shard's id and the number of shards."""
    if num_shards is None and shard_id is None:
        return 0, 1
    if num_shards is None or shard_id is None:
        raise ArgumentConflictError("num_shards and shard_id must be given together")
    count = arguments.integer("num_shards", num_shards, 1)
    return arguments.integer("shard_id", shard_id, 0, count - 1), count


def choose_sampler(
    sampler: SamplerArgument,
    shuffle: bool | None,
    num_samples: int | None,
    num_shards: int | None,
    shard_id: int | None,
    pad_shards: bool = True,
) -> Sampler:
    shuffled = shuffle is None or arguments.flag("shuffle", shuffle)
    limit = arguments.row_limit(num_samples)
    offset = -1 if arguments.flag("pad_shards", pad_shards) else 0
    if sampler is not None:
        if any(each is not None for each in (shuffle, num_samples, num_shards, shard_id)):
            raise ArgumentConflictError(
                "sampler cannot be given together with shuffle, num_samples, num_shards or "
                "shard_id; put those in the sampler"
            )
        return as_sampler(sampler)
    shard, shards = check_shards(num_shards, shard_id)
    if shards > 1:
        return DistributedSampler(shards, shard, shuffled, limit, offset)
    return RandomSampler(num_samples=limit) if shuffled else SequentialSampler(num_samples=limit)


class MappableDataset(Dataset):
    """A source whose rows can be read in any order."""

    def __init__(
        self,
        reader: IndexedReader,
        sampler: Sampler,
        num_parallel_workers: int | None,
        cache: object,
        decode: Sequence[str] = (),
        cache_key: object = None,
        files: object = None,
    ) -> None:
        """`decode` names the columns that hold image files to be decoded."""
        self._reader, self._decode = reader, decode
        self._workers = arguments.workers(num_parallel_workers)
        self._cache = cache
        self._described = partial(with_cache, cache=None, cache_key=cache_key, files=files)
        self.use_sampler(sampler)

    def use_sampler(self, new_sampler: Sampler | Iterable[int]) -> None:
        """Replace this source's sampler. Datasets already made from it keep the old one."""
        self.sampler = as_sampler(new_sampler)
        node = self._described(IndexedSource(self._reader, self.sampler, self._workers))
        for column in self._decode:
            node = Map(node, [Decode()], [column], workers=self._workers)
        super().__init__(with_cache(node, self._cache))

    def add_sampler(self, new_sampler: Sampler | Iterable[int]) -> None:
        """Have `new_sampler` choose among the rows that the present sampler gives."""
        chain = [copy.copy(each) for each in as_sampler(new_sampler).chain()]
        for parent, child in zip(chain, [*chain[1:], self.sampler], strict=True):
            parent.add_child(child)
        self.use_sampler(chain[0])


class StreamedDataset(Dataset):
    """A source that reads files from front to back."""

    def __init__(
        self,
        reader: StreamReader,
        num_samples: int | None,
        num_parallel_workers: int | None,
        shuffle: Shuffle | bool,
        num_shards: int | None,
        shard_id: int | None,
        cache: object,
        pad_shards: bool = True,
        shard_by_file: bool = False,
        cache_key: object = None,
        files: object = None,
        decode: Sequence[str] = (),
    ) -> None:
        if not isinstance(shuffle, Shuffle | bool):
            raise arguments.wrong_type("shuffle", "a bool or a Shuffle", shuffle)
        if shuffle is Shuffle.INFILE:
            raise ValueError(f"{reader.name} takes Shuffle.GLOBAL or Shuffle.FILES, not INFILE")
        selection = StreamSelection(
            shuffle not in (False, Shuffle.FALSE),
            *check_shards(num_shards, shard_id),
            shard_by_file=shard_by_file,
            pad_shards=arguments.flag("pad_shards", pad_shards),
            limit=arguments.row_limit(num_samples),
        )
        workers = arguments.workers(num_parallel_workers)
        node: Node = StreamedSource(reader, selection, workers)
        if shuffle in (True, Shuffle.GLOBAL):
            node = shuffle_operator.Shuffle(node, GLOBAL_SHUFFLE_ROWS, of_source=True)
        # Above the shuffle, whose buffer then holds files rather than pixels.
        for column in decode:
            node = Map(node, [Decode()], [column], workers=workers)
        super().__init__(with_cache(node, cache, cache_key, files))
