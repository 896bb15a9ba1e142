"""Finds the Ray cluster, knows its size, and notices when it is gone."""

from __future__ import annotations

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import ray

from feedline.errors import ClusterError
from feedline.runtime.ending import JOIN_SECONDS, logger

# Ray itself ends the process after a minute without its head node.
HEAD_SECONDS = 10.0
# Long enough for an autoscaler to start a first worker node.
NO_CPU_SECONDS = 300.0
_LOOK_SECONDS = 1.0
_CONNECT_SECONDS = 3.0
_REMEDY = "call ray.init() first, or set RAY_ADDRESS to a running cluster's host:port, or to 'auto'"

_joining = threading.Lock()


def lost(message: str) -> ClusterError:
    """Also logged: with no head node, Ray's hook for uncaught exceptions prints nothing."""
    logger.error("%s", message)
    return ClusterError(message)


def _answers(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except (OSError, ValueError, OverflowError):
        return False
    return True


def _join() -> None:
    address = os.environ.get("RAY_ADDRESS", "")
    # To Ray, "local" means starting a cluster.
    if address in ("", "local"):
        raise ClusterError(f"the executor is 'ray', but there is no Ray cluster; {_REMEDY}")
    # Ray would keep trying for many minutes.
    if address != "auto" and not _answers(address):
        raise ClusterError(f"no Ray cluster answers at RAY_ADDRESS={address}; {_REMEDY}")
    try:
        ray.init(address)
    except ConnectionError as error:
        raise ClusterError(
            f"cannot join the Ray cluster at RAY_ADDRESS={address}: {error}"
        ) from error


class _Gate:
    """Keeps calls to Ray apart from `ray.shutdown`, for which Ray has no hook.

    A call during it ends the process, and one after it starts a new cluster.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._calls, self._shut = 0, False

    @contextmanager
    def calling(self) -> Iterator[None]:
        with self._changed:
            if self._shut or not ray.is_initialized():
                raise ClusterError("Ray was shut down while a pipeline was running on it")
            self._calls += 1
        try:
            yield
        finally:
            with self._changed:
                self._calls -= 1
                self._changed.notify_all()

    def shut(self) -> None:
        with self._changed:
            self._shut = True
            self._changed.wait_for(lambda: not self._calls, JOIN_SECONDS)

    @contextmanager
    def kept_shut(self) -> Iterator[None]:
        self.shut()
        try:
            yield
        finally:
            self._shut = False


gate = _Gate()
ray.shutdown = gate.kept_shut()(ray.shutdown)


class Cluster:
    def __init__(self) -> None:
        with _joining:
            if not ray.is_initialized():
                _join()
        if ray.util.client.ray.is_connected():
            raise ClusterError(
                "the executor cannot work through Ray Client (ray://); run on a node of the cluster"
            )
        self._address: str = ray.get_runtime_context().gcs_address
        self.cpus = self.store_bytes = 0
        self._lock = threading.Lock()
        self._next_look = 0.0
        self._silent_since: float | None = None
        self._empty_since: float | None = None
        self.watch()

    def watch(self) -> None:
        """Bring the size up to date now and then. Raises once tasks can no longer be run."""
        with self._lock:
            if (now := time.monotonic()) >= self._next_look:
                self._look(now)
                self._next_look = time.monotonic() + _LOOK_SECONDS
            if self._silent_since and now - self._silent_since > HEAD_SECONDS:
                raise lost(f"the Ray cluster at {self._address} no longer answers")
            if self._empty_since and now - self._empty_since > NO_CPU_SECONDS:
                raise ClusterError(
                    f"the Ray cluster at {self._address} has had no node with a CPU for "
                    f"{NO_CPU_SECONDS:g} s; start one"
                )

    def _look(self, now: float) -> None:
        # A question to a head node that is gone would not return.
        if not _answers(self._address):
            self._silent_since = self._silent_since or now
            return
        with gate.calling():
            resources = ray.cluster_resources()
        self.cpus = int(resources.get("CPU", 0))
        self.store_bytes = int(resources.get("object_store_memory", 0))
        self._silent_since = None
        self._empty_since = None if self.cpus else self._empty_since or now
