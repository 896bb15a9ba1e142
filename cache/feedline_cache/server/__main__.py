"""The background server, as `launch.start_server` runs it.

It takes its settings on stdin and reports its start on stdout. Its one argument, the port, is for
whoever lists the processes.
"""

import json
import os
import sys
from pathlib import Path

# Leave the launcher's family before any thread exists, so that nobody has to reap the server.
if os.fork():
    os._exit(0)

from feedline_cache import protocol
from feedline_cache.address import Address
from feedline_cache.errors import CacheError
from feedline_cache.options import ServerOptions
from feedline_cache.server.run import serve
from feedline_cache.tls import Endpoint, Listener, Token


def report(reply: object) -> None:
    """Answer the launcher, and close the pipes that it is reading to their end."""
    print(json.dumps(reply), flush=True)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
        os.dup2(nowhere.fileno(), sys.stderr.fileno())


def listener(host: str, certificate: str, token: str, key: str) -> Listener:
    return Listener(Endpoint(host, port, certificate, Token(token)), key)


directory, port, settings, secrets = json.load(sys.stdin)
os.chdir("/")
try:
    serve(
        Address(Path(directory), port),
        ServerOptions(**settings),
        listener(*secrets) if secrets else None,
        on_ready=lambda: report({"value": os.getpid()}),
        log_to_file=True,
    )
except CacheError as error:
    report(protocol.failure(error))
