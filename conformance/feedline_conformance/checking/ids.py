"""Gives a dataset's rows the identity that the row rules need."""

from collections.abc import Mapping
from typing import Any

ID_KEY = "row_id"


class WithIds:
    """Other attributes, such as `set_epoch`, are the wrapped dataset's."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, index: int) -> Any:
        row_id = range(len(self))[index]
        row = self._dataset[index]
        if not isinstance(row, Mapping):
            return (*row, row_id) if isinstance(row, tuple | list) else (row, row_id)
        if ID_KEY in row:
            raise ValueError(f"the rows have a {ID_KEY!r} already; name it with --row-id instead")
        return {**row, ID_KEY: row_id}

    def __getattr__(self, name: str) -> Any:
        # With the dataset's `__getitems__`, a DataLoader would fetch past this wrapper.
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._dataset, name)


def with_ids(dataset: Any) -> WithIds:
    """`dataset`, with each row's index as its last column (`--row-id -1`; `row_id` in a dict)."""
    streams = any(kind.__name__ == "IterableDataset" for kind in type(dataset).__mro__)
    if streams or not (hasattr(dataset, "__getitem__") and hasattr(dataset, "__len__")):
        raise TypeError(
            f"with_ids needs an indexable dataset, not a {type(dataset).__name__}. Each worker "
            "would count a stream from 0: have it yield an id, such as its file and line"
        )
    return WithIds(dataset)
