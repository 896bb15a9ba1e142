import sys
import textwrap
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from feedline.cli import main

PREAMBLE = """
import time
import numpy as np
import feedline as ds
from feedline import vision
from feedline.transforms import not_random
"""


@pytest.fixture
def script(tmp_path, monkeypatch):
    """Writes `pipe.py` in the working directory."""
    monkeypatch.chdir(tmp_path)
    return lambda code: (tmp_path / "pipe.py").write_text(PREAMBLE + textwrap.dedent(code))


@pytest.fixture
def feedline(script, monkeypatch, capsys):
    """Runs the command in this process, and joins the lines that it wrapped as `text`."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "argv", list(sys.argv))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(*arguments):
        sys.modules.pop("pipe", None)
        code = main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err, text=" ".join(out.split()))

    yield run
    sys.modules.pop("pipe", None)


@pytest.fixture
def photos(tmp_path):
    """Forty noisy PNGs of differing sizes, in the folder `photos`."""
    for row in range(40):
        pixels = np.random.default_rng(row).integers(0, 256, (40 + row, 50, 3), np.uint8)
        (folder := tmp_path / "photos" / ("cat", "dog")[row % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{row:02}.png")
    return tmp_path / "photos"
