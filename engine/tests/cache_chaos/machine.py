"""The run's processes and spill directory, and what they hold."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import psutil
from cache_support import wait_until

from feedline_cache import ServerRunningError, ServerUnreachableError, admin
from feedline_cache.launch import start_server
from feedline_cache.options import ServerOptions

_DISK_MIB = 64


class Client:
    """A client process, whose reports go to `events` with this object."""

    def __init__(self, folder, events):
        self.process = subprocess.Popen(
            [sys.executable, "-m", "cache_chaos.client", folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])},
        )
        self._listener = threading.Thread(target=self._listen, args=(events,))
        self._listener.start()

    def _listen(self, events):
        for line in self.process.stdout:
            events.put((self, json.loads(line)))
        events.put((self, {"event": "exited"}))

    def send(self, message):
        os.write(self.process.stdin.fileno(), json.dumps(message).encode() + b"\n")

    def kill(self):
        self.process.kill()
        self._listener.join()
        self.process.communicate()


class Server:
    """Whichever server has the run's private address: a client with a `shared` cache starts one."""

    def __init__(self, address):
        self._address = address

    def call(self, method, **arguments):
        return admin.call(self._address, method, **arguments)

    def start(self):
        def answering():
            with contextlib.suppress(ServerRunningError):
                start_server(self._address, ServerOptions(workers=1))
            with contextlib.suppress(ServerUnreachableError):
                return self.call("server_info")

        self.process = psutil.Process(wait_until(answering)["pid"])

    def kill(self):
        self.process.kill()
        wait_until(lambda: self.process not in processes_naming(self._address.directory))


def processes_naming(directory):
    """The run's live processes, each of which has its directory among its arguments."""
    listed = psutil.process_iter(["cmdline"])
    return {each for each in listed if str(directory) in " ".join(each.info["cmdline"] or ())}


def cache_holdings(process, spill_directory):
    """The cache's files that a process has open or mapped. Only Linux lists them."""
    if sys.platform != "linux":
        return []
    names = Path(f"/proc/{process.pid}/maps").read_text().splitlines()
    for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            names.append(os.readlink(descriptor))
    return [name for name in names if "memfd:feedline-c" in name or str(spill_directory) in name]


class SpillDisk:
    """A small tmpfs that is really filled, or a limit on the clients' files if none can be made."""

    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True)
        mount = ["mount", "-t", "tmpfs", "-o", f"size={_DISK_MIB}m", "tmpfs", path]
        self.mounted = subprocess.run(mount, capture_output=True).returncode == 0

    def close(self):
        if self.mounted:
            subprocess.run(["umount", "--lazy", self.path], check=True)

    def fill(self):
        with open(self.path / "ballast", "wb", 0) as ballast, contextlib.suppress(OSError):
            while self.mounted:
                ballast.write(bytes(1 << 20))

    def free(self):
        (self.path / "ballast").unlink(missing_ok=True)

    def leftovers(self):
        used = shutil.disk_usage(self.path).used if self.mounted else 0
        return [*self.path.iterdir(), *[f"{used} bytes of unnamed files"] * bool(used)]
