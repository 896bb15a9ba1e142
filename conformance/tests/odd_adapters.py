"""The real engine, with unusual ways to start."""

import os
import sys
from pathlib import Path

from feedline_conformance.adapters.native import FeedlineAdapter


class Detaches(FeedlineAdapter):
    cache_detaches = True


class ServerNeverStarts(FeedlineAdapter):
    cache_command = (sys.executable, "-c", "raise SystemExit('no server today')")


class LoadsOnce(FeedlineAdapter):
    """Only the first process of a run can load it."""

    def __init__(self):
        super().__init__()
        first = Path("../first-process")
        if not first.exists():
            first.write_text(str(os.getpid()))
        assert first.read_text() == str(os.getpid()), "the licence is in use"
