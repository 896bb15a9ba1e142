"""`CLUEDataset`: the classification tasks of the CLUE benchmark, one JSON object on each line."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from feedline import arguments
from feedline.plan.rows import Rows
from feedline.runtime.run import Run
from feedline.sources.base import Shuffle, StreamedDataset
from feedline.sources.files import Patterns
from feedline.sources.text.lines import LineReader, Parsed

_SPANS = "target.span1_index target.span1_text target.span2_index target.span2_text"
# The keys that every usage has, those of train and eval, and those of test.
_TASKS = {
    "AFQMC": ("sentence1 sentence2", "label", "id"),
    "TNEWS": ("keywords sentence", "label label_desc", "id"),
    "IFLYTEK": ("sentence", "label label_des", "id"),
    "CMNLI": ("sentence1 sentence2", "label", "id"),
    "WSC": (f"idx text {_SPANS}", "label", ""),
    "CSL": ("abst id keyword", "label", ""),
}


class CLUEReader(LineReader):
    name = "CLUEDataset"

    def __init__(self, dataset_files: Patterns, task: str, usage: str, encoding: str) -> None:
        super().__init__(dataset_files, encoding)
        always, labelled, test = _TASKS[arguments.choice("task", task, _TASKS)]
        is_test = arguments.choice("usage", usage, ("train", "eval", "test")) == "test"
        paths = f"{always} {test if is_test else labelled}".split()
        self.fields = sorted((tuple(path.split(".")) for path in paths), key=lambda keys: keys[-1])

    def arguments(self) -> Any:
        return [*super().arguments(), self.fields]

    def column_names(self, run: Run) -> tuple[str, ...]:
        return tuple(keys[-1] for keys in self.fields)

    def read(self, file: int, run: Run) -> Iterator[Rows]:
        from feedline.sources.text.json_lines import parse_objects

        for lines in self.lines(file):
            filled = lines.without_matches("[ \t]*", lines.data[lines.starts] <= ord(" "))
            yield Parsed(filled, partial(parse_objects, self.fields))


class CLUEDataset(StreamedDataset):
    """The columns of `task` and `usage`, sorted by name. Their types follow the values."""

    def __init__(
        self,
        dataset_files: Patterns,
        task: str = "AFQMC",
        usage: str = "train",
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
        reader = CLUEReader(dataset_files, task, usage, encoding)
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
