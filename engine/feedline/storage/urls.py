"""Tells URLs from local paths, and keeps secrets out of them."""

import os
import posixpath
import re

_URL = re.compile(r"(?:[\w+.-]+::)*[a-zA-Z][\w+.-]*://")
_PASSWORD = re.compile(r"://[^/]*:[^/]*@")
_SECRET_QUERY = re.compile(r"[?&][\w-]*(?:sig|signature|token|key|secret|password|auth)=", re.I)


def is_url(path: str) -> bool:
    return path[:1] != "/" and _URL.match(path) is not None


def can_list(url: str) -> bool:
    """A web server has no folders to ask about."""
    return not url.startswith(("http://", "https://"))


def join(folder: str, name: str) -> str:
    """`name` may also be absolute or a URL. A store knows no `.` or `..`, so those are resolved."""
    if is_url(name):
        return name
    if not is_url(path := os.path.join(folder, name)):
        return path
    protocol, _, rest = path.partition("://")
    return f"{protocol}://{posixpath.normpath(rest)}"


def checked_url(name: str, url: str) -> str:
    """Paths are shown in errors and saved in states, so one that holds a secret is refused."""
    protocol, _, rest = url.partition("://")
    if _PASSWORD.search(url) or _SECRET_QUERY.search(url):
        raise ValueError(
            f"{name} is a {protocol}:// URL that holds a password, token or signature; "
            "give credentials through fsspec's configuration or the environment instead"
        )
    if "::" in protocol or re.search(r"::\w+://", rest):
        raise ValueError(f"{name} {url} is a chained URL; name the files in their own store")
    return f"{protocol.lower()}://{rest}"
