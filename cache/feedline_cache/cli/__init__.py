"""The `feedline-cache` command."""

import argparse
import dataclasses
import errno
import json
import os
import signal
import socket
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from feedline_cache.address import LOCAL_HOST, Address, locate
from feedline_cache.cli import reports
from feedline_cache.cli.arguments import parse
from feedline_cache.errors import CacheError
from feedline_cache.launch import start_server
from feedline_cache.options import CPUS, ServerOptions
from feedline_cache.tls import Endpoint, Listener, read_pem

Show = Callable[[str, object], None]


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Returns 0, or 1 after giving the reason on stderr."""
    try:
        arguments = parse(argv)
        server = locate(
            arguments.hostname, arguments.port, arguments.tls_cert, arguments.token_file
        )

        def show(text: str, data: object) -> None:
            print(json.dumps(data) if arguments.json else text, flush=True)

        run = _start if arguments.start else _manage
        run(server, arguments, show)
    except (CacheError, ValueError, OSError) as error:
        print(f"feedline-cache: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


def _start(server: Address | Endpoint, arguments: argparse.Namespace, show: Show) -> None:
    address, tls = Address.of(server.port), None
    if isinstance(server, Endpoint):
        tls = Listener(server, read_pem(arguments.tls_key, "PRIVATE KEY"))
        _require_pair(arguments.tls_cert, arguments.tls_key)
    else:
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

        serve(address, options, tls, lambda: announce(os.getpid()), log_to_file=False)
    else:
        announce(start_server(address, options, tls))


def _require_pair(certificate: Path, key: Path) -> None:
    """gRPC would only say that it cannot listen."""
    import ssl

    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except ssl.SSLError as error:
        raise CacheError(f"{key} is not the unencrypted private key of {certificate}.") from error


def _require_free_port(port: int) -> None:
    """The server binds no TCP port, but one that another program has is most likely a mistake."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOCAL_HOST, port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise CacheError(f"Port {port} is in use. Choose another with -p.") from error


def _manage(address: Address | Endpoint, arguments: argparse.Namespace, show: Show) -> None:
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
