import pytest
from kit_commands import conform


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
