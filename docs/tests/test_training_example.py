"""Runs examples/train_two_ranks.py under torchrun."""

import re
from pathlib import Path

import numpy as np
import pytest
from launch_support import own_cache_server, torchrun
from PIL import Image

EXAMPLE = Path(__file__).parents[2] / "examples" / "train_two_ranks.py"


@pytest.mark.extras
@pytest.mark.timeout(480)
def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(tmp_path):
    torch = pytest.importorskip("torch")
    photos, unbroken, resumed = tmp_path / "photos", tmp_path / "a.pt", tmp_path / "b.pt"
    for number, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (48, 50, 60, 3))):
        (folder := photos / f"class{number % 3}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{number}.jpg")

    with own_cache_server():
        status, output = torchrun(EXAMPLE, photos, resumed, "--crash-at-step=10")
        assert status != 0
        assert "SIGKILL" in output, output
        interrupted = torch.load(resumed)
        assert (interrupted["loader"]["epoch"], interrupted["loader"]["row"]) == (1, 2)
        for checkpoint, steps in [(resumed, [12, 18]), (unbroken, [6, 12, 18])]:
            status, output = torchrun(EXAMPLE, photos, checkpoint)
            assert status == 0, output
            reports = re.findall(r"step (\d+), .* (\d+) images decoded", output)
            assert reports == [(str(step), "48") for step in steps]

    expected = torch.load(unbroken)["model"]
    torch.testing.assert_close(torch.load(resumed)["model"], expected, rtol=0, atol=0)
    assert not torch.equal(interrupted["model"]["0.weight"], expected["0.weight"])
