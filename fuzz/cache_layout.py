"""Fuzzes the cache's segment layout and its protocol's messages.

    python fuzz/cache_layout.py TARGET -max_total_time=120

TARGET is segment or message; the rest goes to libFuzzer.
"""

import contextlib

import atheris
import libfuzzer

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
    libfuzzer.fuzz(*libfuzzer.chosen(TARGETS, __doc__), 2048)
