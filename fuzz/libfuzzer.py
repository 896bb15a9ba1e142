"""What the fuzzers share. Import it before Numba, which reads its settings once."""

import os
import sys
import tempfile
from pathlib import Path

import atheris

_scratch = tempfile.TemporaryDirectory()
FOLDER, _CORPUS = Path(_scratch.name, "files"), Path(_scratch.name, "corpus")
FOLDER.mkdir()
_CORPUS.mkdir()
# Machine code that was kept on disk would lack the bounds checks.
os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=os.path.join(_scratch.name, "numba"))
sys.path += map(str, Path(__file__).parents[1].glob("*/tests"))


def chosen(targets, usage):
    """The target that the first argument names."""
    if len(sys.argv) < 2 or sys.argv[1] not in targets:
        sys.exit(usage)
    return targets[sys.argv.pop(1)]


def fuzz(target, examples, most_bytes):
    """Mutate the examples until a finding or the time limit. Other arguments go to libFuzzer."""
    for number, example in enumerate(examples):
        (_CORPUS / str(number)).write_bytes(example)
        target(example)  # compiling a kernel would count as one slow input
    # Given files, libFuzzer runs just those.
    corpus = [] if any(map(os.path.isfile, sys.argv[1:])) else [str(_CORPUS)]
    options = [
        "-timeout=60",
        "-max_total_time=120",
        f"-max_len={most_bytes}",
        *sys.argv[1:],
        *corpus,
    ]
    atheris.Setup([sys.argv[0], *options], target)
    atheris.Fuzz()
