import pytest
from kit_commands import conform


@pytest.mark.parametrize(
    ("adapter", "scenario", "finding"),
    [
        ("DropsTheLastRow", "tfrecord.golden.schema", "row 11 is missing: 11 rows, expected 12"),
        ("WidensIntegers", "map.basic.on-map", "row 0, column 'label': dtype is int64"),
        ("ReusesItsBuffer", "map.basic.on-source", "row 0, column 'image': values differ"),
        ("FreezesItsShuffle", "determinism.reshuffle", "3 shuffled passes had only 1 order"),
        ("OverlapsShards", "determinism.shards.shuffled", "the shards overlap"),
        ("StoresNothing", "nomap.share.workers", "the cached map ran again for 6 rows"),
        ("ServesStaleRows", "faults.function.replaced", "column 'scalars': values differ"),
        ("HangsWhenDry", "device_queue.consume-beyond-produce", "did not answer `receive` within"),
    ],
)
def test_a_fault_is_caught_and_named(adapter, scenario, finding):
    done = conform("--engine", f"broken_adapters:{adapter}", scenario)
    assert done.returncode == 1
    assert f"FAILED {scenario}" in done.stdout
    assert finding in done.stdout


@pytest.mark.parametrize(
    ("adapter", "finding"),
    [("Crashes", "crashed in `build` (exit status 7)"), ("Hangs", "`build` within 3 s")],
)
def test_a_lost_engine_fails_one_scenario_and_is_replaced(adapter, finding):
    arguments = ["--engine", f"plain_adapters:{adapter}", "--deadline", "3", "-v"]
    done = conform(*arguments, "determinism.batches")
    assert done.returncode == 1
    assert "FAILED determinism.batches.short-last" in done.stdout
    assert finding in done.stdout
    assert "1 passed, 1 failed" in done.stdout
    assert adapter != "Hangs" or "in drops" in done.stdout, "the hung stack is shown"
