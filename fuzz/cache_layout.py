"""Fuzzes the cache's segment layout and its protocol's messages. Needs `pip install atheris`.

    NUMBA_BOUNDSCHECK=1 python fuzz/cache_layout.py TARGET -max_total_time=120

TARGET is segment or message; the rest goes to libFuzzer.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

import atheris

sys.path.append(str(Path(__file__).parents[1] / "cache" / "tests"))

with atheris.instrument_imports(include=["feedline_cache"], enable_loader_override=False):
    import cache_inputs

from feedline.caching.columns import decode
from feedline_cache import CacheError


def segment(data):
    """Rows that keep the example's layout also go through the engine's kernels."""
    arrays = cache_inputs.read_segment(data)
    if arrays and data[cache_inputs.SEGMENT_BYTES :] == LAYOUT:
        with contextlib.suppress(CacheError):
            for column in decode(arrays).columns:
                column.take(cache_inputs.ROWS[::-1]).settle()


EXAMPLE = cache_inputs.example_segment()
LAYOUT = EXAMPLE[cache_inputs.SEGMENT_BYTES :]
TARGETS = {
    "segment": (segment, [EXAMPLE]),
    "message": (cache_inputs.serve_request, cache_inputs.example_requests()),
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(__doc__)
    target, examples = TARGETS[sys.argv[1]]
    target(examples[0])  # compiling a kernel would count as one slow input
    with tempfile.TemporaryDirectory() as corpus:
        for number, example in enumerate(examples):
            Path(corpus, str(number)).write_bytes(example)
        atheris.Setup([sys.argv[0], "-timeout=20", "-max_len=2048", *sys.argv[2:], corpus], target)
        atheris.Fuzz()
