"""A Ray cluster of two nodes that uses loopback alone, for tests and benchmarks."""

import os
import secrets
import tempfile
from contextlib import contextmanager, suppress
from unittest import mock

import psutil

_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, this makes Ray use the loopback address on any system. It is read on import.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_memory_monitor_refresh_ms": "0",
}
_NODE = {"node_ip_address": "127.0.0.1", "object_store_memory": 512 << 20}
# A killed node is missed after three seconds, and not thirty.
_HEALTH_CHECKS = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 1000,
    "health_check_failure_threshold": 3,
}


class LoopbackCluster:
    def __init__(self, cpus):
        from ray.cluster_utils import Cluster

        self._cpus, self._nodes = cpus, Cluster(shutdown_at_exit=True)
        # Even with the dashboard and usage statistics off, this server would ask cloud providers'
        # metadata addresses where it runs, and report that statistics are off.
        with mock.patch("ray._private.node.Node.start_api_server"):
            self.head = self._add(
                include_dashboard=False, no_monitor=True, _system_config=_HEALTH_CHECKS
            )
        self.address = self._nodes.address
        assert self.address.startswith("127.0.0.1:"), "ray was imported before its settings"

    def _add(self, **options):
        return self._nodes.add_node(num_cpus=self._cpus, **_NODE, **options)

    def add_worker_node(self):
        self.worker_node = self._add()

    def crash(self, node):
        """As a machine dies: its workers go with it, and nobody is told."""
        started = [each.process for kind in node.all_processes.values() for each in kind]
        roots = [psutil.Process(each.pid) for each in started if each.poll() is None]
        for process in [each for root in roots for each in (root, *root.children(recursive=True))]:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def kill(self, node):
        self.crash(node)
        self._nodes.remove_node(node, allow_graceful=False)

    def close(self):
        for node in self._nodes.list_all_nodes()[::-1]:
            self.kill(node)
        self._nodes.shutdown()


@contextmanager
def two_nodes(cpus=1):
    """RAY_ADDRESS names the cluster meanwhile."""
    # A short path, since sockets lie below it.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        own = {"RAY_TMPDIR": folder, "RAY_AUTH_TOKEN": secrets.token_hex()}
        with mock.patch.dict(os.environ, _SETTINGS | own):
            import ray

            cluster = LoopbackCluster(cpus)
            try:
                cluster.add_worker_node()
                os.environ["RAY_ADDRESS"] = cluster.address
                yield cluster
            finally:
                ray.shutdown()
                cluster.close()
