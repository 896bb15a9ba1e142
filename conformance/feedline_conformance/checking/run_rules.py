"""Rules that compare whole runs: repeated, cached, resumed or broken off."""

import copy
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby, islice
from typing import Any

from ..fixtures.leaks import LeakCheck
from .items import Epoch, difference, listed
from .settings import NotApplicable, Undecided, Violation
from .trial import SEED, Run, Trial

_NEEDS_SEED = "equal calls of make give different items; take a seed and use it for every draw"
_BREAKS = 3
_SETTLING_SECONDS = 5.0


def runs(trial: Trial) -> str:
    """The pipeline builds and yields items"""
    base = trial.run()
    if not (items := base.epochs[0].items):
        raise Violation(f"{base.call} yields nothing")
    return f"{'over ' if base.epochs[0].cut else ''}{len(items)} items in an epoch"


def seed(trial: Trial) -> str:
    """The same seed gives the same items in the same order"""
    trial.require("seed")
    for changes in ({}, trial.parallel):
        if problem := trial.unrepeatable(**changes):
            raise Violation(f"two calls of {trial.call(**changes)} differ: {problem}")
    return f"epochs compared, within one process: {len(trial.run().epochs)}"


def buffers(trial: Trial) -> str:
    """An item keeps its values while later ones are read"""
    for run in (trial.run(), trial.run(**trial.parallel)):
        if run.overwritten:
            raise Violation(
                f"{run.call} changed an item after yielding it: {run.overwritten}\n"
                "It reuses a buffer, or edits stored rows in place. Yield a copy."
            )
    if sum(len(epoch.items) for epoch in trial.run().epochs) < 2:
        raise Undecided("there is only one item; use more data")
    return "the first items were compared again after the last"


def cache(trial: Trial) -> str:
    """A cache changes neither values nor order"""
    trial.require("cache")
    from ..fixtures.scratch_cache import scratch_caches

    varies = trial.unrepeatable()
    with scratch_caches() as named:
        for state, changes, cached in _cached_runs(trial, named):
            plain = trial.run(**changes)
            if not varies:
                problem = plain.difference(cached)
                if problem and trial.unrepeatable(**changes):
                    raise Undecided(_NEEDS_SEED)
            else:
                problem = None if "num_shards" in changes else _other_rows(trial, plain, cached)
            if problem:
                raise Violation(f"{cached.call} differs from no cache, {state}: {problem}")
    if varies:
        raise Undecided(_NEEDS_SEED)
    return "cold, warm and partly filled"


def _cached_runs(
    trial: Trial, named: Callable[[str], Any]
) -> Iterator[tuple[str, dict[str, Any], Run]]:
    def read(state: str, name: str, **changes: Any) -> tuple[str, dict[str, Any], Run]:
        return state, changes, trial.fresh_run(cache=named(name), **changes)

    yield read("when the cache starts empty", "whole")
    yield read("when an earlier run filled the cache", "whole")
    if "seed" in trial.keywords:
        yield read("when another seed filled the cache", "whole", seed=SEED + 1)
    with trial.reading(cache=named("partial")) as reading:
        reading.begin(0)
        reading.take(1)
    yield read("when an earlier run stopped after one item", "partial")
    if {"shard_id", "num_shards"} <= set(trial.keywords):
        count = min(trial.settings.shards)
        yield read("when the cache starts empty", "ranks", shard_id=0, num_shards=count)
        yield read("when another rank filled the cache", "ranks", shard_id=1, num_shards=count)


def _keeps_rows(trial: Trial, run: Run) -> bool:
    """Whether every epoch must hold the same ids."""
    first, last = run.epochs[0], run.epochs[-1]
    loose = trial.settings.replacement or trial.settings.drop_last or first.cut
    return not loose and Counter(first.ids) == Counter(last.ids)


def _other_rows(trial: Trial, expected: Run, actual: Run) -> str | None:
    """What can still be said where order and draws vary: which rows an epoch holds."""
    if not _keeps_rows(trial, expected):
        return None
    for wanted, found in zip(expected.epochs, actual.epochs, strict=False):
        lost, extra = (
            list(Counter(a.ids) - Counter(b.ids)) for a, b in [(wanted, found), (found, wanted)]
        )
        if lost or extra:
            return f"ids lost: {listed(lost) or 'none'}; ids added: {listed(extra) or 'none'}"
    return None


def resume(trial: Trial) -> str:
    """A new loader continues exactly from a saved state"""
    whole = trial.run(**trial.parallel)
    if not (holder := whole.stateful):
        raise NotApplicable("neither the loader nor its iterator has state_dict")
    count = len(whole.epochs[0].items)
    stops = [(0, 1), (0, (count + 1) // 2), (0, count)]
    if holder == "loader" and len(whole.epochs) > 1:  # an iterator need not know its epoch
        stops.append((1, (count + 1) // 2))
    stops = list(dict.fromkeys(stops))
    for epoch, position in stops:
        state, expected = _save(trial, holder, epoch, position)
        actual = _restore(trial, holder, epoch, state, at_end=not expected.epochs[0].items)
        for name, wanted, found in zip(
            ("the rest of that epoch", "the next epoch"),
            expected.epochs,
            actual.epochs,
            strict=False,
        ):
            if not (problem := difference(wanted, found)):
                continue
            other_rows = _keeps_rows(trial, whole) and Counter(wanted.ids) != Counter(found.ids)
            if not other_rows and trial.unrepeatable(**trial.parallel):
                raise Undecided(_NEEDS_SEED)
            raise Violation(
                f"{whole.call}, resumed after {position} items of epoch {epoch}, "
                f"differs in {name}: {problem}"
            )
    return f"resumed at {len(stops)} positions"


def _save(trial: Trial, holder: str, epoch: int, position: int) -> tuple[Any, Run]:
    """A state, and what the same loader went on to yield."""
    with trial.reading(**trial.parallel) as reading:
        for number in range(epoch):
            reading.epoch(number)
        reading.begin(epoch)
        reading.take(position)
        state = copy.deepcopy(getattr(reading, holder).state_dict())
        rest = reading.rest()
        later = None if rest.cut else reading.epoch(epoch + 1)
    return state, Run("", [rest, later] if later else [rest])


def _restore(trial: Trial, holder: str, epoch: int, state: Any, at_end: bool) -> Run:
    with trial.reading(**trial.parallel) as reading:
        reading.set_epoch(epoch)
        if holder == "loader":
            reading.loader.load_state_dict(state)
        reading.iterator = iter(reading.loader)
        if holder == "iterator":
            reading.iterator.load_state_dict(state)
        rest = reading.rest()
        if at_end and rest.items:  # such a state may stand for the start of the next epoch
            return Run("", [Epoch(), rest])
        return Run("", [rest, reading.epoch(epoch + 1) or Epoch()])


def leaks(trial: Trial) -> str:
    """An early break leaks nothing once the loader is dropped"""
    trial.run(**trial.parallel)  # starts whatever a library keeps for the life of the process
    before = LeakCheck()
    for _ in range(_BREAKS):
        with trial.reading(**trial.parallel) as reading:
            reading.begin(0)
            reading.take(1)
    # A leak grows with every loader. What a library starts once does not.
    left = before.wait(min(_SETTLING_SECONDS, trial.settings.deadline), allowed=_BREAKS - 1)
    if left:
        kinds = groupby(left, key=lambda text: text.split()[0])
        examples = [text for _, texts in kinds for text in islice(texts, _BREAKS)]
        raise Violation(
            f"{trial.call(**trial.parallel)} was dropped after one item, {_BREAKS} times, and "
            f"left {len(left)} things, such as:\n" + "\n".join(examples)
        )
    return f"no thread, process or open file piles up in {_BREAKS} breaks"
