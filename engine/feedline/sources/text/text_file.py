"""`TextFileDataset`: a row for each line."""

from collections.abc import Iterator

from feedline.blocks.block import Block
from feedline.blocks.text import Text
from feedline.plan.rows import Rows
from feedline.runtime.run import Run
from feedline.sources.base import Shuffle, StreamedDataset
from feedline.sources.files import Patterns
from feedline.sources.text.lines import LineReader, Lines, Parsed


def _as_strings(lines: Lines) -> Block:
    return Block([Text.of_spans(lines.data, lines.starts, lines.stops - lines.starts - 1)])


class TextFileReader(LineReader):
    name = "TextFileDataset"

    def column_names(self, run: Run) -> tuple[str, ...]:
        return ("text",)

    def read(self, file: int, run: Run) -> Iterator[Rows]:
        for lines in self.lines(file):
            yield Parsed(lines.without_empty(), _as_strings)


class TextFileDataset(StreamedDataset):
    """Column `text`: each line that is not empty, without its line end."""

    def __init__(
        self,
        dataset_files: Patterns,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: Shuffle | bool = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: object = None,
        *,
        encoding: str = "utf-8",
        pad_shards: bool = True,
    ) -> None:
        reader = TextFileReader(dataset_files, encoding)
        super().__init__(
            reader,
            num_samples,
            num_parallel_workers,
            shuffle,
            num_shards,
            shard_id,
            cache,
            pad_shards,
        )
