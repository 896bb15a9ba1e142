"""Results and measurements that no run produced, so that tests know every figure."""

from feedline_conformance.benchmarks.measurement import Measurement, Round
from feedline_conformance.catalog import Scenario
from feedline_conformance.reports.folder import write_reports
from feedline_conformance.reports.model import report_of
from feedline_conformance.run.recorder import Result


def one_round(batch=1e-3, first=5e-3, reference=0.1, loop=0.01):
    return Round(batch, first, reference, loop)


def measurement(rounds=None, depth=8, device_queue=True, rate=16_000.0, stall=0.25):
    rounds = rounds or [one_round()]
    return Measurement(
        "balanced", 16, depth, device_queue, rate, stall, 2e-6, 3e-3, 0.5, None, rounds
    )


def result(id, outcome="passed", rule="A rule", **fields):
    return Result(Scenario(id, rule, (f"test_{id.replace('.', '_')}",), True), outcome, **fields)


def saved_report(folder, engine, *results):
    write_reports(folder, report_of(engine, results, 1.0))
    return folder
