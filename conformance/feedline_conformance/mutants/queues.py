"""Engines whose device queue loses batches, invents them or hangs."""

import atexit
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .base import NO_ERROR, WRONG_VALUES, Mutant

Get = Callable[[], Sequence[Any]]


class _WrapsTheQueue(Mutant):
    suspects = "device_queue"

    def send(self, transfer: Any, epochs: int) -> Get:
        get = super().send(transfer, epochs)
        self.given: list[Sequence[Any]] = []

        def wrapped() -> Sequence[Any]:
            self.given.append(self.get(get))
            return self.given[-1]

        return wrapped

    def get(self, get: Get) -> Sequence[Any]:
        raise NotImplementedError


class HangsWhenDry(_WrapsTheQueue):
    """A consumer that asks for more than was sent waits for ever."""

    symptom = "did not answer `receive`"

    def get(self, get: Get) -> Sequence[Any]:
        try:
            return get()
        except RuntimeError:
            threading.Event().wait()
            raise


class RepeatsWhenDry(_WrapsTheQueue):
    """A consumer that asks for more than was sent gets the last batch again."""

    symptom = NO_ERROR

    def get(self, get: Get) -> Sequence[Any]:
        try:
            return get()
        except RuntimeError:
            return self.given[-1]


class SpendsABatchOnShapes(_WrapsTheQueue):
    """The first batch is used to learn the shapes, and never delivered."""

    suspects, symptom = "device_queue.produce-beyond-consume", WRONG_VALUES

    def get(self, get: Get) -> Sequence[Any]:
        if not self.given:
            get()
        return get()


class RecyclesItsRingEarly(_WrapsTheQueue):
    """A batch is overwritten four batches later, while the consumer still holds it."""

    symptom = WRONG_VALUES

    def get(self, get: Get) -> Sequence[Any]:
        batch = get()
        if len(self.given) >= 4:
            for old, new in zip(self.given[-4], batch, strict=True):
                if isinstance(old, np.ndarray) and old.shape == new.shape:
                    old[...] = new
        return batch


class HidesTheProducersError(_WrapsTheQueue):
    """When the pipeline fails, the consumer is only told that the queue is empty."""

    suspects, symptom = "device_queue.producer-error", "expected an error that mentions"

    def get(self, get: Get) -> Sequence[Any]:
        try:
            return get()
        except RuntimeError:
            raise RuntimeError("the queue is empty") from None


class SendsOneEpoch(Mutant):
    """The producer stops after one epoch, however many were asked for."""

    suspects, symptom = "map.to-device", "QueueDrainedError"

    def send(self, transfer: Any, epochs: int) -> Get:
        return super().send(transfer, 1)


class CrashesAtExit(Mutant):
    """A process that exits with its producer still running dies in the teardown."""

    suspects, symptom = "device_queue.produce-beyond-consume", "failed as its process exited"

    def send(self, transfer: Any, epochs: int) -> Get:
        atexit.register(os._exit, 134)
        return super().send(transfer, epochs)
