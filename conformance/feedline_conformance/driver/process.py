"""The kit's end of one child process."""

import os
import pickle
import re
import signal
import socket
import subprocess
import sys
import textwrap
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import pytest

from .messages import EngineInfo, Raised, send

UNSUPPORTED = "unsupported: "
# Importing a large framework for the first time is slow, and no scenario's fault.
_START_DEADLINE = 180.0


class EngineError(Exception):
    """The engine raised an exception."""

    def __init__(self, raised: Raised) -> None:
        # Summaries show one line, and some engines give the cause below a banner.
        gist = textwrap.shorten(re.sub("-{4,}", "", raised.message), 400, placeholder=" ...")
        super().__init__(f"the engine raised {raised.types[0]}: {gist}")
        self.add_note(raised.traceback)
        self.raised = raised


class EngineLost(Exception):
    """The engine crashed or missed a deadline, and its process is gone."""


class EngineUnavailable(Exception):
    """A process could not load the engine. This says nothing about the scenario's rule."""


class ChildProcess:
    """Serves one request at a time. After a crash or a kill, the next request starts a new one."""

    def __init__(self, engine: str, search_folder: Path, workspace: Path, deadline: float) -> None:
        self._arguments = [engine, str(search_folder)]
        self._workspace = workspace
        self._log = workspace / "engine.log"
        self._deadline = deadline
        self._process: subprocess.Popen[bytes] | None = None
        self._info: EngineInfo | None = None
        self._awaited: str | None = None
        self._used = False

    def start(self) -> subprocess.Popen[bytes]:
        """Start the process, if none runs, without waiting for its imports."""
        if self._process is None:
            self._socket, theirs = socket.socketpair()
            self._stream = self._socket.makefile("rwb")
            command = [sys.executable, "-P", "-m", f"{__package__}.child", str(theirs.fileno())]
            with theirs, self._log.open("wb") as log:
                self._process = subprocess.Popen(
                    command + self._arguments,
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    cwd=self._workspace,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
        return self._process

    def wait_ready(self) -> EngineInfo:
        if self._info is None:
            self.start()
            self._awaited = "start"
            try:
                self._info = self._receive(_START_DEADLINE)
            except (EngineError, EngineLost) as error:
                self.kill()
                reason = error.raised.message if isinstance(error, EngineError) else error
                message = f"cannot load the engine {self._arguments[0]!r}: {reason}"
                raise EngineUnavailable(message) from error
        return self._info

    def request(self, name: str, *arguments: Any) -> None:
        self.wait_ready()
        self._awaited, self._used = name, True
        self._socket.settimeout(self._deadline)
        with suppress(OSError):  # `reply` reports a dead or deaf process
            send(self._stream, (name, arguments))

    def reply(self, deadline: float | None = None) -> Any:
        return self._receive(min(deadline or self._deadline, self._deadline))

    def _receive(self, deadline: float) -> Any:
        self._socket.settimeout(deadline)
        try:
            answer = pickle.load(self._stream)
        except TimeoutError:
            self._give_up(f"did not answer `{self._awaited}` within {deadline:g} s")
        except (EOFError, OSError, pickle.UnpicklingError):
            self._give_up(f"crashed in `{self._awaited}`")
        self._awaited = None
        if not isinstance(answer, Raised):
            return answer
        if answer.unsupported:
            pytest.skip(UNSUPPORTED + answer.message)
        raise EngineError(answer)

    def call(self, name: str, *arguments: Any, deadline: float | None = None) -> Any:
        self.request(name, *arguments)
        return self.reply(deadline)

    def exit(self, deadline: float) -> None:
        """Let the process end as a script does, and fail unless it ends well."""
        process = self.start()
        written = self._log.stat().st_size
        send(self._stream, None)
        try:
            status = process.wait(deadline)
        except subprocess.TimeoutExpired:
            self._give_up(f"did not let its process exit within {deadline:g} s")
        if status != 0 or b"Traceback" in self._log.read_bytes()[written:]:
            self._give_up("failed as its process exited")
        self.kill()

    def reset(self) -> None:
        """Make the process fit for the next scenario."""
        if self._awaited is not None:
            self.kill()
        elif self._used:
            self.call("reset")
            self._used = False

    def kill(self) -> None:
        if self._process is None:
            return
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()
        with suppress(OSError):
            self._stream.close()
        self._socket.close()
        self._process = self._info = self._awaited = None
        self._used = False

    def _give_up(self, what: str) -> NoReturn:
        process = self.start()
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.2)
        status = "" if process.returncode is None else f" (exit status {process.returncode})"
        process.send_signal(signal.SIGUSR1)  # prints every thread's stack, then ends the process
        with suppress(subprocess.TimeoutExpired):
            process.wait(2)
        self.kill()
        error = EngineLost(f"the engine {what}{status}")
        error.add_note(self._log.read_text(errors="replace")[-6000:])
        raise error from None
