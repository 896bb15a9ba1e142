"""An S3 server on loopback, and a store in memory that counts its requests."""

import itertools
import logging
import os
from contextlib import contextmanager

import pytest

KEY, SECRET = "made-up-key-id", "made-up-secret-words"
_numbers = itertools.count()


@contextmanager
def s3_server():
    """Yields the endpoint. All servers of a process hold the same buckets."""
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    finally:
        server.stop()


class Bucket:
    """Writes straight into the server, which is much quicker than a request for each object."""

    def __init__(self):
        from moto.core import DEFAULT_ACCOUNT_ID
        from moto.s3.models import s3_backends

        self.name, self._backend = (
            f"bucket-{next(_numbers)}",
            s3_backends[DEFAULT_ACCOUNT_ID]["aws"],
        )
        self.url = f"s3://{self.name}"
        self._backend.create_bucket(self.name, "us-east-1")

    def put(self, key, content):
        data = content.encode() if isinstance(content, str) else bytes(content)
        self._backend.put_object(self.name, key, data)
        return f"{self.url}/{key}"

    def delete(self, key):
        self._backend.delete_object(self.name, key)

    def upload(self, folder):
        for path in folder.rglob("*"):
            if path.is_file():
                self.put(path.relative_to(folder).as_posix(), path.read_bytes())
        return self.url


@pytest.fixture(scope="module")
def endpoint():
    with s3_server() as address:
        yield address


@pytest.fixture
def bucket(endpoint, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    settings = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    return Bucket()


@pytest.fixture
def watched():
    """The class of a blocking driver for `watched://`. `before_read` is given each path."""
    import fsspec
    from fsspec.implementations.memory import MemoryFileSystem

    class Watched(MemoryFileSystem):
        protocol = "watched"
        store, pseudo_dirs, reads, stats = {}, [""], [], []
        before_read = staticmethod(lambda path: None)

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix("watched://"))

        @classmethod
        def write(cls, key, content):
            cls().pipe_file(key, content.encode() if isinstance(content, str) else bytes(content))
            return f"watched://{key}"

        def info(self, path, **more):
            self.stats.append(path)
            return super().info(path, **more)

        def cat_file(self, path, start=None, end=None):
            self.reads.append(path)
            self.before_read(path)
            return super().cat_file(path, start, end)

    fsspec.register_implementation("watched", Watched, clobber=True)
    return Watched
