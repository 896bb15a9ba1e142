"""Saved measurements, and the judging of new ones against them.

Noise only ever adds time. So a regression must show in the *best* new round, against the
baseline's *typical* one, after allowing for a machine that the calibrations find slower.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from msgspec import Struct

from .measurement import Measurement, Round, duration

VERSION = 1
#: How often a suspect is measured again before it counts as a regression.
RETRIES = 3
#: The figures judged, and the differences in seconds that are too small to tell from noise.
_JUDGED = {
    "batch_seconds": ("time per batch", 25e-6),
    "first_batch_seconds": ("time to the first batch", 20e-3),
}


class Baseline(Struct, frozen=True):
    version: int
    engine: str
    platform: str
    measurements: dict[str, Measurement]

    def comparable(self, id: str, measurement: Measurement) -> bool:
        """Whether the baseline has this benchmark, measured in the same way."""
        saved = self.measurements.get(id)
        return saved is not None and (saved.device_queue, saved.depth) == (
            measurement.device_queue,
            measurement.depth,
        )


@dataclass(frozen=True)
class Regression:
    figure: str
    expected: float
    best: float
    rounds: int

    def __str__(self) -> str:
        return (
            f"the {self.figure} is {self.best / self.expected - 1:.0%} longer: "
            f"{duration(self.best)} in the best of {self.rounds} rounds, "
            f"against {duration(self.expected)} expected from the baseline"
        )


def judge(saved: Sequence[Round], new: Sequence[Round], threshold: float) -> Regression | None:
    def typical(rounds: Sequence[Round], field: str) -> float:
        return float(median(getattr(one, field) for one in rounds))

    # Never below 1: a calibration that was slow by chance in the baseline must not raise the bar.
    calibrations = ("reference_seconds", "loop_seconds")
    slowness = max(1.0, *(typical(new, field) / typical(saved, field) for field in calibrations))
    for field, (figure, negligible) in _JUDGED.items():
        expected = typical(saved, field) * slowness
        best = min(getattr(one, field) for one in new)
        if best - expected > max(expected * threshold, negligible):
            return Regression(figure, expected, best, len(new))
    return None


def find_regressions(
    baseline: Baseline,
    measured: Mapping[str, Measurement],
    threshold: float,
    measure_again: Callable[[Sequence[str]], Mapping[str, Measurement]],
) -> dict[str, Regression]:
    """The benchmarks that stay too slow however often they are measured, by id."""
    rounds = {id: [*one.rounds] for id, one in measured.items() if baseline.comparable(id, one)}

    def suspects(ids: Sequence[str]) -> dict[str, Regression]:
        judged = {id: judge(baseline.measurements[id].rounds, rounds[id], threshold) for id in ids}
        return {id: regression for id, regression in judged.items() if regression}

    found = suspects([*rounds])
    for _ in range(RETRIES):
        if not found:
            break
        for id, measurement in measure_again([*found]).items():
            rounds[id] += measurement.rounds
        found = suspects([*found])
    return found
