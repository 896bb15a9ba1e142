"""What a benchmark found, as it is shown and stored."""

from typing import Annotated

from msgspec import Meta, Struct

Positive = Annotated[float, Meta(gt=0)]
Amount = Annotated[float, Meta(ge=0)]


class Round(Struct, frozen=True):
    """One round of the engine, and the two calibrations that ran just before it."""

    batch_seconds: Positive
    first_batch_seconds: Positive
    reference_seconds: Positive
    loop_seconds: Positive


class Measurement(Struct, frozen=True):
    """Medians over the rounds; the percentiles are over all of their waits."""

    situation: str
    batch_size: int
    #: None if the engine's depth cannot be chosen.
    depth: int | None
    #: False if the engine has no device queue, and was measured through its iterator.
    device_queue: bool
    rows_per_second: Positive
    stall_share: Amount
    p50_seconds: Amount
    p99_seconds: Amount
    first_batch_seconds: Amount
    end_seconds: Amount | None
    rounds: Annotated[list[Round], Meta(min_length=1)]

    def figures(self) -> dict[str, str]:
        """The figures as text, under their column headings."""
        return {
            "Rows/s": f"{self.rows_per_second:,.0f}",
            "Stall": f"{self.stall_share:.1%}",
            "p50": duration(self.p50_seconds),
            "p99": duration(self.p99_seconds),
            "First": duration(self.first_batch_seconds),
            **({} if self.end_seconds is None else {"End": duration(self.end_seconds)}),
        }


def duration(seconds: float) -> str:
    unit, scale = next(((u, s) for u, s in (("s", 1), ("ms", 1e-3)) if seconds >= s), ("µs", 1e-6))
    return f"{seconds / scale:.{1 if seconds < 10 * scale else 0}f} {unit}"
