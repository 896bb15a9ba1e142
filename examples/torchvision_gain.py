"""Show what `ds.cached` changes in a torchvision script, then run it both ways and give the rates.

Usage: python examples/torchvision_gain.py FOLDER, where FOLDER holds <class>/<image> files.
"""

import argparse
import difflib
import os
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

BEFORE = Path(__file__).with_name("torchvision_input.py")
AFTER = Path(__file__).with_name("torchvision_input_cached.py")


def measure(label: str, script: Path, folder: str) -> float:
    """Print the first epoch's rate and the median of the others, and return that."""
    output = subprocess.check_output([sys.executable, script, folder], text=True)
    first, *later = map(float, re.findall(r"([\d.]+) rows/s", output))
    rate = statistics.median(later)
    print(f"{label}: first epoch {first:,.0f} rows/s, later epochs {rate:,.0f} rows/s", flush=True)
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    folder = parser.parse_args().folder
    changes = difflib.ndiff(BEFORE.read_text().splitlines(), AFTER.read_text().splitlines())
    print(*(line for line in changes if line[0] in "+-"), sep="\n")
    plain = measure("torchvision", BEFORE, folder)
    with tempfile.TemporaryDirectory() as private:
        # A server of its own starts cold, and can be stopped without disturbing any other.
        os.environ["FEEDLINE_RUNTIME_DIR"] = private
        try:
            cached = measure("with ds.cached", AFTER, folder)
        finally:
            subprocess.run([sys.executable, "-m", "feedline_cache", "--stop"], capture_output=True)
    print(f"gain: {cached / plain:.1f} times")


if __name__ == "__main__":
    main()
