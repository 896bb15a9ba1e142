"""The goldens that the conformance scenarios compare with. `tox -e goldens` rewrites them."""

from pathlib import Path


def golden_path(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.npz")
