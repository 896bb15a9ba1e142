"""Two stores that serve a local folder and add a delay to each request."""

import asyncio
import os
from pathlib import Path
from urllib.parse import parse_qsl, unquote
from xml.sax.saxutils import escape

from fsspec.asyn import AsyncFileSystem
from fsspec.implementations.local import LocalFileSystem

PAGE_KEYS = 1000


class DelayedFileSystem(AsyncFileSystem):
    """`delayed:///a/b` is the file `/a/b`. It stands for a driver that costs no CPU."""

    protocol, root_marker = "delayed", "/"

    def __init__(self, delay, **more):
        super().__init__(**more)
        self.delay = delay

    async def _info(self, path):
        await asyncio.sleep(self.delay)
        return LocalFileSystem().info(path)

    async def _find(self, path, **more):
        await asyncio.sleep(self.delay)
        return LocalFileSystem().find(path, **more)

    async def _cat_file(self, path):
        await asyncio.sleep(self.delay)
        with open(path, "rb", buffering=0) as file:
            return file.readall()


class _S3(asyncio.Protocol):
    """As much of S3 as an image folder needs, for one bucket. It checks no signature."""

    def __init__(self, objects, delay):
        self.objects, self.delay, self.received = objects, delay, b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.received += data
        if self.received.endswith(b"\r\n\r\n"):
            method, target, _ = self.received.decode().split(" ", 2)
            self.received = b""
            asyncio.get_running_loop().call_later(self.delay, self.answer, method, target)

    def answer(self, method, target):
        path, _, query = target.partition("?")
        key = unquote(path[1:].partition("/")[2])
        body = self.objects.get(key) if key else self.page(dict(parse_qsl(query)))
        status, body = ("404 Not Found", b"") if body is None else ("200 OK", body)
        head = f'HTTP/1.1 {status}\r\nETag: "1"\r\nContent-Length: {len(body)}\r\n\r\n'
        self.transport.write(head.encode() + (b"" if method == "HEAD" else body))

    def page(self, query):
        keys = [key for key in self.objects if key.startswith(query.get("prefix", ""))]
        start = int(query.get("continuation-token", 0))
        stop = start + int(query.get("max-keys", PAGE_KEYS))
        contents = "".join(
            f"<Contents><Key>{escape(key)}</Key><LastModified>2020-01-01T00:00:00.000Z"
            f'</LastModified><ETag>"1"</ETag><Size>{len(self.objects[key])}</Size>'
            "<StorageClass>STANDARD</StorageClass></Contents>"
            for key in keys[start:stop]
        )
        return (
            f"<ListBucketResult><IsTruncated>{str(stop < len(keys)).lower()}</IsTruncated>"
            f"<NextContinuationToken>{stop}</NextContinuationToken>{contents}</ListBucketResult>"
        ).encode()


def serve_s3(listener, folder, delay):
    """Runs until the process is ended."""
    paths = {
        path.relative_to(folder).as_posix(): os.path.realpath(path)
        for path in sorted(Path(folder).rglob("*"))
        if path.is_file()
    }
    contents = {real: Path(real).read_bytes() for real in set(paths.values())}
    objects = {key: contents[real] for key, real in paths.items()}

    async def serve():
        loop = asyncio.get_running_loop()
        server = await loop.create_server(lambda: _S3(objects, delay), sock=listener, backlog=1024)
        await server.serve_forever()

    asyncio.run(serve())
