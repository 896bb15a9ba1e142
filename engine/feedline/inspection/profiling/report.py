"""A profile and its advice as plain data, which `--json` prints and the table is made from."""

from typing import Any

from feedline.inspection.profiling.advice import WORTHWHILE, Suggestion, advise_cache, remedy
from feedline.inspection.profiling.profile import Cost, Profile, Reading
from feedline.inspection.tracing.steps import Line
from feedline.inspection.tracing.tracer import Kernel

VERSION = 1
Data = dict[str, Any]


def report(profile: Profile) -> Data:
    costs = profile.costs()
    total = sum(cost.seconds for cost in costs)
    worst = profile.bottleneck()
    # A source that can be read only once is spent by the time that all workers would read it.
    rated, workers = (
        (profile.parallel, profile.workers) if profile.parallel.items else (profile.serial, 1)
    )
    return {
        "version": VERSION,
        "batched": profile.batched,
        "warm_up": {
            "first_item_seconds": profile.warm_up.seconds,
            "cache_fill_seconds": profile.filling.seconds if profile.filling else None,
            "set_aside_seconds": profile.set_aside(),
        },
        "throughput": {**_reading(rated), "workers": workers},
        "measured": _reading(profile.serial),
        "steps": [_step(profile, cost, total) for cost in costs],
        "bottleneck": {**_step(profile, worst, total), "remedy": remedy(profile, worst)},
        "cache": _cache(profile),
    }


def _reading(reading: Reading) -> Data:
    counts = ("items", "rows", "seconds", "cache_hits", "cache_misses")
    found = {name: getattr(reading, name) for name in counts}
    return {**found, "rows_per_second": reading.rows / reading.seconds}


def _step(profile: Profile, cost: Cost, total: float) -> Data:
    fused = isinstance(cost.owner, Kernel)
    return {
        "name": cost.owner.name,
        "depth": cost.line.depth + fused,
        "runs_in": cost.line.name if fused else None,
        "rows": cost.rows,
        "seconds": cost.seconds,
        "cpu_seconds": cost.cpu_seconds,
        "share": cost.seconds / total,
        "workers": profile.lanes(cost),
    }


def _cache(profile: Profile) -> Data | None:
    if (advice := advise_cache(profile)) is None:
        return None
    worst = profile.listed(profile.bottleneck().line)
    return {
        "suggestion": advice.highest and _suggestion(advice.highest, worst),
        "smaller": advice.smaller and _suggestion(advice.smaller, worst),
        "limit": advice.limit,
    }


def _suggestion(suggestion: Suggestion, worst: Line) -> Data:
    size = suggestion.size
    return {
        "after": suggestion.place.lines[-1].name,
        "splits_map": suggestion.place.splits_map,
        "pays": suggestion.gain >= WORTHWHILE,
        "covers_bottleneck": worst in suggestion.place.lines,
        "gain": suggestion.gain,
        "rows": size.rows,
        "bytes": size.total_bytes,
        "bytes_per_row": size.bytes_per_row,
        "sampled_rows": size.sampled_rows,
    }
