"""Whole programs on the Ray executor."""

import os
import signal
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from engine_support import wait_until

import feedline as ds

pytestmark = pytest.mark.ray

HEADER = "import feedline as ds\nds.config.set_executor('ray')\n"


def start(code, folder, header=HEADER, **variables):
    (folder / "script.py").write_text(header + textwrap.dedent(code))
    return subprocess.Popen(
        [sys.executable, "script.py"],
        cwd=folder,
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def output_of(process):
    try:
        return process.communicate(timeout=120)[0]
    finally:
        process.kill()


def test_the_setting_is_checked():
    assert ds.config.get_executor() == "local"
    with pytest.raises(ValueError, match="'local', 'ray'"):
        ds.config.set_executor("dask")
    with pytest.raises(TypeError):
        ds.config.set_executor(None)


def test_no_cluster_is_an_error_and_none_is_started(cluster, tmp_path):
    code = """
        import os, sys, psutil
        for address in ["", "local", os.environ["CLOSED"]]:
            os.environ["RAY_ADDRESS"] = address
            try:
                list(ds.range(3))
            except ds.errors.ClusterError as error:
                print(error)
        print(len(psutil.Process().children()), "processes")
    """
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"127.0.0.1:{unused.getsockname()[1]}"
        lines = output_of(start(code, tmp_path, CLOSED=closed)).splitlines()
    assert [line.split(";")[0] for line in lines] == [
        *["the executor is 'ray', but there is no Ray cluster"] * 2,
        f"no Ray cluster answers at RAY_ADDRESS={closed}",
        "0 processes",
    ]


def test_a_scripts_own_functions_run_and_ctrl_c_ends_it(cluster, tmp_path):
    code = f"""
        import os, pathlib, time, ray
        ray.init({cluster.address!r})
        class Scale:
            def __call__(self, x):
                return x * FACTOR
        def stuck(x):
            pathlib.Path({str(tmp_path / "stuck")!r}).touch()
            time.sleep(1000)
        FACTOR = 3
        print([int(x) for (x,) in ds.range(4).map(Scale())], flush=True)
        list(ds.range(4).map(stuck))
    """
    process = start(code, tmp_path, RAY_ADDRESS="")
    try:
        wait_until(lambda: (tmp_path / "stuck").exists() or process.poll() is not None, 100)
    finally:
        process.send_signal(signal.SIGINT)
    output = output_of(process)
    assert "[0, 3, 6, 9]" in output
    assert output.rstrip().endswith("KeyboardInterrupt")
    assert process.returncode in (1, -signal.SIGINT)


def test_shutting_ray_down_ends_an_open_iterator_and_starts_no_cluster(cluster, tmp_path):
    code = """
        import time, psutil, ray
        rows = iter(ds.range(10**4).map(lambda x: time.sleep(0.2) or x))
        next(rows)
        ray.shutdown()
        try:
            list(rows)
        except ds.errors.ClusterError:
            print("ended with", len(psutil.Process().children()), "processes")
    """
    output = output_of(process := start(code, tmp_path))
    assert "ended with 0 processes" in output, output
    assert process.returncode == 0, output


def test_a_cluster_that_is_gone_is_an_error(tmp_path):
    code = """
        from ray_support import two_nodes
        import feedline as ds
        with two_nodes() as cluster:
            from feedline.execution.cluster import connection
            connection.HEAD_SECONDS = 2
            ds.config.set_executor("ray")
            rows = iter(ds.range(10**4).map(abs).repeat())
            next(rows)
            for node in (cluster.worker_node, cluster.head):
                cluster.crash(node)
            try:
                for _ in rows:
                    pass
            except ds.errors.ClusterError as error:
                print("ended:", error, flush=True)
    """
    support = str(Path(__file__).parents[1])
    process = start(code, tmp_path, header="", PYTHONPATH=support, RAY_ADDRESS="")
    output = output_of(process)
    assert "ended:" in output, output
    logged, _, raised = output.partition("ended: ")
    assert raised.splitlines()[0] in logged
    assert process.returncode == 0, output


def test_the_engine_scenarios_pass(cluster, tmp_path):
    groups = ["determinism", "map_and_batch", "tfrecord", "device_queue", "faults.core"]
    command = [sys.executable, "-m", "feedline_conformance", "--engine", "feedline-ray", *groups]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "on Ray" in done.stdout
