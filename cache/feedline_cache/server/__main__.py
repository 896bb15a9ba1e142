"""The background server, as `launch.start_server` runs it. It reports its start on stdout."""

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
from feedline_cache.server.options import ServerOptions
from feedline_cache.server.run import serve


def report(reply: object) -> None:
    """Answer the launcher, and close the pipes that it is reading to their end."""
    print(json.dumps(reply), flush=True)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
        os.dup2(nowhere.fileno(), sys.stderr.fileno())


directory, port, settings = json.loads(sys.argv[1])
os.chdir("/")
try:
    serve(
        Address(Path(directory), port),
        ServerOptions(**settings),
        on_ready=lambda: report({"value": os.getpid()}),
        log_to_file=True,
    )
except CacheError as error:
    report(protocol.failure(error))
