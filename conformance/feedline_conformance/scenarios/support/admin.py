"""Runs an engine's admin command, and keeps track of the servers that it starts."""

import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from ...driver.daemon import Daemon
from ...fixtures.server import admin_environment, announced_pid, free_port

_DEADLINE = 60.0


class Admin:
    def __init__(self, command: Sequence[str], folder: Path, port: int | None = None) -> None:
        self.port = port or free_port()
        self.folder = folder
        self.servers: list[Daemon] = []
        self._command = command

    def succeeds(self, *arguments: object) -> str:
        status, output, errors = self.run(*arguments)
        assert status == 0, f"{arguments} exited with {status}: {errors}"
        return output

    def fails(self, *arguments: object) -> None:
        running = len(self.servers)
        status, _, errors = self.run(*arguments)
        assert status != 0, f"{arguments} succeeded"
        assert status > 0, f"{arguments} died of signal {-status}"
        assert "Traceback" not in errors, f"{arguments} crashed: {errors}"
        assert errors.strip(), f"{arguments} failed without giving a reason on stderr"
        assert len(self.servers) == running, f"{arguments} failed, yet started a server"

    def remove_servers(self) -> None:
        for server in self.servers:
            server.remove()

    def run(self, *arguments: object) -> tuple[int, str, str]:
        """Return the exit status, the output and the errors."""
        # Files, since a daemon may hold a pipe open for ever.
        output, errors = self.folder / "stdout", self.folder / "stderr"
        with output.open("wb") as stdout, errors.open("wb") as stderr:
            process = subprocess.Popen(
                [*self._command, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                cwd=self.folder,
                env=admin_environment(self.port),
                start_new_session=True,
            )
        try:
            process.wait(_DEADLINE)
        except KeyboardInterrupt:
            if "--start" in arguments:  # only its output tells which daemon to end
                process.wait(_DEADLINE)
            raise
        finally:
            process.kill()
            process.wait()
            if pid := announced_pid(output.read_text()):
                with suppress(psutil.NoSuchProcess):
                    self.servers.append(Daemon(pid))
        return process.returncode, output.read_text(), errors.read_text()
