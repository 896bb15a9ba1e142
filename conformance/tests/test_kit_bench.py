"""The queue benchmarks. Verdicts are tested on made-up samples, never on a live clock."""

import json
import random
from types import SimpleNamespace

import msgspec
import pytest
from kit_commands import conform
from made_up_reports import measurement, one_round, result

from feedline_conformance.adapters.native import FeedlineAdapter
from feedline_conformance.benchmarks import trial
from feedline_conformance.benchmarks.baseline import Baseline, find_regressions, judge
from feedline_conformance.benchmarks.rounds import Calibrated, summarize
from feedline_conformance.benchmarks.workloads import SITUATIONS, Workload
from feedline_conformance.cli import main
from feedline_conformance.run.recorder import Recorder

ONE = ("bench", "consume-only", "-k", "batch-16 and depth-2", "--rounds", "1")
ONE_ID = "benchmark.consume-only.batch-16.depth-2"


def test_every_situation_is_measured_saved_and_reported(tmp_path):
    files = ["--save", tmp_path / "new" / "base.json", "--report", tmp_path]
    done = conform("bench", "-k", "batch-256 and depth-8", "--rounds", "2", *files)
    assert done.returncode == 0, done.stdout
    assert all(word in done.stdout for word in (*SITUATIONS, "Rows/s", "Stall", "p99", "First"))
    saved = json.loads((tmp_path / "new" / "base.json").read_text())
    found = list(saved["measurements"].values())
    assert saved["version"] == 1
    assert [one["situation"] for one in found] == list(SITUATIONS)
    assert {(one["depth"], one["device_queue"], len(one["rounds"])) for one in found} == {
        (8, True, 2)
    }
    assert [one["end_seconds"] is not None for one in found] == [False] * 5 + [True] * 2
    reported = json.loads((tmp_path / "report.json").read_text())["scenarios"]
    assert [one["measurement"] for one in reported] == found


def test_an_engine_without_a_queue_is_measured_through_its_iterator():
    arguments = ["consume-only", "-k", "batch-16", "--rounds", "1"]
    done = conform("bench", "--engine", "faulty_adapters:OnlyIterates", *arguments)
    assert done.returncode == 0, done.stdout
    assert "measured through its iterator" in done.stdout
    assert "1 passed, 2 unsupported" in done.stdout


def test_a_batch_too_many_fails_and_saves_no_baseline(tmp_path):
    arguments = ["consume-beyond-produce", *ONE[2:], "--save", tmp_path / "base.json"]
    done = conform("bench", "--engine", "faulty_adapters:InventsABatch", *arguments)
    assert done.returncode == 1
    assert "a batch arrived that was never sent" in done.stdout
    assert not (tmp_path / "base.json").exists()


def test_the_depth_reaches_the_queue():
    depths = []

    class Watched(FeedlineAdapter):
        def send(self, transfer, epochs):
            get = super().send(transfer, epochs)
            depths.append(get.__self__.depth)
            return get

    try:
        for depth in (2, 32):
            trial.run_trial(Watched, Workload(SITUATIONS["produce-only"], depth, 256))
    finally:
        Watched.api.config.set_prefetch_size(16)
    assert depths == [2, 32]


def test_the_figures_follow_from_the_clock(monkeypatch):
    now, waits = [0.0], iter([0.5, *[0.001] * 62, 0.101])

    def sleep(seconds):
        now[0] += seconds

    def get():
        sleep(next(waits))
        return [range(16)]

    monkeypatch.setattr(trial, "time", SimpleNamespace(perf_counter=lambda: now[0], sleep=sleep))
    workload = Workload(SITUATIONS["slow-consumer"], 8, 16)
    timing = trial.consume(workload, lambda: get, lambda: None)
    found = summarize(workload, [Calibrated(trial.Trial(timing, True, 8), 1.0, 1.0)])
    waited, worked = 62 * 0.001 + 0.101, 63 * 0.005
    assert found.rows_per_second == pytest.approx(63 * 16 / (waited + worked))
    assert found.stall_share == pytest.approx(waited / (waited + worked))
    assert (found.first_batch_seconds, found.p50_seconds) == pytest.approx((0.5, 0.001))
    assert found.p99_seconds == pytest.approx(0.039)  # 38% of the way from 1 ms to 101 ms


@pytest.mark.parametrize(
    ("saved", "new", "finding"),
    [
        ({}, {"batch": 1.2e-3}, None),
        ({}, {"batch": 1.5e-3}, "time per batch is 50% longer"),
        ({}, {"first": 50e-3}, "time to the first batch is 900% longer"),
        ({}, {"first": 15e-3}, None),
        ({"batch": 2e-6}, {"batch": 8e-6}, None),
        ({}, {"batch": 2e-3, "loop": 0.02}, None),
        ({}, {"batch": 2e-3, "reference": 0.2}, None),
        ({}, {"batch": 4e-3, "loop": 0.02}, "time per batch is 100% longer"),
        ({"loop": 0.05, "reference": 0.5}, {}, None),
    ],
)
def test_a_regression_is_what_the_machine_does_not_explain(saved, new, finding):
    regression = judge([one_round(**saved)] * 5, [one_round(**new)] * 5, 0.25)
    assert finding in str(regression) if finding else regression is None


def baseline_of(id, saved):
    return Baseline(1, "engine", "platform", {id: saved})


@pytest.mark.parametrize(("slowdown", "alarms"), [(1, 0), (3, 200)])
def test_noise_raises_no_alarm_and_hides_no_large_slowdown(slowdown, alarms):
    generator = random.Random(0)

    def measure(pace):
        def noisy(seconds):
            return seconds * (1 + generator.expovariate(5))

        rounds = [one_round(noisy(pace), 5e-3, noisy(0.1), noisy(0.01)) for _ in range(5)]
        return {"id": measurement(rounds)}

    def again(_=None):
        return measure(slowdown * 1e-3)

    baselines = (baseline_of("id", measure(1e-3)["id"]) for _ in range(200))
    assert sum(len(find_regressions(one, again(), 0.25, again)) for one in baselines) == alarms


@pytest.mark.parametrize(("later", "regressed"), [([2, 1], False), ([2, 2, 2], True)])
def test_a_suspect_is_measured_again_before_it_fails(later, regressed):
    paces = [2, *later]

    def measure(_=None):
        return {"id": measurement([one_round(paces.pop(0) * 1e-3)])}

    found = find_regressions(baseline_of("id", measurement()), measure(), 0.25, measure)
    assert (bool(found), paces) == (regressed, [])


def write_baseline(folder, saved):
    (folder / "base.json").write_bytes(msgspec.json.encode(baseline_of(ONE_ID, saved)))
    return folder / "base.json"


def test_a_regression_fails_the_command_and_keeps_the_baseline(tmp_path, monkeypatch, capsys):
    def run_twice_as_slowly(*_, **__):
        slow = result(ONE_ID, measurement=measurement([one_round(2e-3)], depth=2))
        return Recorder([], engine_name="engine", results=[slow])

    monkeypatch.setattr("feedline_conformance.commands.bench.run_watched", run_twice_as_slowly)
    file = write_baseline(tmp_path, measurement(depth=2))
    before = file.read_bytes()
    assert main([*ONE, "--baseline", str(file), "--threshold", "150"]) == 0
    assert main([*ONE, "--baseline", str(file), "--save", str(file)]) == 1
    assert "the time per batch is 100% longer" in capsys.readouterr().out
    assert file.read_bytes() == before


def test_a_baseline_with_nothing_to_compare_is_no_pass(tmp_path):
    file = write_baseline(tmp_path, measurement(depth=2, device_queue=False))
    done = conform(*ONE, "--baseline", file)
    assert done.returncode == 1
    assert "has none of these benchmarks" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["balance"], "no situation is called 'balance'"),
        (["--baseline", "absent"], "No such file"),
        (["--save", "."], "is a folder"),
    ],
)
def test_a_mistake_is_refused_before_any_measuring(capsys, arguments, message):
    assert main(["bench", *arguments]) == 1
    assert message in capsys.readouterr().err
