"""The `feedline-cache` command."""

import argparse
import dataclasses
import errno
import json
import os
import socket
import sys
from collections.abc import Callable, Sequence

from feedline_cache.address import LOCAL_HOST, Address, default_host, require_local_host
from feedline_cache.cli import reports
from feedline_cache.cli.arguments import parse
from feedline_cache.errors import CacheError
from feedline_cache.server.launch import start_server
from feedline_cache.server.options import CPUS, ServerOptions

Show = Callable[[str, object], None]


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Returns 0, or 1 after giving the reason on stderr."""
    try:
        arguments = parse(argv)
        require_local_host(default_host() if arguments.hostname is None else arguments.hostname)

        def show(text: str, data: object) -> None:
            print(json.dumps(data) if arguments.json else text, flush=True)

        run = _start if arguments.start else _manage
        run(Address.of(arguments.port), arguments, show)
    except (CacheError, ValueError, OSError) as error:
        print(f"feedline-cache: {error}", file=sys.stderr)
        return 1
    return 0


def _start(address: Address, arguments: argparse.Namespace, show: Show) -> None:
    _require_free_port(address.port)
    if arguments.workers and arguments.workers > 2 * CPUS:
        print(f"feedline-cache: warning: using {2 * CPUS} workers, two per CPU.", file=sys.stderr)
        arguments.workers = 2 * CPUS
    given = {f.name: getattr(arguments, f.name) for f in dataclasses.fields(ServerOptions)}
    options = ServerOptions(**{name: value for name, value in given.items() if value is not None})

    def announce(pid: int) -> None:
        show(
            f"The cache server has started.\nIt runs as process id {pid} on port {address.port}",
            {"pid": pid, "port": address.port, "grpc_target": address.grpc_target},
        )

    if arguments.foreground:
        from feedline_cache.server.run import serve

        serve(address, options, lambda: announce(os.getpid()), log_to_file=False)
    else:
        announce(start_server(address, options))


def _require_free_port(port: int) -> None:
    """The server binds no TCP port, but one that another program has is most likely a mistake."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOCAL_HOST, port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise CacheError(f"Port {port} is in use. Choose another with -p.") from error


def _manage(address: Address, arguments: argparse.Namespace, show: Show) -> None:
    from feedline_cache import admin

    port = address.port
    if arguments.stop:
        admin.stop_server(address)
        show(f"The cache server on port {port} stopped successfully.", {"stopped": port})
    elif arguments.generate_session:
        session = admin.call(address, "create_session")
        show(f"Session created for server on port {port}: {session}", {"session": session})
    elif arguments.list_sessions:
        sessions = admin.call(address, "list_sessions")
        show(reports.session_list(port, sessions), {"sessions": sessions})
    elif arguments.server_info:
        info = admin.call(address, "server_info")
        show(reports.server_info(info), info)
    else:
        for session in dict.fromkeys(arguments.destroy_session):
            admin.call(address, "destroy_session", session=session)
            text = f"Drop session {session} successfully for server on port {port}"
            show(text, {"destroyed": session})
