"""Records which step each thread works for, and for how long."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from time import perf_counter, thread_time

from feedline.execution.processes.crew import Crew
from feedline.inspection.tracing.steps import Line
from feedline.runtime.sharing import Helping

COMPILING, STARTING = "loading and compiling kernels", "starting worker processes"
# A generator may block until its rows are consumed, so no turn is waited for indefinitely.
_TURN_SECONDS = 2.0


@dataclass(frozen=True)
class Kernel:
    """The one pass that does the pending work of some transforms, and the step that runs it."""

    members: tuple[Line, ...]
    host: Line

    @property
    def name(self) -> str:
        return "fused " + " + ".join(member.name for member in self.members)


# A string stands for start-up work, which is set aside from every step.
Owner = Line | Kernel | str


@dataclass
class Span:
    """`seconds` is the whole; `own` and `own_cpu` leave out the spans within."""

    owner: Owner
    thread: str
    began: float
    rows: int = 0
    seconds: float = 0.0
    own: float = 0.0
    own_cpu: float = 0.0
    # Whether the time off the CPU was spent waiting for other steps, and so is not this one's.
    passive: bool = False

    @property
    def cost(self) -> float:
        return max(self.own_cpu if self.passive else self.own, 0.0)


@dataclass
class _Stack(threading.local):
    spans: list[Span] = field(default_factory=list)


class Tracer:
    def __init__(self) -> None:
        self.spans: list[Span] = []
        self.delivery = Line("delivery")
        # The lines that stand for the owners which the engine names in `Run.span`.
        self.lines: dict[object, Line] = {None: self.delivery}
        self.stage_ends: set[Line] = set()
        # Whether work takes turns, so that no step is charged for another's hold on the GIL.
        self.serial = False
        self._turn = threading.RLock()
        self._stack = _Stack()
        self._lock = threading.Lock()
        self._open_asides, self._aside_began, self._aside_seconds = 0, 0.0, 0.0

    def take(self) -> list[Span]:
        spans, self.spans = self.spans, []
        return spans

    @property
    def current(self) -> Line:
        """The step for which this thread is working."""
        owners = (span.owner for span in reversed(self._stack.spans))
        return next((owner for owner in owners if isinstance(owner, Line)), self.delivery)

    def clock(self) -> float:
        """Seconds, on a clock that stands still during start-up work."""
        with self._lock:
            now = self._aside_began if self._open_asides else perf_counter()
            return now - self._aside_seconds

    @contextmanager
    def span(self, owner: Owner, passive: bool = False) -> Iterator[Span]:
        stack = self._stack.spans
        thread = threading.current_thread()
        span = Span(owner, f"{thread.name} {thread.native_id}", perf_counter(), passive=passive)
        stack.append(span)
        cpu = thread_time()
        try:
            yield span
        finally:
            cpu, span.seconds = thread_time() - cpu, perf_counter() - span.began
            stack.pop()
            self.add(span, cpu)

    def add(self, span: Span, cpu: float) -> None:
        """Record a finished span, and take its time from the one that is open around it."""
        span.own += span.seconds
        span.own_cpu += cpu
        for outer in self._stack.spans[-1:]:
            outer.own -= span.seconds
            outer.own_cpu -= cpu
        self.spans.append(span)

    @contextmanager
    def aside(self, what: str) -> Iterator[None]:
        with self._lock:
            self._open_asides += 1
            if self._open_asides == 1:
                self._aside_began = perf_counter()
        try:
            with self.span(what):
                yield
        finally:
            with self._lock:
                self._open_asides -= 1
                if not self._open_asides:
                    self._aside_seconds += perf_counter() - self._aside_began

    @contextmanager
    def in_turn(self, line: Line) -> Iterator[Span]:
        has_turn = self.serial and self._turn.acquire(timeout=_TURN_SECONDS)
        try:
            with self.span(line) as span:
                yield span
        finally:
            if has_turn:
                self._turn.release()

    def task(self, owner: object) -> AbstractContextManager[object]:
        """What a traced run has as its `span`."""
        if isinstance(owner, Crew):
            return self.aside(STARTING)
        if isinstance(owner, Helping):
            helped = self.lines.get(owner.owner)
            return self.span(helped) if helped else nullcontext()
        if (line := self.lines.get(owner)) is None:
            # A step of a dataset that `flat_map` made: its time is that of the `flat_map`.
            flat_maps = (each for each in self.lines.values() if each.name == "flat_map")
            if (line := next(flat_maps, None)) is None:
                return nullcontext()
        self.stage_ends.add(line)
        return self.in_turn(line)

    @contextmanager
    def noticing_compilation(self) -> Iterator[None]:
        """Numba takes this lock both to compile a kernel and to load one from disk."""
        from numba.core import event

        tracer, entered = self, threading.local()

        class Listener(event.Listener):  # type: ignore[misc]
            def on_start(self, _: object) -> None:
                asides = vars(entered).setdefault("asides", [])
                asides.append(nullcontext() if asides else tracer.aside(COMPILING))
                asides[-1].__enter__()

            def on_end(self, _: object) -> None:
                if asides := vars(entered).get("asides"):
                    asides.pop().__exit__(None, None, None)

        with event.install_listener("numba:compiler_lock", Listener()):
            yield
