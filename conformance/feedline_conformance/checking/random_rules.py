"""Rules about the random draws in the column that the user names."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations, product

from .chance import exceeds, repeats, replayed
from .items import Epoch, Item, Value, listed
from .settings import Undecided, Violation
from .trial import Run, Trial

Stream = list[Value]
#: Augmentation that seldom strikes leaves few rows unchanged by chance, but not this many.
_CONFIRMING_ROWS = 256


def across_workers(trial: Trial) -> str:
    """Workers do not repeat each other's random draws"""
    trial.require("workers")
    control = _with_draws(trial)
    for count in trial.settings.workers:
        run = trial.run(workers=count)
        if proof := _shared_stream(run, count) or _more_repeats(run, control):
            if _shared_stream(control, count):
                raise Undecided("draws recur with one worker too; name a column drawn per row")
            raise Violation(
                f"{run.call}, {proof}\nEach worker seems to hold a copy of one generator. "
                "Seed it in the worker, or for each row."
            )
    count = min(trial.settings.workers)
    _require_evidence(trial, _by_item(trial.run(workers=count).epochs[0], count)[0])
    return f"{len(control.epochs[0].draws)} draws, with {listed(trial.settings.workers)} workers"


def across_ranks(trial: Trial) -> str:
    """Ranks do not repeat each other's random draws"""
    trial.require("shard_id", "num_shards")
    _with_draws(trial)
    count = min(trial.settings.shards)
    for changes in ({}, trial.parallel):
        runs = [trial.run(shard_id=shard, num_shards=count, **changes) for shard in (0, 1)]
        for (one, draws), (other, others) in product(*map(_streams, runs)):
            if replayed(draws, others):
                raise Violation(
                    f"{runs[0].call}, {one} and\n{runs[1].call}, {other} both draw "
                    f"{listed(draws)}\nMix shard_id into the seed of the augmentation, "
                    "in a way that no worker or epoch number can undo."
                )
    draws = trial.run(shard_id=0, num_shards=count).epochs[0].draws
    _require_evidence(trial, draws)
    return f"{len(draws)} draws of a rank"


def across_epochs(trial: Trial) -> str:
    """An epoch does not repeat the random draws of the last"""
    base = _with_draws(trial)
    if len(base.epochs) < 2:
        raise Undecided("an iterator has one epoch; return an object that can be iterated again")
    for changes in ({}, trial.parallel):
        run = trial.run(**changes)
        if not _same_draws(*run.epochs[:2]):
            continue
        rows = len(run.epochs[0].draws)
        if rows < _CONFIRMING_ROWS:
            run = trial.fresh_run(1 + -(-_CONFIRMING_ROWS // rows), **changes)
        proofs = [_same_draws(run.epochs[0], later) for later in run.epochs[1:]]
        if all(proofs):
            raise Violation(
                f"{run.call}: each of {len(run.epochs)} epochs {proofs[0]}\n"
                "Mix the epoch into the seed, or keep one generator running across epochs."
            )
    _require_evidence(trial, base.epochs[0].draws)
    return f"{len(base.epochs[0].draws)} draws in an epoch"


def _with_draws(trial: Trial) -> Run:
    base = trial.run()
    if trial.settings.random is None:
        raise Undecided("add --random COLUMN, a column that holds a value drawn for each row")
    return base


def _require_evidence(trial: Trial, draws: Stream) -> None:
    """A rule passes only if a copy of these draws would have been recognised."""
    if any(draw.large for draw in draws):
        raise Undecided(
            f"column {trial.settings.random!r} holds whole arrays, where equal draws on different "
            "rows cannot be seen; name a column with the draw itself, such as a crop offset"
        )
    if not replayed(draws, draws):
        raise Undecided(
            f"{len(draws)} draws of {len(set(draws))} values in column {trial.settings.random!r} "
            "could match by chance; use more rows, or a random float"
        )


def _draws(items: Sequence[Item]) -> Stream:
    return [draw for item in items for draw in item.draws]


def _by_item(epoch: Epoch, workers: int) -> list[Stream]:
    """Each worker's draws, if workers deliver in turn, as a DataLoader's do."""
    return [_draws(epoch.items[worker::workers]) for worker in range(workers)]


def _streams(run: Run) -> Iterator[tuple[str, Stream]]:
    for number, epoch in enumerate(run.epochs):
        yield f"epoch {number}", epoch.draws
        if run.workers > 1:
            for worker, draws in enumerate(_by_item(epoch, run.workers)):
                yield f"epoch {number}, worker {worker}", draws


def _shared_stream(run: Run, workers: int) -> str | None:
    """Workers may deliver items in turn, rows in turn, or one stretch each."""
    for number, epoch in enumerate(run.epochs):
        draws = epoch.draws
        layouts = {
            f"items {{0}}, {{0}}+{workers}, ...": _by_item(epoch, workers),
            "the rows of stretch {0}": [draws[n * len(draws) // workers :] for n in range(workers)],
        }
        if any(len(set(item.draws)) > workers for item in epoch.items):
            layouts[f"rows {{0}}, {{0}}+{workers}, ..."] = [
                draws[worker::workers] for worker in range(workers)
            ]
        for (name, streams), (a, b) in product(layouts.items(), combinations(range(workers), 2)):
            if replayed(streams[a], streams[b]):
                places = f"{name.format(a)} and {name.format(b)}"
                return f"epoch {number}: {places} both draw {listed(streams[a])}"
    return None


def _more_repeats(run: Run, control: Run) -> str | None:
    """Finds copied generators in any order of delivery, if values seldom recur otherwise."""
    found = usual = 0
    for epoch, reference in zip(run.epochs, control.epochs, strict=False):
        # Within an item, one draw may serve every row.
        draws, others = (
            [draw for item in each.items for draw in dict.fromkeys(item.draws)]
            for each in (epoch, reference)
        )
        end = min(len(draws), len(others))
        found, usual = found + repeats(draws[:end]), usual + repeats(others[:end])
    if not exceeds(found, usual):
        return None
    epoch = max(run.epochs, key=lambda each: repeats(each.draws))
    ((draw, _),) = Counter(epoch.draws).most_common(1)
    places = [f"{n}{item}" for n, item in enumerate(epoch.items) if draw in item.draws]
    return f"{found} draws recur, against {usual} with one worker: {draw} in items {listed(places)}"


def _same_draws(one: Epoch, other: Epoch) -> str | None:
    """Draws may be tied to a row's position, or follow the row through a shuffle."""
    end = min(len(one.draws), len(other.draws))
    draws = one.draws[:end]
    if draws == other.draws[:end] and replayed(draws, draws):
        return f"draws {listed(draws)}"
    if all(len(epoch.ids) == len(epoch.draws) for epoch in (one, other)):
        first, second = (dict(zip(epoch.ids, epoch.draws, strict=True)) for epoch in (one, other))
        shared = [row for row in first if row in second]
        draws = [first[row] for row in shared]
        if draws == [second[row] for row in shared] and replayed(draws, draws):
            return f"gives a row the same draw: {listed([f'id {r}: {first[r]}' for r in shared])}"
    elif not repeats(draws) and set(draws) == set(other.draws) and replayed(draws, draws):
        return f"draws the same values in another order: {listed(draws)}"
    return None
