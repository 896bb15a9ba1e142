"""Builds and reads a user's pipeline, one run at a time, under a deadline."""

import inspect
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from ..goldens.digest import digest_row, row_difference
from .items import Epoch, Item, describe, difference
from .settings import NotApplicable, Settings, Undecided, Violation
from .watchdog import Stalled, watchdog

SEED = 1234
#: What `make` gets unless a rule says otherwise. Not every loader takes 0 workers.
BASE: dict[str, Any] = {"seed": SEED, "workers": 1, "shard_id": 0, "num_shards": 1, "cache": None}
_SPELLINGS = {
    "seed": ("random_seed", "rng_seed", "shuffle_seed", "base_seed"),
    "workers": ("num_workers", "n_workers", "nworkers", "num_parallel_workers", "worker_count"),
    "shard_id": ("rank", "rank_id", "global_rank", "shard", "shard_index", "process_index"),
    "num_shards": ("world_size", "num_replicas", "rank_size", "n_shards", "shard_count"),
}
_KEPT_ITEMS = 8


class Reading:
    """One loader, read as a training loop would."""

    def __init__(self, loader: Any, settings: Settings, progress: Callable[[], None]) -> None:
        self.loader = loader
        self.iterator: Any = None
        self._settings, self._progress = settings, progress
        self._names: Sequence[str] = getattr(loader, "get_col_names", tuple)()
        self._kept: list[tuple[Any, Item]] = []

    def set_epoch(self, epoch: int) -> None:
        batches = getattr(self.loader, "batch_sampler", None)
        samplers = [getattr(owner, "sampler", None) for owner in (self.loader, batches)]
        for owner in (self.loader, batches, *samplers):
            if set_epoch := getattr(owner, "set_epoch", None):
                set_epoch(epoch)
                return

    def begin(self, epoch: int) -> None:
        self.set_epoch(epoch)
        self.iterator = iter(self.loader)

    def take(self, count: int) -> list[Item]:
        items = []
        for raw in islice(self, count):
            items.append(describe(raw, self._settings, self._names))
            if len(self._kept) < _KEPT_ITEMS:
                self._kept.append((raw, items[-1]))
            self._progress()
        return items

    def __iter__(self) -> "Reading":
        """A `for` loop calls `iter()` once, and some iterators start afresh at a second call."""
        return self

    def __next__(self) -> Any:
        return next(self.iterator)

    def rest(self) -> Epoch:
        items = self.take(self._settings.max_items + 1)
        return Epoch(items[: self._settings.max_items], len(items) > self._settings.max_items)

    def epoch(self, number: int) -> Epoch | None:
        """None if the loader is an iterator, such as a generator, and has no more epochs."""
        self.begin(number)
        single_use = number > 0 and self.iterator is self.loader
        try:
            epoch = self.rest()
        except RuntimeError as error:
            if single_use and "EOF" in str(error):  # feedline's and MindSpore's iterators
                return None
            raise
        return None if single_use and not epoch.items else epoch

    def overwritten(self) -> str | None:
        """How one of the first items has changed since it was yielded."""
        for number, (raw, item) in enumerate(self._kept):
            if (now := digest_row(raw)) != item.cells:
                return f"item {number}{item}, {row_difference(item.cells, now)}"
        return None


@dataclass
class Run:
    call: str
    epochs: list[Epoch] = field(default_factory=list)
    overwritten: str | None = None
    #: As the loader itself counts them, since `make` may choose for itself.
    workers: int = 1
    #: Which has `state_dict`: "loader", "iterator" or neither.
    stateful: str | None = None

    def difference(self, actual: "Run") -> str | None:
        for number, pair in enumerate(zip(self.epochs, actual.epochs, strict=False)):
            if problem := difference(*pair):
                return f"epoch {number}, {problem}"
        return None


class Trial:
    """A `make` function under test. It remembers runs, and their failures, for later rules."""

    def __init__(self, make: Callable[..., Any], settings: Settings, stderr: int = 2) -> None:
        self.settings = settings
        self._make, self._stderr = make, stderr
        self._runs: dict[str, Run | str] = {}
        self._unrepeatable: dict[str, str | None] = {}
        # The rules choose the worker counts, however few CPUs there are.
        warnings.filterwarnings("ignore", "This DataLoader will create")
        signature = inspect.signature(make)
        self.keywords = [name for name in BASE if name in signature.parameters]
        self._renames = {
            keyword: f"{name} to {keyword}"
            for keyword, names in _SPELLINGS.items()
            for name in names
            if name in signature.parameters and keyword not in self.keywords
        }
        try:
            signature.bind(**dict.fromkeys(self.keywords))
        except TypeError as error:
            remedy = f"; rename {', '.join(self._renames.values())}" if self._renames else ""
            raise ValueError(
                f"make is called with keywords out of {', '.join(BASE)} only: {error}{remedy}"
            ) from None

    def require(self, *keywords: str) -> None:
        if renames := [self._renames[name] for name in keywords if name in self._renames]:
            raise Undecided(f"in the parameters of make, rename {' and '.join(renames)}")
        if missing := [name for name in keywords if name not in self.keywords]:
            raise NotApplicable(f"make takes no {' and no '.join(missing)}")

    @property
    def parallel(self) -> dict[str, int]:
        return {"workers": self.settings.workers[0]}

    def call(self, **changes: Any) -> str:
        words = (f"{name}={value!r}" for name, value in self._arguments(changes).items())
        return f"make({', '.join(words)})"

    @contextmanager
    def reading(self, **changes: Any) -> Iterator[Reading]:
        """A new loader, dropped at the end. An error or a hang in the block is a `Violation`."""
        deadline = self.settings.deadline
        try:
            with watchdog(deadline, self._stderr) as progress:
                reading = Reading(self._make(**self._arguments(changes)), self.settings, progress)
                try:
                    yield reading
                finally:
                    vars(reading).clear()
            return
        except Violation as error:
            problem = f"{self.call(**changes)}: {error}"
        except Stalled as error:
            problem = f"{self.call(**changes)} hangs: no progress for {deadline:g} s (--deadline)"
            problem += _user_frames(error)
        except (Exception, SystemExit) as error:
            summary = "".join(traceback.format_exception_only(error)).strip()
            problem = f"{self.call(**changes)} raised {summary}{_user_frames(error)}"
        raise Violation(problem)  # outside the handler, so that no traceback holds the loader

    def fresh_run(self, epochs: int = 2, **changes: Any) -> Run:
        run = Run(self.call(**changes))
        with self.reading(**changes) as reading:
            for number in range(epochs):
                if (epoch := reading.epoch(number)) is None:
                    break
                run.epochs.append(epoch)
            run.overwritten = reading.overwritten()
            own = getattr(reading.loader, "num_workers", 1)
            run.workers = max(changes.get("workers", 1), own if isinstance(own, int) else 1)
            for holder in ("iterator", "loader"):
                if hasattr(getattr(reading, holder), "state_dict"):
                    run.stateful = holder
        return run

    def run(self, **changes: Any) -> Run:
        """Two epochs, read once for all rules."""
        call = self.call(**changes)
        if call not in self._runs:
            try:
                self._runs[call] = self.fresh_run(**changes)
            except Violation as error:
                self._runs[call] = str(error)
        if isinstance(run := self._runs[call], str):
            raise Violation(run)
        return run

    def unrepeatable(self, **changes: Any) -> str | None:
        """How equal calls differ. A tiny pipeline runs often, as it may repeat by chance."""
        first = self.run(**changes)
        if first.call not in self._unrepeatable:
            rows = max(len(first.epochs[0].items), len(first.epochs[0].ids), 1)
            reruns = (self.fresh_run(**changes) for _ in range(-(-32 // rows)))
            self._unrepeatable[first.call] = next(filter(None, map(first.difference, reruns)), None)
        return self._unrepeatable[first.call]

    def _arguments(self, changes: dict[str, Any]) -> dict[str, Any]:
        return {name: changes.get(name, BASE[name]) for name in self.keywords}


def _user_frames(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if Path(frame.filename).parent != Path(__file__).parent]
    return "".join(["\n", *traceback.format_list(theirs[-8:])]).rstrip()
