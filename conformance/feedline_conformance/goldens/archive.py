"""Reads an `.npz` file whose sizes cannot be trusted."""

import math
import tokenize
import zipfile
import zlib
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

MOST_BYTES = 2 << 30
# zipfile inflates the other methods without a bound.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
#: What `zipfile` and NumPy raise for a damaged file, beside `ValueError`.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError, RuntimeError),
    *(SyntaxError, TypeError, IndexError, MemoryError, tokenize.TokenError),
)


def require_size(size: int) -> None:
    if size > MOST_BYTES:
        raise ValueError(
            f"a golden may have at most {MOST_BYTES >> 30} GiB before compression; set a limit="
        )


def read_arrays(file: IO[bytes]) -> dict[str, NDArray[Any]]:
    """Every array, by name. Any damage is a `ValueError`."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            require_size(sum(member.file_size for member in members))
            return {one.filename.removesuffix(".npy"): _read(archive, one) for one in members}
    except _DAMAGE as error:
        raise ValueError(str(error) or "it is cut short") from error


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    if member.compress_type not in _METHODS:
        raise ValueError(f"{member.filename!r} is not compressed as NumPy does it")
    with archive.open(member) as stream:
        if npy.read_magic(stream) != (1, 0):
            raise ValueError(f"{member.filename!r} is no plain array")
        shape, _, dtype = npy.read_array_header_1_0(stream)
        if dtype.hasobject:
            raise ValueError(f"{member.filename!r} is a pickle, which is never loaded")
        # NumPy allocates what the header asks for, before it reads.
        if math.prod(shape) * dtype.itemsize != member.file_size - stream.tell():
            raise ValueError(f"{member.filename!r} does not hold an array of shape {shape}")
        stream.seek(0)
        return np.asarray(npy.read_array(stream, allow_pickle=False))
