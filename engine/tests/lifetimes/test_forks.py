"""Pipelines in processes that were forked or spawned from one that reads them too."""

import pytest
from cache_support import child, script

FORK = """
import os, threading, warnings, numpy as np, feedline as ds
warnings.simplefilter("ignore", DeprecationWarning)
images = np.arange(6 * 48, dtype=np.uint8).reshape(6, 4, 4, 3)
data = ds.NumpySlicesDataset(images, shuffle=False).map(ds.vision.CenterCrop(2)).batch(2)
idle = iter(ds.range(3).map(abs))
next(idle)
transfer = ds.range(3).device_que()
transfer.send()

from feedline.blocks.compiled import _compiling
held = threading.Event()
def compile_slowly():
    with _compiling:
        held.set()
        threading.Event().wait(0.2)
threading.Thread(target=compile_slowly).start()
held.wait()

if pid := os.fork():
    print(os.waitpid(pid, 0)[1], len(list(idle)))
else:
    for read in (lambda: list(idle), ds.DeviceQueue.attach(transfer.queue_name).get):
        try:
            read()
        except RuntimeError as error:
            print("fork" in str(error))
print((np.concatenate([batch for batch, in data]) == images[:, 1:3, 1:3]).all(), flush=True)
"""

LOADER = """
import sys, torch, feedline as ds

class Rows(torch.utils.data.IterableDataset):
    def __init__(self, data):
        self.data = data

    def __iter__(self):
        return (int(value) for value, in self.data)

if __name__ == "__main__":
    data = ds.range(6).map(abs, python_multiprocessing=True, num_parallel_workers=1)
    list(data)
    live = iter(data.repeat())
    next(live)
    loader = torch.utils.data.DataLoader(
        Rows(data), None, num_workers=1, multiprocessing_context=sys.argv[1]
    )
    print(*sorted(loader), *next(live))
"""


def test_a_child_reads_datasets_and_is_refused_its_parents_iterators_and_queues():
    with script(FORK) as process:
        assert process.communicate(timeout=100)[0].split() == [*["True"] * 3, "0", "2", "True"]


@pytest.mark.extras
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pipeline_with_processes_runs_inside_dataloader_workers(tmp_path, method):
    (tmp_path / "main.py").write_text(LOADER)
    with child(tmp_path / "main.py", method) as process:
        assert process.communicate(timeout=100)[0] == "0 1 2 3 4 5 1\n"
