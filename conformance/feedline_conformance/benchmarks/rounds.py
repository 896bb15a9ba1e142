"""Sums up the rounds of a workload."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median, quantiles

from .measurement import Measurement, Round
from .trial import Trial
from .workloads import Workload


@dataclass(frozen=True)
class Calibrated:
    trial: Trial
    reference_seconds: float
    loop_seconds: float


def summarize(workload: Workload, rounds: Sequence[Calibrated]) -> Measurement:
    timings = [one.trial.timing for one in rounds]
    paces = [timing.elapsed / len(timing.waits) for timing in timings]
    percentiles = quantiles([w for t in timings for w in t.waits], n=100, method="inclusive")
    ends = [timing.end for timing in timings if timing.end is not None]
    return Measurement(
        situation=workload.situation.name,
        batch_size=workload.batch_size,
        depth=rounds[0].trial.depth,
        device_queue=rounds[0].trial.device_queue,
        rows_per_second=workload.batch_size / median(paces),
        stall_share=median(sum(timing.waits) / timing.elapsed for timing in timings),
        p50_seconds=percentiles[49],
        p99_seconds=percentiles[98],
        first_batch_seconds=median(timing.first_batch for timing in timings),
        end_seconds=median(ends) if ends else None,
        rounds=[
            Round(pace, one.trial.timing.first_batch, one.reference_seconds, one.loop_seconds)
            for pace, one in zip(paces, rounds, strict=True)
        ],
    )
