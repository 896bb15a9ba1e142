"""What to do about a profile: a remedy for its bottleneck, and a place for a cache."""

from __future__ import annotations

from dataclasses import dataclass

from feedline.errors import PipelineError
from feedline.inspection.profiling.placement import Place, Size, measure_size, places_above
from feedline.inspection.profiling.profile import Cost, Profile
from feedline.inspection.tracing.tracer import Kernel
from feedline.operators.source import Source, StreamedSource
from feedline.transforms.pointwise import Pointwise

# Below this gain, a cache is not worth its memory.
WORTHWHILE = 1.2
# A lower place is offered too if it has this much of the gain in at most this much of the size.
_NEARLY, _SMALLER = 0.8, 0.5
# A step that is on the CPU for less of its time than this is waiting for something.
_BUSY = 0.3


@dataclass(frozen=True)
class Suggestion:
    place: Place
    size: Size
    # The work of an epoch now, over that of one which reads the cache.
    gain: float


@dataclass(frozen=True)
class CacheAdvice:
    highest: Suggestion | None
    smaller: Suggestion | None
    # Why no later step can be cached.
    limit: str | None


def advise_cache(profile: Profile) -> CacheAdvice | None:
    """For the uncached branch that would save the most. None if every source is cached."""
    sources = [
        line for line in profile.lines if isinstance(line.node, Source) and not line.below_cache
    ]
    if not sources:
        return None
    costs = profile.costs()

    def saved(place: Place) -> float:
        return sum(cost.seconds for cost in costs if profile.listed(cost.line) in place.lines)

    def suggest(place: Place) -> Suggestion:
        size, total = measure_size(place.plan), sum(cost.seconds for cost in costs)
        rows = sum(cost.rows for cost in costs if cost.owner is place.lines[0])
        return Suggestion(
            place, size, total / (total - saved(place) + rows * size.read_seconds_per_row)
        )

    branches = [places_above(source, profile.lines) for source in sources]
    places, limit = max(branches, key=lambda branch: saved(branch[0][-1]) if branch[0] else -1)
    if not places:
        return CacheAdvice(None, None, limit)
    try:
        highest, smaller = suggest(places[-1]), None
    except PipelineError as error:
        # The sample reaches rows that the passes did not, and the times are still worth showing.
        return CacheAdvice(None, None, f"a sample of its rows failed: {error}")
    if highest.gain >= WORTHWHILE and (lower := _before_tables(places, costs)):
        other = suggest(lower)
        small = other.size.bytes_per_row <= _SMALLER * highest.size.bytes_per_row
        smaller = other if small and other.gain >= _NEARLY * highest.gain else None
    return CacheAdvice(highest, smaller, limit)


def _before_tables(places: list[Place], costs: list[Cost]) -> Place | None:
    """The place just below a trailing fused conversion, which turns bytes into wider numbers."""
    fused = {
        line for cost in costs if isinstance(cost.owner, Kernel) for line in cost.owner.members
    }
    found = None
    for lower, place in zip(places[-2::-1], places[::-1], strict=False):
        if (last := place.lines[-1]) not in fused:
            break
        if isinstance(last.transform, Pointwise):
            found = lower
    return found


def remedy(profile: Profile, cost: Cost) -> str | None:
    line = cost.line
    node = line.node
    if node is None or isinstance(cost.owner, Kernel) or not line.calls_python:
        return None
    if isinstance(node, StreamedSource):
        return "An iterable runs on one thread: move its work to a map, or make it indexable."
    if line.in_processes or cost.cpu_seconds < _BUSY * cost.seconds:
        what = "It runs in worker processes" if line.in_processes else "It mostly waits"
        return f"{what}, so num_parallel_workers above {profile.lanes(cost)} may help."
    return "It is Python on threads. If it holds the GIL, use python_multiprocessing=True."
