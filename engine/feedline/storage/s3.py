"""S3, where one answer holds both bytes and their ETag, and a listing comes page by page."""

from __future__ import annotations

import asyncio
import errno
from contextlib import suppress
from typing import Any

from aiohttp import ClientError

from feedline.storage.s3_shortcuts import Repeater, asked_key, parse_page
from feedline.storage.store import MOST_REQUESTS, Store
from feedline.storage.version import File, replaced

# The client retries a request, but not a connection that breaks within the answer.
_BODY_RETRIES = 2


class S3Store(Store):
    def _tuned(self) -> dict[str, Any]:
        given = self._options.get("config_kwargs") or {}
        return {**self._options, "config_kwargs": {"max_pool_connections": MOST_REQUESTS, **given}}

    async def _shortcuts(self) -> Repeater:
        """Fits both to the client, once."""
        if not hasattr(self._own, "repeater"):
            s3 = await self._shared()
            await s3.set_session()
            client = await s3.get_s3(self._bucket)
            if not hasattr(self._own, "repeater"):
                client.meta.events.register("before-parse.s3.ListObjectsV2", parse_page)
                self._own.repeater = Repeater(client)
        repeater: Repeater = self._own.repeater
        return repeater

    @property
    def _bucket(self) -> str:
        return self.origin.partition("://")[2]

    async def _ask(self, operation: str, **parameters: Any) -> Any:
        s3 = await self._shared()
        return await s3._call_s3(operation, Bucket=self._bucket, **s3.req_kw, **parameters)

    def _key(self, url: str) -> str:
        return url[len(self.origin) + 1 :]

    async def _get(self, url: str, **conditions: str) -> tuple[bytes, str]:
        """Some bytes, and the ETag of the object that they came from."""
        key = self._key(url)
        found = await (await self._shortcuts()).get(key, conditions)
        data, etag = found or await self._get_through_client(key, conditions)
        return data, etag.strip('"')

    async def _get_through_client(self, key: str, conditions: dict[str, str]) -> tuple[bytes, str]:
        asked_key.set(key)

        async def body(answer: Any) -> tuple[bytes, str]:
            try:
                return await answer["Body"].read(), answer.get("ETag", "")
            finally:
                answer["Body"].close()

        for _ in range(_BODY_RETRIES):
            answer = await self._ask("get_object", Key=key, **conditions)
            with suppress(ClientError):
                return await body(answer)
        return await body(await self._ask("get_object", Key=key, **conditions))

    async def _read(self, url: str) -> bytes:
        return (await self._get(url))[0]

    async def _read_range(self, file: File, start: int, stop: int) -> bytes:
        try:
            data, version = await self._get(file.path, Range=f"bytes={start}-{stop - 1}")
        except OSError as error:
            # As when the range lies past the end of a shorter replacement.
            if error.errno == errno.EINVAL and await self._stat(file.path) != file:
                raise replaced(file.path) from None
            raise
        if version != file.version or len(data) != stop - start:
            raise replaced(file.path)
        return data

    async def _list(self, folder: str, deep: bool) -> list[File]:
        query = {"Prefix": self._key(folder), **({} if deep else {"Delimiter": "/"})}
        files: list[File] = []
        while True:
            async with asyncio.timeout(self._patience(0)):
                await self._shortcuts()
                page = await self._ask("list_objects_v2", **query)
            files += [
                File(f"{self.origin}/{each['Key']}", each["Size"], each["ETag"].strip('"'), self)
                for each in page.get("Contents", ())
            ]
            if not page.get("IsTruncated"):
                return files
            query["ContinuationToken"] = page["NextContinuationToken"]

    def _patience(self, size: int | None) -> float | None:
        """A listing's pages each have a deadline of their own."""
        return None if size is None else super()._patience(size)
