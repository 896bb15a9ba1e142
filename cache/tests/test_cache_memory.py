import numpy as np
import psutil
import pytest
from cache_support import numbered, running_server

from feedline_cache.client import Table, TableSpec
from feedline_cache.store import memory
from feedline_cache.store.memory import Budget, Memory, measure_memory

MIB = 1 << 20


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/job/step\n",
            "sys/fs/cgroup/job/step/memory.max": "max\n",
            "sys/fs/cgroup/job/memory.max": f"{100 * MIB}\n",
            "sys/fs/cgroup/job/memory.current": f"{90 * MIB}\n",
            "sys/fs/cgroup/job/memory.stat": f"shmem 5\nactive_file 0\ninactive_file {30 * MIB}\n",
        },
        {
            "proc/self/cgroup": "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": f"{100 * MIB}\n",
            "sys/fs/cgroup/memory/memory.usage_in_bytes": f"{90 * MIB}\n",
            "sys/fs/cgroup/memory/memory.stat": f"total_active_file {30 * MIB}\n",
        },
    ],
    ids=["cgroup2", "cgroup1"],
)
def test_a_containers_limit_counts(tmp_path, files):
    assert measure_memory(tmp_path).total == psutil.virtual_memory().total
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert measure_memory(tmp_path) == (100 * MIB, 40 * MIB)


def test_a_budget_leaves_memory_that_others_have_come_to_use(monkeypatch):
    monkeypatch.setattr(memory, "measure_memory", lambda: Memory(1000 * MIB, 990 * MIB))
    budget = Budget(0.8)
    assert budget.room(100 * MIB) == 100 * MIB
    budget.take(100 * MIB)
    monkeypatch.setattr(memory, "measure_memory", lambda: Memory(1000 * MIB, 130 * MIB))
    assert budget.room(200 * MIB) == 30 * MIB


def test_all_caches_together_stay_under_the_servers_cap(address):
    ratio = 3 * MIB / measure_memory().total
    with running_server(address, "-r", ratio) as server:
        tables = [Table(server.session(), TableSpec("t", {}, rows=20)) for _ in range(2)]
        for table in tables:
            table.write(np.arange(20), numbered(range(20), 12_500))
        assert [table.stored_rows for table in tables] == [20, 3 * MIB // 100_000 - 20]
