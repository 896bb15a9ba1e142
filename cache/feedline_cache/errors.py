"""Cache errors, one type for each way that a caller can react."""


class CacheError(RuntimeError):
    """Something about the cache went wrong."""


class ServerUnreachableError(CacheError):
    """No server answers: it was never started, or it stopped."""

    @classmethod
    def on_port(cls, port: int) -> "ServerUnreachableError":
        return cls(
            f"The cache server on port {port} is unreachable. "
            f"Start it with `feedline-cache --start -p {port}`."
        )


class AccessDeniedError(CacheError):
    """The server refused the token, or its certificate is not trusted."""


class ServerRunningError(CacheError):
    """A server was to be started on a port that already has one."""


class CacheGoneError(CacheError):
    """The session does not exist, or no longer does."""

    @classmethod
    def destroyed(cls, session: int | str) -> "CacheGoneError":
        return cls(f"Cache session {session!r} is gone: it was destroyed.")


class CacheFullError(CacheError):
    """Rows that must be stored fit neither in memory nor on disk."""


class RequestError(CacheError):
    """The server refused a malformed or oversized request."""
