"""Finds the Ray cluster, knows its size, and notices when it is gone."""

from __future__ import annotations

import os
import socket
import threading
import time

import ray

from feedline.errors import ClusterError

# Ray itself ends the process after a minute without its head node.
HEAD_SECONDS = 10.0
# Long enough for an autoscaler to start a first worker node.
NO_CPU_SECONDS = 300.0
_LOOK_SECONDS = 1.0
_CONNECT_SECONDS = 3.0
_REMEDY = "call ray.init() first, or set RAY_ADDRESS to a running cluster's host:port, or to 'auto'"

_joining = threading.Lock()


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


def check_joined() -> None:
    """Call before anything that would make Ray start a cluster of its own."""
    if not ray.is_initialized():
        raise ClusterError("Ray was shut down while a pipeline was running on it")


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
        check_joined()
        with self._lock:
            if (now := time.monotonic()) >= self._next_look:
                self._look(now)
                self._next_look = time.monotonic() + _LOOK_SECONDS
            if self._silent_since and now - self._silent_since > HEAD_SECONDS:
                raise ClusterError(f"the Ray cluster at {self._address} no longer answers")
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
        resources = ray.cluster_resources()
        self.cpus = int(resources.get("CPU", 0))
        self.store_bytes = int(resources.get("object_store_memory", 0))
        self._silent_since = None
        self._empty_since = None if self.cpus else self._empty_since or now
