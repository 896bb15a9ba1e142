"""How each contender reads a case. Each yields a function that returns the next epoch."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from .case import Case, Loop

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def _columns(item: Any) -> Any:
    return list(item.values()) if isinstance(item, dict) else item


@dataclass(frozen=True)
class Reader:
    epoch: Callable[[], Iterable[Any]]
    # Turns an item into what the check compares. It is not timed.
    for_checking: Callable[[Any], Any] = _columns


@contextmanager
def feedline(case: Case) -> Iterator[Reader]:
    """With default settings."""
    import feedline as ds

    data, interface = case.dataset(ds, case.feature.build), case.feature.interface
    opened = getattr(data, interface)()
    if interface == "device_que":
        opened.send()
        queue = ds.DeviceQueue.attach(opened.queue_name)
        yield Reader(lambda: queue)
        opened.release()
    else:
        yield Reader(lambda: opened)


def _as_tensors(rows: Iterable[Any]) -> Iterator[list[Any]]:
    from torch import from_numpy

    for row in rows:
        yield [each if each.dtype.kind in "SU" else from_numpy(each) for each in row]


@contextmanager
def mindspore(case: Case) -> Iterator[Reader]:
    """As its guide advises: a worker a core, one iterator for all epochs, and no extra copy."""
    import mindspore.dataset as ds

    ds.config.set_num_parallel_workers(CORES)
    feature = case.feature
    data = case.dataset(ds, feature.mindspore if callable(feature.mindspore) else feature.build)
    as_dicts = feature.interface == "create_dict_iterator"
    create = data.create_dict_iterator if as_dicts else data.create_tuple_iterator
    rows = create(num_epochs=-1, output_numpy=True, do_copy=False)
    yield Reader(lambda: _as_tensors(rows) if feature.interface == "to_torch" else rows)
    rows.stop()


@dataclass(frozen=True)
class _TorchDataset:
    loop: Loop

    def __len__(self) -> int:
        return len(self.loop.rows)

    def __getitem__(self, at: int) -> Any:
        row = self.loop.rows[at]
        return self.loop.each_row(*row) if self.loop.each_row else row


@contextmanager
def torchvision(case: Case, workers: int = 0) -> Iterator[Reader]:
    """v2 transforms on uint8 tensors, in a DataLoader."""
    from torch.utils.data import DataLoader, default_collate

    assert case.feature.torchvision
    loop = case.feature.torchvision(case.size)
    each_batch = loop.each_batch
    loader = DataLoader(
        _TorchDataset(loop),
        batch_size=case.batch_size if case.batched else None,
        collate_fn=each_batch and (lambda rows: each_batch(*default_collate(rows))),
        num_workers=workers,
        persistent_workers=workers > 0,
        multiprocessing_context="fork" if workers else None,
    )
    yield Reader(lambda: loader, lambda item: loop.as_engines(*item))


def torchvision_workers(case: Case) -> Any:
    return torchvision(case, CORES)
