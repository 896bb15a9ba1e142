"""A server's life, from taking its port to leaving nothing behind."""

import contextlib
import logging
import logging.handlers
import os
import resource
import select
import signal
import socket
import time
from collections.abc import Callable
from pathlib import Path

import filelock

from feedline_cache.address import Address
from feedline_cache.errors import ServerRunningError
from feedline_cache.options import DEFAULT_IDLE_SECONDS, ServerOptions
from feedline_cache.server.links import LinkServer
from feedline_cache.server.remote import RemoteTables
from feedline_cache.server.rpc import serving
from feedline_cache.server.service import Service
from feedline_cache.store.memory import Budget
from feedline_cache.store.sessions import Store
from feedline_cache.tls import Listener

log = logging.getLogger("feedline_cache")

_WANTED_DESCRIPTORS = 10240  # the most that macOS grants


class Alarm:
    """Wakes the main loop from any thread or signal handler."""

    def __init__(self) -> None:
        self.bell, self._rope = socket.socketpair()
        self._rope.setblocking(False)
        self.stopping = False
        signal.set_wakeup_fd(self._rope.fileno(), warn_on_full_buffer=False)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.stop())

    def ring(self) -> None:
        with contextlib.suppress(BlockingIOError):  # it is ringing already
            self._rope.send(b"\0")

    def stop(self) -> None:
        self.stopping = True
        self.ring()

    def close(self) -> None:
        signal.set_wakeup_fd(-1)
        self.bell.close()
        self._rope.close()


def serve(
    address: Address,
    options: ServerOptions,
    tls: Listener | None,
    on_ready: Callable[[], None],
    log_to_file: bool,
) -> None:
    """Run a server in this process's main thread until it is stopped or has been idle."""
    os.umask(0o077)
    address.create_directory()
    with contextlib.ExitStack() as stack:
        # gRPC would silently take over the socket of a live server.
        try:
            stack.enter_context(filelock.FileLock(address.file("lock"), timeout=0, mode=0o600))
        except filelock.Timeout:
            raise ServerRunningError(
                f"A cache server is already running on port {address.port}."
            ) from None
        _start_logging(address.file("log") if log_to_file else None, options.loglevel)
        _raise_descriptor_limit()
        spill_directory = Path(options.spilldir) if options.spilldir else None
        budget = Budget(options.memory_cap_ratio)
        store = Store(budget, spill_directory, options.shared_memory_size << 30)
        alarm = stack.enter_context(contextlib.closing(Alarm()))
        service = Service(store, address, options, tls, alarm.ring, alarm.stop)
        stack.enter_context(
            serving(service, RemoteTables(store, alarm.ring), address, tls, options.workers)
        )
        links = LinkServer(store, address.link_socket, alarm.ring)
        stack.callback(links.close)
        log.info("Serving port %d with a memory cap of %d MiB", address.port, budget.cap >> 20)
        on_ready()
        _loop(store, links, alarm, options.idle_timeout)
        log.info("Stopping")


def _loop(store: Store, links: LinkServer, alarm: Alarm, idle_timeout: float | None) -> None:
    earliest_exit = time.monotonic() + (idle_timeout or 0)
    while not alarm.stopping:
        with store.lock:
            timeout = store.expire_sessions(idle_timeout or DEFAULT_IDLE_SECONDS)
            unused = not store.sessions and not links.in_use
        if idle_timeout and unused:
            timeout = earliest_exit - time.monotonic()
            if timeout <= 0:
                return
        ready, _, _ = select.select([links.listener, alarm.bell], [], [], timeout)
        if alarm.bell in ready:
            alarm.bell.recv(4096)
        if links.listener in ready:
            try:
                links.accept()
            except OSError as error:  # out of descriptors, most likely, until a client leaves
                log.error("Cannot accept a client: %s", error)
                select.select([alarm.bell], [], [], 1)


def _start_logging(path: Path | None, level: int) -> None:
    handler: logging.Handler = (
        logging.handlers.RotatingFileHandler(path, maxBytes=1 << 20, backupCount=1)
        if path
        else logging.StreamHandler()
    )
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.DEBUG + 10 * level)


def _raise_descriptor_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED_DESCRIPTORS if hard == resource.RLIM_INFINITY else hard
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
