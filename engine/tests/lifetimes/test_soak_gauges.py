import os
import threading
from contextlib import ExitStack

import psutil
from cache_support import script
from soak.gauges import grown, read_gauges


def test_the_soak_notices_each_kind_of_leak():
    before = read_gauges(psutil.Process())
    assert not grown([before, before])
    with ExitStack() as leaks:
        threading.Thread(target=(done := threading.Event()).wait).start()
        leaks.callback(done.set)
        leaks.enter_context(open(os.devnull))
        leaks.enter_context(script("input()"))
        leaks.callback([b"x" * (200 << 20), *(object() for _ in range(100_000))].clear)
        after = read_gauges(psutil.Process())
    assert set(grown([before, after])) == set(before)
