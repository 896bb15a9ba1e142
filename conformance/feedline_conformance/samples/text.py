"""Writers of the text dataset formats."""

import json
from pathlib import Path

import numpy as np

from ..protocol.adapter import Row
from .sample import Sample, write


def text(root: Path, rows: int = 6, word: str = "line") -> Sample:
    lines = [f"{word} {number} 行{' more' * (number % 3)}" for number in range(rows)]
    path = root / "lines.txt"
    write(path, "".join(f"{line}\n" for line in lines))
    return Sample(path, [{"text": np.str_(line)} for line in lines], "TextFile", (str(path),))


def csv(root: Path, rows: int = 6) -> Sample:
    """A header, then a text and an integer column."""
    path = root / "table.csv"
    write(path, "name,number\n" + "".join(f'"row, {n}",{n}\n' for n in range(rows)))
    written: list[Row] = [
        {"name": np.str_(f"row, {n}"), "number": np.int32(n)} for n in range(rows)
    ]
    return Sample(path, written, "CSV", (str(path),), {"column_defaults": ["", 0]})


def clue(root: Path, rows: int = 6) -> Sample:
    """The AFQMC task, `train`."""
    path = root / "train.json"
    written: list[Row] = [
        {"label": str(n % 2), "sentence1": f"问题 {n}", "sentence2": f"question {n * n}"}
        for n in range(rows)
    ]
    write(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in written))
    return Sample(path, written, "CLUE", (str(path),))
