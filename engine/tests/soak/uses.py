"""The ways in which programs read a dataset, or walk away from it."""

import importlib.util
import itertools

import numpy as np
import pytest

import feedline as ds
from soak.pipelines import NUMBERS


def assert_whole(batches):
    values = np.concatenate([np.asarray(batch[0]).ravel() for batch in batches])
    np.testing.assert_array_equal(np.sort(values), NUMBERS)


def whole_epoch(dataset):
    assert_whole(dataset)


def abandon(dataset):
    next(iter(dataset))


def stop(dataset):
    batches = dataset.create_dict_iterator()
    next(batches)
    batches.stop()


def fail(dataset):
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        next(iter(dataset.map(lambda values: 1 // 0)))


def resume(dataset):
    first, second = iter(dataset), iter(dataset)
    head = list(itertools.islice(first, 3))
    second.load_state_dict(first.state_dict())
    assert_whole([*head, *second])


def ask(dataset):
    assert len(dataset) == len(NUMBERS) // dataset.output_shapes()[0][0]


def abandon_queue(dataset):
    transfer = dataset.device_que(depth=2)
    transfer.send()
    queue = ds.DeviceQueue.attach(transfer.queue_name)
    assert_whole(queue)
    queue.get()


def abandon_loader(dataset):
    loader = dataset.project("value").to_torch()
    next(iter(loader))
    assert_whole(loader)


USES = [whole_epoch, abandon, stop, fail, resume, ask, abandon_queue]
if importlib.util.find_spec("torch"):
    USES.append(abandon_loader)
