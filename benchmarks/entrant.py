"""A contender's process, as the script that measures it sees it."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from usage import Family
from workloads import Contender


class ContenderFailed(Exception):
    """Its text ends with what the process printed."""


class Entrant:
    """It starts at once, imports its library and waits. `cpus` confines it and all it starts."""

    def __init__(
        self,
        contender: Contender,
        folder: Path,
        python: str = sys.executable,
        cpus: Collection[int] = (),
    ) -> None:
        self.contender, self.family = contender, Family()
        self._log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._frozen: list[psutil.Process] = []
        script = Path(__file__).with_name("contestant.py")
        options = json.dumps(contender.options)
        self.process = subprocess.Popen(
            [python, script, contender.module, contender.function, folder, options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
            env=self.family.environment,
            preexec_fn=(lambda: os.sched_setaffinity(0, cpus)) if cpus else None,
        )

    def __enter__(self) -> "Entrant":
        # Dying at once would leave frozen processes behind.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        return self

    def __exit__(self, *_: object) -> None:
        self.dismiss()
        self.process.wait()
        self._log.close()

    def dismiss(self) -> None:
        """Ask it to clean up and exit."""
        self._thaw()
        with suppress(BrokenPipeError):
            self.process.stdin.close()

    def send(self, *request: object) -> None:
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=self.process.stdin, flush=True)

    def reply(self) -> Any:
        if not (line := self.process.stdout.readline()):
            self._log.seek(0)
            raise ContenderFailed(f"{self.contender.label} failed:\n{self._log.read()[-3000:]}")
        return json.loads(line)

    def ask(self, *request: object) -> Any:
        self.send(*request)
        return self.reply()

    def freeze(self) -> None:
        """Between its turns, it must neither prefetch untimed nor take a rival's CPU."""
        self._frozen = self.family.members()
        for process in self._frozen:
            with suppress(psutil.NoSuchProcess):
                process.suspend()

    def _thaw(self) -> None:
        while self._frozen:
            with suppress(psutil.NoSuchProcess):
                self._frozen.pop().resume()

    @contextmanager
    def turn(self) -> Iterator[None]:
        self._thaw()
        yield
        self.freeze()

    def timed(self, *request: object) -> dict[str, float]:
        """A turn's rows, seconds and CPU seconds."""
        before = self.family.cpu_seconds()
        with self.turn():
            result = self.ask(*request)
        return {**result, "cpu_seconds": self.family.cpu_seconds() - before}
