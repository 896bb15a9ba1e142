"""Fuzzes the engine's own parsers.

    python fuzz/engine_files.py TARGET [--interpreted] -max_total_time=120

TARGET is example, frames, mindrecord, pages, idx, cifar, text, csv or state. With --interpreted
the kernels run as Python, so that their branches guide the search and raw addresses are checked.
"""

import importlib
import inspect
import sys
from functools import partial

import atheris
import libfuzzer

COVERED = [
    *(f"sources.tfrecord.{each}" for each in ("framing", "example", "dataset")),
    *(f"sources.mindrecord.{each}" for each in ("shard", "bodies", "table", "dataset")),
    *(f"sources.text.{each}" for each in ("lines", "csv", "csv_rows", "csv_cells")),
    *("sources.images.mnist", "sources.images.cifar", "sources.schema", "sources.streams"),
    *("iteration.state", "iteration.iterators"),
]


def cover(module):
    """Atheris's import hook takes whole packages, and Numba cannot compile what it instruments."""
    values = list(vars(importlib.import_module(module)).values())
    values += [each for kind in filter(inspect.isclass, values) for each in vars(kind).values()]
    for function in filter(inspect.isfunction, (getattr(v, "__func__", v) for v in values)):
        if function.__module__ == module:
            atheris.instrument_func(inspect.unwrap(function))


if __name__ == "__main__":
    import parser_bounds
    import parser_inputs

    target, examples = libfuzzer.chosen(parser_inputs.TARGETS, __doc__)
    modules = [f"feedline.{each}" for each in COVERED]
    if "--interpreted" in sys.argv:
        sys.argv.remove("--interpreted")
        parser_bounds.interpret_kernels()
        modules += parser_bounds.KERNEL_MODULES
    parser_bounds.check_windows()
    for module in modules:
        cover(module)
    libfuzzer.fuzz(partial(target, libfuzzer.FOLDER), list(examples(libfuzzer.FOLDER)), 8192)
