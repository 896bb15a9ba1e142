"""What it takes to reach a server over the network, and to be one: a certificate and a token."""

import hashlib
import hmac
import os
from dataclasses import dataclass, field
from pathlib import Path

from feedline_cache.errors import CacheError

TOKEN_VARIABLE = "FEEDLINE_CACHE_TOKEN"
TOKEN_LENGTHS = range(16, 1025)


@dataclass(frozen=True)
class Token:
    """A shared secret that does not show when it, or anything that holds it, is printed."""

    secret: str = field(repr=False)

    @classmethod
    def find(cls, given: str | os.PathLike[str] | None) -> "Token | None":
        """The token itself, the one in a file, or else the environment's."""
        if isinstance(given, os.PathLike):
            try:
                given = Path(given).read_text("utf-8-sig", "replace")
            except OSError as error:  # no path here: it may be the token, given by mistake
                raise CacheError(f"The token file cannot be read: {error.strerror}.") from None
        token = cls((os.environ.get(TOKEN_VARIABLE, "") if given is None else given).strip())
        if not token.secret:
            return None
        plain = token.secret.isascii() and token.secret.isprintable()
        if not plain or len(token.secret) not in TOKEN_LENGTHS:
            raise CacheError(
                f"A token is one line of {TOKEN_LENGTHS[0]} to {TOKEN_LENGTHS[-1]} ASCII "
                "characters. Make one with `openssl rand -hex 32`. In Python, give a file as a "
                "pathlib.Path: a string is the token itself."
            )
        return token

    def header(self) -> tuple[str, str]:
        return "authorization", f"Bearer {self.secret}"

    def is_in(self, headers: dict[str, str]) -> bool:
        name, value = self.header()
        # Digests, so that not even the length shows in the time taken.
        ours, theirs = (hashlib.sha256(each.encode()) for each in (value, headers.get(name, "")))
        return hmac.compare_digest(ours.digest(), theirs.digest())


def read_pem(path: str | os.PathLike[str], kind: str) -> str:
    """The text of a file that must hold a `CERTIFICATE` or a `PRIVATE KEY`."""
    try:
        text = Path(path).read_text("utf-8-sig", "replace")
    except OSError as error:  # no path here: it may be the key, given by mistake
        raise CacheError(f"The {kind.lower()} file cannot be read: {error.strerror}.") from None
    if f"{kind}-----" not in text:
        raise CacheError(f"{path} holds no {kind.lower()} in PEM format.")
    return text


@dataclass(frozen=True)
class Endpoint:
    """A server's TCP address, with its certificate (for a client, one to trust) and its token."""

    host: str
    port: int
    certificate: str = field(repr=False)
    token: Token

    @property
    def grpc_target(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Listener:
    """What a server needs to listen on TCP."""

    endpoint: Endpoint
    key: str = field(repr=False)
