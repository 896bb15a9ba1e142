"""Fuzzes the readers of the files that the conformance kit stores.

    python fuzz/kit_files.py FORMAT -max_total_time=120

FORMAT is golden, golden-members, report, baseline or known-failures; the rest goes to libFuzzer.
"""

from functools import partial

import atheris
import libfuzzer

with atheris.instrument_imports(include=["feedline_conformance", "tomllib", "zipfile"]):
    import stored_readers

# Importing every scenario under instrumentation would count as one slow input.
stored_readers.catalog()

if __name__ == "__main__":
    read, example = libfuzzer.chosen(stored_readers.READERS, __doc__)
    libfuzzer.fuzz(partial(read, libfuzzer.FOLDER / "input"), [example], 16384)
