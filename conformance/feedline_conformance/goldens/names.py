"""Where a test's goldens lie. The plugin loads this at every start, so it imports little."""

import re
from pathlib import Path

import pytest


def folder_of(test_file: Path) -> Path:
    return test_file.parent / "goldens" / test_file.stem


def stem_of(item: pytest.Item) -> str:
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    function, bracket, parameters = item.name.partition("[")
    return file_name(".".join([*classes, function]), bracket + parameters)


def file_name(start: str, chosen: str) -> str:
    """A name that no other maps to, even where file names ignore the letter case of `chosen`."""
    whole = start + chosen
    safe = re.sub(r"[^\w.\-\[\]]", "_", whole, flags=re.ASCII)[:100]
    if safe == whole and chosen == chosen.lower():
        return safe
    import hashlib

    return f"{safe}-{hashlib.sha256(whole.encode()).hexdigest()[:8]}"
