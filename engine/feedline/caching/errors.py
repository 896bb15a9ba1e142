"""The refusal of a pipeline that cannot be cached."""

from feedline_cache import CacheError


class NotCacheableError(CacheError):
    """Caching these rows could give wrong results. The message names the step and the remedy."""
