"""Starting a server in the background."""

import dataclasses
import json
import subprocess
import sys

from feedline_cache import protocol
from feedline_cache.address import Address
from feedline_cache.errors import CacheError
from feedline_cache.options import ServerOptions
from feedline_cache.tls import Listener


def start_server(address: Address, options: ServerOptions, tls: Listener | None = None) -> int:
    """Start a server that outlives this process, and return its process id once it answers."""
    secrets = tls and [
        tls.endpoint.host,
        tls.endpoint.certificate,
        tls.endpoint.token.secret,
        tls.key,
    ]
    settings = [str(address.directory), address.port, dataclasses.asdict(options), secrets]
    try:
        started = subprocess.run(
            [sys.executable, "-P", "-m", "feedline_cache.server", str(address.port)],
            input=json.dumps(settings),  # not as arguments, which any user can list
            capture_output=True,
            text=True,
            start_new_session=True,
            timeout=protocol.REPLY_SECONDS,
        )
    except subprocess.TimeoutExpired as error:
        raise CacheError(f"The cache server did not start in {error.timeout:.0f} s.") from error
    if not started.stdout:
        raise CacheError(f"The cache server failed to start:\n{started.stderr}")
    return int(protocol.value_of(json.loads(started.stdout.splitlines()[-1])))
