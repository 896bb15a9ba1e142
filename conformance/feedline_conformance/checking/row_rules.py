"""Rules about which rows appear, and how often. They tell rows apart by id, never by content."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations

from .chance import exceeds, repeats, replayed
from .items import Epoch, Value, listed
from .settings import NotApplicable, Undecided, Violation
from .trial import SEED, Run, Trial

_DROP_HINT = "If the loader drops its last rows on purpose, pass --drop-last."
_REPEAT_HINT = "If the loader repeats rows on purpose, pass --replacement."
_SEED_HINT = (
    "The likely cause is a shuffle seed that differs by rank. Ranks must shuffle alike and then "
    "split; only their augmentation needs a seed per rank."
)
# However an order is drawn, 22 independent ones fall into 11 given, distinct pairs at most once
# in 21 * 19 * ... * 1 tries, which is over 2**30.
_SEEDS = 11


def epochs(trial: Trial) -> str:
    """Each epoch holds the same rows, each once"""
    base = trial.run()
    if not base.epochs[-1].items:
        raise Violation(f"{base.call}: the second iter() yields nothing")
    first = _identified(trial)
    for number, epoch in enumerate(base.epochs):
        where = f"{base.call}, epoch {number}"
        if not trial.settings.replacement:
            _require_once(epoch, base.workers, where)
            if _samples_rows(trial):
                raise Undecided(_why_rows_vary(trial))
            _require_same_rows(trial, first, epoch.ids, _slack(trial, base), where, "epoch 0")
    return f"{len(first)} rows; epochs read: {len(base.epochs)}"


def shuffle(trial: Trial) -> str:
    """A shuffled order changes with the epoch"""
    trial.require("seed")
    first, base = _identified(trial), trial.run()
    if first != base.epochs[-1].ids:
        return "the order differs between epochs"
    other = trial.run(seed=SEED + 1).epochs[0].ids
    if not trial.settings.replacement:
        if len(_without(first, other)) >= min(_batch_size(trial), len(first) / 2):
            raise NotApplicable("the seed chooses the rows, as in a split")
        if _among(first, other) == _among(other, first):
            return "the seed does not shuffle the rows"
    if len(base.epochs) < 2:
        raise Undecided("the loader has one epoch; return one that can be iterated again")
    orders = set()
    for seed in range(SEED, SEED + _SEEDS):
        run = trial.run(seed=seed)
        if run.epochs[0].ids != run.epochs[-1].ids:
            return "the order differs between epochs"
        orders.add(tuple(run.epochs[0].ids))
    if len(orders) == 1:
        return "the seed does not shuffle the rows"
    if len(orders) < _SEEDS:
        raise Undecided("there are too few orders to tell a frozen one from chance; use more data")
    raise Violation(
        f"{base.call}: epochs 0 and 1 both yield ids {listed(first)}\n"
        f"Seed {SEED + 1} yields ids {listed(other)}; each of {_SEEDS} seeds repeats its order.\n"
        "Shuffle by seed and epoch. A wrapper must pass set_epoch on to its sampler. "
        "If one fixed order is meant, pass --skip shuffle."
    )


def workers(trial: Trial) -> str:
    """More workers lose no row and double none"""
    trial.require("workers")
    expected = _identified(trial)
    sampled = trial.settings.replacement or _samples_rows(trial)
    for count in trial.settings.workers:
        run = trial.run(workers=count)
        slack = _slack(trial, run)
        for number, epoch in enumerate(run.epochs):
            where = f"{run.call}, epoch {number}"
            if not trial.settings.replacement:
                _require_once(epoch, run.workers, where, usual=Counter(expected))
            if not sampled:
                _require_same_rows(trial, expected, epoch.ids, slack, where, "one worker")
            elif abs(len(epoch.ids) - len(expected)) > slack + count - 1:
                raise Violation(
                    f"{where}: {len(epoch.ids)} rows, against {len(expected)} with one worker\n"
                    f"ids: {listed(epoch.ids)}"
                )
    if sampled and not trial.settings.replacement:
        raise Undecided(_why_rows_vary(trial))
    compared = "counted" if sampled else "compared"
    return f"{len(expected)} rows {compared}, with 1, {listed(trial.settings.workers)} workers"


def shards(trial: Trial) -> str:
    """Shards are disjoint and complete, but for padding"""
    trial.require("shard_id", "num_shards")
    expected = _identified(trial)
    if not trial.settings.replacement and _samples_rows(trial):
        raise Undecided(_why_rows_vary(trial))
    if not (counts := [count for count in trial.settings.shards if count <= len(expected)]):
        raise Undecided("there are fewer rows than shards; use more data")
    for count in counts:
        runs = [trial.run(shard_id=shard, num_shards=count) for shard in range(count)]
        for number, parts in enumerate(zip(*(run.epochs for run in runs), strict=False)):
            where, ids = f"{count} shards, epoch {number}", [part.ids for part in parts]
            if trial.settings.replacement:
                if replayed(ids[0], ids[1]):
                    raise Violation(f"{where}: shards 0 and 1 both yield ids {listed(ids[0])}")
                continue
            if not _pad_themselves(parts, runs[0].workers, expected):
                _require_only_padding(trial, expected, ids, where)
            known = set(expected)
            # Unknown ids within the padding's bounds are marked padding.
            found = [row for part in ids for row in part if row in known]
            slack = (_slack(trial, runs[0]) + trial.settings.drop_last) * count - 1
            _require_same_rows(
                trial, expected, found, max(slack, 0), where, "one shard", _overlap(ids, known)
            )
    if trial.settings.replacement:
        own = trial.run(shard_id=0, num_shards=counts[0]).epochs[0].ids
        if not replayed(own, own):
            raise Undecided("the shards are too short to tell copies from chance; use more data")
        _require_real_sampling(trial, counts)
        return "sampled with replacement; the shards draw different rows"
    return f"{len(expected)} rows, in {' and '.join(map(str, counts))} shards"


def _identified(trial: Trial) -> list[Value]:
    """The ids of the first epoch with one worker and one shard."""
    first = trial.run().epochs[0]
    if trial.settings.row_id is None:
        raise Undecided("add --row-id COLUMN; with_ids(dataset) gives rows such a column")
    if any(item.ids is None for item in first.items):
        raise Undecided(f"column {trial.settings.row_id!r} holds several values; add --batched")
    if first.cut:
        raise Undecided(
            f"an epoch has over {trial.settings.max_items} items; use less data, "
            "end an endless loader, or raise --max-items"
        )
    return first.ids


def _batch_size(trial: Trial) -> int:
    return max(len(item.ids or ()) for item in trial.run().epochs[0].items)


def _slack(trial: Trial, run: Run) -> int:
    """The rows that may be missing: each worker of a stream drops its own last batch."""
    return (_batch_size(trial) - 1) * run.workers if trial.settings.drop_last else 0


def _samples_rows(trial: Trial) -> bool:
    """Whether epochs are equally long but hold different rows, as under `num_samples`."""
    base = trial.run()
    first, last = base.epochs[0].ids, base.epochs[-1].ids
    return len(first) == len(last) and len(set(first) - set(last)) > _slack(trial, base)


def _drops_remainder(trial: Trial) -> bool:
    """Whether epochs differ as they would if an incomplete last batch were dropped."""
    base, batch = trial.run(), _batch_size(trial)
    return (
        all(len(set(epoch.ids)) == batch * len(epoch.items) for epoch in base.epochs)
        and 0 < len(_without(base.epochs[0].ids, base.epochs[-1].ids)) <= (batch - 1) * base.workers
    )


def _why_rows_vary(trial: Trial) -> str:
    if _drops_remainder(trial):
        return "each epoch lacks a few rows and has only full batches; pass --drop-last if meant"
    return "each epoch draws other rows; pass --replacement if that is meant"


def _require_real_sampling(trial: Trial, counts: Sequence[int]) -> None:
    """Draws with replacement meet within an epoch about as often as between two of them."""
    whole = [epoch.ids for epoch in trial.run().epochs]
    splits = [
        [epoch.ids for epoch in parts]
        for count in counts
        for parts in zip(
            *(trial.run(shard_id=shard, num_shards=count).epochs for shard in range(count)),
            strict=False,
        )
    ]
    groups = [whole, *splits]
    met = sum(len(_among(ids[0], ids[-1])) for ids in groups if ids[0] != ids[-1])
    if any(repeats(ids) for group in groups for ids in group) or not exceeds(met, 0):
        return
    overlap = next(filter(None, (_overlap(ids, set(whole[0])) for ids in splits)), "")
    if _drops_remainder(trial):
        remedy = "pass --drop-last in place of --replacement"
    elif not _samples_rows(trial):
        remedy = "leave out --replacement"
    elif overlap:
        remedy = "if each rank is meant to draw its own subset, pass --skip shards"
    else:
        return
    raise Undecided(
        f"no epoch repeats a row, as sampling with replacement would; {remedy}\n{overlap}".rstrip()
    )


def _overlap(parts: Sequence[list[Value]], known: set[Value]) -> str:
    """The rows that two shards both hold, where padding to equal lengths would take fewer."""
    for (one, ids), (other, others) in combinations(enumerate(parts), 2):
        if len(both := _among(_among(dict.fromkeys(ids), others), known)) >= len(parts):
            cause = "Is shard_id ignored?" if set(ids) == set(others) else _SEED_HINT
            return f"shards {one} and {other} both hold ids {listed(both)}\n{cause}"
    return ""


def _fills_last_batches(epoch: Epoch, workers: int) -> bool:
    """Whether rows recur only at the end of a worker's last batch, to fill it."""
    seen: set[Value] = set()
    padded = []
    for number, item in enumerate(epoch.items):
        ids = item.ids or ()
        new = tuple(row for row in dict.fromkeys(ids) if row not in seen)
        if len(ids) != len(epoch.items[0].ids or ()) or not new or ids[: len(new)] != new:
            return False
        padded += [number] if len(new) < len(ids) else []
        seen.update(new)
    return all(number >= len(epoch.items) - workers for number in padded)


def _pad_themselves(parts: Sequence[Epoch], workers: int, expected: list[Value]) -> bool:
    """Whether shards only fill their own last batches, and share no id but the filler."""
    if not all(_fills_last_batches(part, workers) for part in parts):
        return False
    counts = [Counter(part.ids) for part in parts]
    fillers = {row for each in (*counts, Counter(expected)) for row, n in each.items() if n > 1}
    holders = Counter(row for each in counts for row in each if row not in fillers)
    return holders.keys() <= set(expected) and max(holders.values(), default=0) == 1


def _require_once(
    epoch: Epoch, workers: int, where: str, usual: Counter[Value] | None = None
) -> None:
    if _fills_last_batches(epoch, workers):
        return
    counts = Counter(epoch.ids)
    if extra := [row for row, n in counts.items() if n > max(usual[row] if usual else 1, 1)]:
        places = [n for n, item in enumerate(epoch.items) for i in item.ids or () if i == extra[0]]
        raise Violation(
            f"{where}: {len(extra)} of {len(counts)} rows are repeated: ids {listed(extra)}\n"
            f"id {extra[0]} is in items {listed(places)}. {_REPEAT_HINT}"
        )


def _require_same_rows(
    trial: Trial,
    expected: list[Value],
    found: list[Value],
    slack: int,
    where: str,
    other: str,
    cause: str = "",
) -> None:
    hint = f"--drop-last allows {slack}." if trial.settings.drop_last else _DROP_HINT
    hint = cause or hint
    if len(lost := _without(expected, found)) > slack:
        raise Violation(f"{where}: rows are lost, against {other}: ids {listed(lost)}\n{hint}")
    if len(new := _without(found, expected)) > slack:
        raise Violation(f"{where}: rows appear that {other} lacks: ids {listed(new)}\n{hint}")


def _without(ids: Iterable[Value], others: Iterable[Value]) -> list[Value]:
    known = set(others)
    return [row for row in dict.fromkeys(ids) if row not in known]


def _among(ids: Iterable[Value], others: Iterable[Value]) -> list[Value]:
    known = set(others)
    return [row for row in ids if row in known]


def _require_only_padding(
    trial: Trial, expected: list[Value], parts: Sequence[list[Value]], where: str
) -> None:
    """Padding makes shards equally long, with as few rows as that takes."""
    usual, counts = Counter(expected), Counter(row for part in parts for row in part)
    unknown = int(trial.settings.drop_last)  # the unsharded run may have dropped it
    surplus = [row for row, count in counts.items() if count > (usual[row] or unknown)]
    if not surplus:
        return
    holders: dict[Value, list[int]] = {row: [] for row in surplus}
    for shard, part in enumerate(parts):
        for row in part:
            holders.get(row, []).append(shard)
    if len(lengths := {len(part) for part in parts}) == 1:
        (length,), batch = lengths, _batch_size(trial)
        # One of the unsharded run's ids may itself mark padding.
        rows = {len(expected), len(usual), len(usual) - (len(usual) < len(expected))}
        shares = {-(-count // len(parts)) for count in rows}
        padded = shares | {-(-share // batch) * batch for share in shares}
        extra = counts.total() - len(counts)
        if extra < len(parts) if trial.settings.drop_last else length in padded:
            return
        # Shards of unequal files may be filled up to the longest, with their own or marked rows.
        overlap = any(usual[row] and len(set(holders[row])) > 1 for row in surplus)
        if not overlap and any(holders.keys().isdisjoint(part) for part in parts):
            return
    lines = [f"id {row} is in shards {listed(holders[row])}" for row in surplus[:3]]
    lines += _overlap(parts, set(expected)).splitlines()
    raise Violation(
        f"{where}: {listed([len(part) for part in parts])} rows out of {len(expected)}, "
        f"with more repeats than padding needs: ids {listed(surplus)}\n" + "\n".join(lines)
    )
