"""How every compiled loop is built. Import kernel modules lazily: Numba loads slowly."""

import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock as _compiling

F = TypeVar("F", bound=Callable[..., Any])

# A child forked while a worker compiles or loads a kernel would inherit this lock, held for ever.
os.register_at_fork(
    before=_compiling.acquire, after_in_parent=_compiling.release, after_in_child=_compiling.release
)


def _compiled(function: F, **options: bool) -> F:
    try:
        return cast(F, numba.njit(nogil=True, cache=True, **options)(function))
    except RuntimeError:
        # Numba found no folder that it can write to, so each process compiles for itself.
        return cast(F, numba.njit(nogil=True, **options)(function))


def kernel(function: F) -> F:
    """Compile on first use, release the GIL, and keep the machine code on disk."""
    return _compiled(function)


def moving_kernel(function: F) -> F:
    """A kernel that allocates nothing, and so need not count references to arrays in its loops."""
    return _compiled(function, _nrt=False)


def inlined(function: F) -> F:
    """A piece of a kernel."""
    return cast(F, numba.njit(inline="always")(function))


def subroutine(function: F) -> F:
    """A piece of a kernel that is compiled once, however many places call it."""
    return cast(F, numba.extending.register_jitable(_nrt=False, forceinline=True)(function))
