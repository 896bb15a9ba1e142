"""Two ways round the parts of botocore that cost more than decoding an image does."""

from __future__ import annotations

import copy
from contextvars import ContextVar
from typing import Any
from urllib.parse import quote, urlsplit
from xml.etree import ElementTree

from botocore.awsrequest import AWSPreparedRequest, AWSRequest

# The key that this task is asking the full client for.
asked_key: ContextVar[str] = ContextVar("asked_key")
_REPEATED_HEADERS = ("x-amz-request-payer", "x-amz-server-side", "x-amz-expected")
_EMPTY_PAGE = b"<ListBucketResult/>"


def parse_page(response_dict: dict[str, Any], customized_response_dict: Any, **_: Any) -> None:
    """Takes from a listing only keys, sizes and ETags, and leaves botocore nothing to parse."""
    if response_dict["status_code"] != 200:
        return
    page = ElementTree.fromstring(response_dict["body"])
    space = page.tag[: page.tag.find("}") + 1]
    if page.tag == space + "Error":
        return
    key, size, etag = (space + name for name in ("Key", "Size", "ETag"))
    response_dict["body"] = _EMPTY_PAGE
    customized_response_dict.update(
        Contents=[
            {
                "Key": each.findtext(key),
                "Size": int(each.findtext(size, "")),
                "ETag": each.findtext(etag, ""),
            }
            for each in page.iterfind(space + "Contents")
        ],
        # By which botocore knows to decode the keys.
        EncodingType=page.findtext(space + "EncodingType"),
        IsTruncated=page.findtext(space + "IsTruncated") == "true",
        NextContinuationToken=page.findtext(space + "NextContinuationToken"),
    )


class Repeater:
    """Repeats the client's last GET for other keys, with its signer and its connections.

    So the address, region, credentials, proxy and certificates are all the client's own choice.
    """

    def __init__(self, client: Any) -> None:
        self._connections = client._endpoint.http_session
        self._last: tuple[str, dict[str, str], dict[str, Any], Any] | None = None
        client.meta.events.register_last("before-sign.s3.GetObject", self._note)

    def _note(self, request: Any, request_signer: Any, **_: Any) -> None:
        if (key := asked_key.get("")) and request.url.endswith(tail := quote(key, "/~")):
            headers = {
                name: value
                for name, value in request.headers.items()
                if name.lower().startswith(_REPEATED_HEADERS)
            }
            # Signing would otherwise work this out twice for each request.
            headers["Host"] = urlsplit(request.url).netloc
            self._last = request.url[: -len(tail)], headers, request.context, request_signer

    async def get(self, key: str, headers: dict[str, str]) -> tuple[bytes, str] | None:
        """The bytes and the ETag, or None if this takes the client, which retries and explains."""
        if not self._last:
            return None
        prefix, usual, context, signer = self._last
        request = AWSRequest("GET", prefix + quote(key, "/~"), {**usual, **headers})
        request.context = copy.copy(context)
        try:
            await signer.sign("GetObject", request)
            sent = AWSPreparedRequest("GET", request.url, request.headers, None, False)
            answer = await self._connections.send(sent)
        except Exception:
            return None
        if answer.status_code not in (200, 206):
            return None
        return await answer.content, answer.headers.get("etag", "")
