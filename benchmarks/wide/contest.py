"""Has the contenders take turns on a case, each in a process that lasts the whole run."""

import json
import os
import signal
import statistics
import subprocess
from pathlib import Path
from typing import Any

from .case import Case
from .contenders import CORES
from .sameness import difference

ROOT = Path(__file__).parents[2]
QUIET = {"NO_ALBUMENTATIONS_UPDATE": "1", "GLOG_v": "3", "PYTHONWARNINGS": "ignore"}
# A peer that takes this many times as long as another in its first turn gets no more turns.
OUT_OF_REACH = 1.5
# The least that it costs a DataLoader to pass a row or batch between processes.
HANDOVER_SECONDS = 200e-6


class CaseError(Exception):
    """A contender failed, or did other work than feedline."""


class Process:
    """A contender, which stops itself after each call."""

    def __init__(self, contender: str, python: str, environment: dict[str, str]) -> None:
        self.contender = contender
        self._command = [python, "-m", f"{__package__}.contestant", contender]
        self._environment = {**os.environ, **QUIET, **environment}
        self._child: subprocess.Popen[str] | None = None

    def call(self, *request: Any) -> Any:
        child = self._child = self._child or subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=ROOT,
            env=self._environment,
            process_group=0,
        )
        assert child.stdout
        os.killpg(child.pid, signal.SIGCONT)
        print(json.dumps(request), file=child.stdin, flush=True)
        reply = json.loads(child.stdout.readline() or '{"error": "its process ended"}')
        if "error" in reply:
            self.end()
            raise CaseError(f"{self.contender} failed: {reply['error']}")
        os.waitpid(child.pid, os.WUNTRACED)
        return reply["result"]

    def end(self) -> None:
        if child := self._child:
            self._child = None
            with child:
                os.killpg(child.pid, signal.SIGKILL)


class Contest:
    def __init__(self, processes: dict[str, Process], rounds: int, seconds: float, cpu: bool):
        self._processes, self._rounds, self._seconds, self._cpu = processes, rounds, seconds, cpu

    def run(self, case: Case) -> dict[str, float]:
        """Each contender's median seconds for an epoch."""
        turns: dict[str, list[float]] = {}
        try:
            self._take_turns(case, turns)
        finally:
            summaries = {name: self._processes[name].call("close") for name in turns}
        for name, summary in summaries.items():
            if found := difference(summaries["feedline"], summary, case.feature.random):
                raise CaseError(f"{name} did other work: {found}")
        return {name: statistics.median(own) for name, own in turns.items()}

    def _turn(self, name: str) -> float:
        return self._processes[name].call("turn", self._seconds, self._cpu)

    def _take_turns(self, case: Case, turns: dict[str, list[float]]) -> None:
        def enter(name: str) -> None:
            self._processes[name].call("open", case.name, self._seconds)
            turns[name] = [self._turn(name)]

        # MindSpore goes first, since only it can write MindRecord files.
        for name in ("mindspore", "torchvision"):
            if getattr(case.feature, name):
                enter(name)
        if self._workers_could_win(case, turns):
            enter("torchvision_workers")
        best = min(own[0] for own in turns.values())
        running = [name for name, own in turns.items() if own[0] < OUT_OF_REACH * best]
        enter("feedline")
        for _ in range(self._rounds - 1):
            for name in (*running, "feedline"):
                turns[name].append(self._turn(name))

    def _workers_could_win(self, case: Case, turns: dict[str, list[float]]) -> bool:
        """Whether a DataLoader's workers, at their very best, would be the fastest peer."""
        if self._cpu or "torchvision" not in turns:
            return False
        handovers = case.rows / (case.batch_size if case.batched else 1)
        at_best = (turns["torchvision"][0] + handovers * HANDOVER_SECONDS) / CORES
        return at_best < min(own[0] for own in turns.values())
