"""Starts a private cache server. feedline's and MindSpore's commands take the same flags."""

import random
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

# feedline's works in a checkout that is only on PYTHONPATH, too.
_COMMANDS = {
    "feedline-cache": [sys.executable, "-m", "feedline_cache"],
    "dataset-cache": [Path(sys.executable).with_name("dataset-cache")],
}


@contextmanager
def cache_server(name: str) -> Iterator[tuple[int, Callable[..., str]]]:
    """Yields the port, and a function that runs the command and returns its output."""
    port = random.randrange(20000, 32000)

    def admin(*arguments: str) -> str:
        command = [*_COMMANDS[name], *arguments, "-p", str(port)]
        if arguments != ("--start",):
            return subprocess.check_output(command, text=True)
        # MindSpore's daemon would keep a pipe open.
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return ""

    admin("--start")
    try:
        yield port, admin
    finally:
        admin("--stop")
