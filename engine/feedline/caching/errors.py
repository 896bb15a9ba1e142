"""The refusal of a pipeline that cannot be cached, and the errors that mean a cache is lost."""

from feedline_cache import CacheError, CacheGoneError, ServerUnreachableError

LOST = ServerUnreachableError, CacheGoneError


class NotCacheableError(CacheError):
    """Caching these rows could give wrong results. The message names the step and the remedy."""
