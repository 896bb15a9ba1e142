"""Starts two-rank jobs on the loopback interface."""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress

import psutil
import pytest

LOOPBACK = "127.0.0.1"


def job_environment():
    with socket.create_server((LOOPBACK, 0)) as free:
        port = free.getsockname()[1]
    interface = "lo0" if sys.platform == "darwin" else "lo"
    meeting = {"MASTER_ADDR": LOOPBACK, "MASTER_PORT": str(port), "GLOO_SOCKET_IFNAME": interface}
    return {**os.environ, **meeting, "OMP_NUM_THREADS": "1"}


def run_job(*arguments, environment=None):
    """Run Python, and return its exit status and output. A job that hangs is ended whole."""
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=environment or job_environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as job:
        try:
            output = job.communicate(timeout=150)[0]
        except BaseException:
            for process in [*psutil.Process(job.pid).children(recursive=True), job]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            raise
    return job.returncode, output


def torchrun(script, *arguments):
    environment = job_environment()
    options = ["--nproc-per-node=2", f"--master-addr={LOOPBACK}", f"--local-addr={LOOPBACK}"]
    options.append(f"--master-port={environment['MASTER_PORT']}")
    command = ["-m", "torch.distributed.run", *options, script, *arguments]
    return run_job(*command, environment=environment)


@contextmanager
def own_cache_server():
    """Keeps the server that a job starts apart from any other, and stops it."""
    with tempfile.TemporaryDirectory() as private, pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEEDLINE_RUNTIME_DIR", private)
        try:
            yield
        finally:
            subprocess.run([sys.executable, "-m", "feedline_cache", "--stop"], capture_output=True)
