"""Runs the scripts in examples/."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def photos(tmp_path):
    for number in range(6):
        (tmp_path / f"class{number % 2}").mkdir(exist_ok=True)
        image = Image.new("RGB", (300 + 20 * number, 320), (40 * number, 0, 0))
        image.save(tmp_path / f"class{number % 2}" / f"{number}.jpg")
    return tmp_path


def run(script, *arguments):
    command = [sys.executable, EXAMPLES / script, *arguments]
    return subprocess.check_output(command, text=True, timeout=150)


def test_the_second_process_decodes_nothing(photos):
    line = r"(cold|warm): process (\d+), epoch \d: 6 rows, (\d+) decoded, [\d,]+ rows/s"
    (_, filler, filled), *warm = re.findall(line, run("cache_photos.py", photos))
    assert filled == "6"
    assert {(state, pid == filler, count) for state, pid, count in warm} == {("warm", False, "0")}


@pytest.mark.torchvision
def test_the_torchvision_script_is_converted_in_five_lines_and_both_are_timed(photos):
    pytest.importorskip("torchvision")
    output = run("torchvision_gain.py", photos)
    assert 0 < len(re.findall(r"^[+-]", output, re.MULTILINE)) <= 5
    line = r"(.+): first epoch [\d,]+ rows/s, later epochs [\d,]+ rows/s"
    assert re.findall(line, output) == ["torchvision", "with ds.cached"]
    assert re.search(r"gain: [\d.]+ times", output)
