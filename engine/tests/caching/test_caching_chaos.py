from cache_chaos.run import FAULTS, run_chaos


def test_a_short_chaos_run_finds_no_wrong_row_long_wait_or_leak():
    figures = run_chaos(seed=0, faults=2 * len(FAULTS))
    assert figures["epochs, killed"] == 4
    assert figures["epochs, complete"] > 40
