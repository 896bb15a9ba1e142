"""Engines whose admin command misleads the scripts that call it."""

import sys

from .base import Mutant


def _faulty(fault: str) -> tuple[str, ...]:
    return (sys.executable, "-P", "-m", f"{__name__}_command", fault, *Mutant.cache_command)


class AdminAlwaysSucceeds(Mutant):
    """The admin command prints its errors, and exits with 0."""

    suspects, symptom = "admin.no-server", "succeeded"
    cache_command = _faulty("exits-zero")


class AdminLeavesTheServer(Mutant):
    """`--stop` reports success, and the server lives on."""

    suspects, symptom = "admin.start", "the stopped server is gone"
    cache_command = _faulty("keeps-running")


class AdminKeepsSessions(Mutant):
    """Destroying a session reports success, and frees nothing."""

    suspects, symptom = "admin.sessions", "still listed"
    cache_command = _faulty("keeps-sessions")


class AdminTakesZeroWorkers(Mutant):
    """`--workers 0` starts a server instead of failing."""

    suspects, symptom = "admin.bad-workers", "succeeded"
    cache_command = _faulty("clamps-workers")
