"""A cache server whose command has no `--foreground`, with the interface of `CacheServer`."""

from collections.abc import Sequence
from pathlib import Path

from ...fixtures.server import CacheServer
from .admin import Admin


class DetachedServer(CacheServer):
    def __init__(
        self, folder: Path, command: Sequence[str], port: int | None = None, **options: object
    ) -> None:
        self._admin = Admin(command, folder, port)
        self.port, self.spill_dir = self._admin.port, folder / "spill"
        self.spill_dir.mkdir()
        flags = [word for name, value in options.items() for word in (f"--{name}", value)]
        try:
            self.admin("--start", "--spilldir", self.spill_dir, *flags)
            if not self._admin.servers:
                raise RuntimeError("the cache command did not print a live `process id`")
        except BaseException:
            self.stop()
            raise

    @property
    def running(self) -> bool:
        return self._admin.servers[0].running

    def log(self) -> str:
        return "".join(path.read_text(errors="replace") for path in self._admin.servers[0].logs())

    def admin(self, *arguments: object) -> str:
        status, output, errors = self._admin.run(*arguments, "--port", self.port)
        if status != 0:
            raise RuntimeError(f"the cache command failed on {arguments}: {errors.strip()}")
        return output

    def stop(self) -> None:
        self._admin.remove_servers()

    def kill(self) -> None:
        self._admin.servers[0].kill()
