"""Kernels run where Numba can keep no machine code beside the package, or nowhere at all."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import feedline

PROGRAM = """
import os, sys
import numpy as np
import feedline as ds
from feedline import vision

assert ds.__file__.startswith(sys.argv[1])
assert not os.access(os.path.dirname(ds.__file__), os.W_OK)
images = np.arange(8 * 6 * 6 * 3).astype(np.uint8).reshape(8, 6, 6, 3)
data = ds.NumpySlicesDataset(images, shuffle=False)
((batch,),) = data.map([vision.Rescale(2, 1), vision.HWC2CHW()]).batch(8)
assert np.array_equal(batch, images.transpose(0, 3, 1, 2) * 2.0 + 1)
assert "numba" in sys.modules
"""


def bound_by_permissions():
    """The start of a command that file modes apply to, which root's capabilities would override."""
    if os.geteuid():
        return []
    if not shutil.which("setpriv"):
        pytest.skip("root can write anywhere, and setpriv is not there to drop that")
    return ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]


@pytest.fixture
def install(tmp_path):
    site = tmp_path / "site"
    package = Path(feedline.__file__).parent
    shutil.copytree(package, site / "feedline", ignore=shutil.ignore_patterns("__pycache__"))
    subprocess.run(["chmod", "-R", "a-w", site], check=True)
    yield site
    subprocess.run(["chmod", "-R", "u+w", site], check=True)


@pytest.mark.parametrize("home_is_writable", [True, False])
def test_a_read_only_install_runs_kernels(install, tmp_path, home_is_writable):
    home = tmp_path / "home"
    home.mkdir(0o755 if home_is_writable else 0o555)
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "PYTHONPATH": str(install)}
    command = [*bound_by_permissions(), sys.executable, "-c", PROGRAM, install]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, cwd=home)
    assert (done.returncode, done.stderr) == (0, "")
    assert not any(install.rglob("*.nbi"))
    assert any(home.rglob("*.nbi")) == home_is_writable
