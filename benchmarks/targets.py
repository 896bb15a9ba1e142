"""What feedline must reach, and whether a measurement does."""

from dataclasses import dataclass

from recipe import CPUS
from results import Measured, fastest


@dataclass(frozen=True)
class Verdict:
    ours: Measured
    rival: Measured
    figure: str
    target: str
    met: bool


@dataclass(frozen=True)
class Target:
    """`bound` times the rate of the fastest rival in `role` whose label starts with `label`."""

    bound: float
    role: str = "peer"
    label: str = ""
    subject: str = "feedline"

    def judge(self, field: list[Measured]) -> Verdict | None:
        """None if one of the two did not take part."""
        ours, rival = fastest(field, self.subject), fastest(field, self.role, self.label)
        return ours and rival and Verdict(ours, rival, *self.compare(ours.rate, rival.rate))

    def compare(self, ours: float, theirs: float) -> tuple[str, str, bool]:
        return f"{ours / theirs:.2f}x", f"{self.bound:g}x", ours / theirs >= self.bound


class Overhead(Target):
    """A row takes less than `bound` microseconds longer than the rival's."""

    def compare(self, ours: float, theirs: float) -> tuple[str, str, bool]:
        extra = 1e6 / ours - 1e6 / theirs
        return f"{extra:+.2f} µs a row", f"under {self.bound:g} µs", extra < self.bound


AHEAD_OF_HAND_TUNED = Target(1, "hand-tuned")
NEARLY_LINEAR = Target(0.9 * CPUS, "bare", "Bare loop, one core")
