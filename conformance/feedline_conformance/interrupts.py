"""How the commands end on Ctrl-C, SIGTERM or a closed terminal."""

import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

INTERRUPTED = 130
_UNWINDING_SECONDS = 0.4
# A socket's whole path may have only about 100 bytes.
_LONGEST_TMPDIR = 60
_folders: set[str] = set()


def _stopping() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]


@contextmanager
def stop_signals() -> Iterator[list[int]]:
    """Turn the first signal into `KeyboardInterrupt`; later ones must not cut the cleanup short."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    previous = {number: signal.signal(number, interrupt) for number in _stopping()}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def scratch_folder() -> Iterator[str]:
    """A temporary folder for sockets, which `leaving_promptly` removes too."""
    short = len(os.fsencode(os.path.realpath(tempfile.gettempdir()))) <= _LONGEST_TMPDIR
    with tempfile.TemporaryDirectory(prefix="fl", dir=None if short else "/tmp") as folder:
        _folders.add(folder)
        yield folder
        _folders.discard(folder)


@contextmanager
def leaving_promptly(clean_up: Callable[[], None]) -> Iterator[None]:
    """After a signal in the block, end the process by force if it does not end by itself.

    A user's code may swallow `KeyboardInterrupt`, wait for its workers, or sit in native code,
    where Python runs no handler. The signal's number is written to a pipe even then.
    """
    numbers, (ours, theirs) = _stopping(), os.pipe()

    def watch() -> None:
        if not any(byte[0] in numbers for byte in iter(lambda: os.read(ours, 1), b"")):
            os.close(ours)
            return
        time.sleep(_UNWINDING_SECONDS)
        try:
            clean_up()
            for folder in _folders.copy():
                shutil.rmtree(folder, ignore_errors=True)
        finally:
            os._exit(INTERRUPTED)

    os.set_blocking(theirs, False)
    previous = signal.set_wakeup_fd(theirs)
    threading.Thread(target=watch, name="feedline-interrupt", daemon=True).start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(previous)
        os.close(theirs)


def forget_in_child() -> None:
    """A forked worker must not inherit the command's way of ending."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.set_wakeup_fd(-1)
