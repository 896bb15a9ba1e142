"""How every compiled loop is built. Import kernel modules lazily: Numba loads slowly."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use, release the GIL, and keep the machine code on disk."""
    return cast(F, numba.njit(nogil=True, cache=True)(function))


def inlined(function: F) -> F:
    """A piece of a kernel."""
    return cast(F, numba.njit(inline="always")(function))
