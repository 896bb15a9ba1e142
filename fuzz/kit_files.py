"""Fuzzes the readers of the files that the conformance kit stores. Needs `pip install atheris`.

    python fuzz/kit_files.py FORMAT -max_total_time=120

FORMAT is golden, golden-members, report, baseline or known-failures; the rest goes to libFuzzer.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import atheris

sys.path.append(str(Path(__file__).parents[1] / "conformance" / "tests"))

with atheris.instrument_imports(include=["feedline_conformance", "tomllib", "zipfile"]):
    import stored_readers

# Importing every scenario under instrumentation would count as one slow input.
stored_readers.catalog()

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in stored_readers.READERS:
        sys.exit(__doc__)
    read, example = stored_readers.READERS[sys.argv[1]]
    with tempfile.TemporaryDirectory() as folder:
        (corpus := Path(folder, "corpus")).mkdir()
        (corpus / "example").write_bytes(example)
        words = [sys.argv[0], "-timeout=10", "-max_len=16384", *sys.argv[2:], str(corpus)]
        atheris.Setup(words, partial(read, Path(folder, "input")))
        atheris.Fuzz()
