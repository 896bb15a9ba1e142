"""Bounds checks for what NUMBA_BOUNDSCHECK cannot see. They change the whole process."""

import ctypes
import functools
import os
import traceback

import numpy as np

from feedline.blocks import compiled
from feedline.blocks.strided import Strided
from feedline.blocks.text import Text

KERNEL_MODULES = [
    "feedline.sources.tfrecord.frame_kernels",
    "feedline.sources.tfrecord.example_kernels",
    "feedline.sources.mindrecord.kernels",
    "feedline.blocks.text_kernels",
    "feedline.text.kernels",
]
# The engine would report a failed check as a bad row, so each is also kept here.
faults = []
# The arrays whose addresses the kernels have taken for the present input, by address.
_arrays = {}


def _require(condition, what):
    if not condition:
        faults.append(f"{what}\n{''.join(traceback.format_stack(limit=8))}")
        raise IndexError(what)


def finish_input():
    _arrays.clear()
    assert not faults, faults[0]


def check_windows():
    """Every `Strided` row and every string must lie in its buffer, as their kernels assume."""
    make_strided, make_text = Strided.__init__, Text.__init__

    def strided(self, *arguments, **options):
        make_strided(self, *arguments, **options)
        # Python's integers do not wrap round.
        starts, shapes = self.starts.astype(object), self.shapes.astype(object)
        sizes = shapes.prod(axis=1)
        last = sizes - 1 if self.strides is None else ((shapes - 1) * self.strides).sum(axis=1)
        inside = (sizes == 0) | ((starts >= 0) & (starts + last < self.buffer.size))
        _require((shapes >= 0).all() and inside.all(), "a window leaves its buffer")

    def text(self, *arguments, **options):
        make_text(self, *arguments, **options)
        self.strings()

    Strided.__init__, Text.__init__ = strided, text


class _Unsigned(np.ndarray):
    """An array that refuses the negative indices which NumPy and Numba would wrap round."""

    def _checked(self, key):
        for index, side in zip(key if isinstance(key, tuple) else [key], self.shape, strict=False):
            if isinstance(index, slice):
                stop = side if index.stop is None else index.stop
                _require(0 <= (index.start or 0) <= stop <= side, "a slice leaves its array")
            else:
                _require(0 <= index < side, "an index leaves its array")
        return key

    def __getitem__(self, key):
        item = super().__getitem__(self._checked(key))
        # Numba widens a byte before any arithmetic.
        return np.int64(item) if isinstance(item, np.integer) else item

    def __iter__(self):
        return map(self.__getitem__, range(len(self)))

    def __setitem__(self, key, value):
        super().__setitem__(self._checked(key), value)


def _interpreted(function):
    @functools.wraps(function)
    def call(*arguments):
        views = (a.view(_Unsigned) if type(a) is np.ndarray else a for a in arguments)
        with np.errstate(over="ignore"):
            return function(*views)

    return call


def _address_of(array):
    _arrays[array.ctypes.data] = array
    return array.ctypes.data


def _memory(at, size):
    inside = (start <= at <= start + each.nbytes - size for start, each in list(_arrays.items()))
    _require(any(inside), "an address leaves its array")
    return (ctypes.c_ubyte * size).from_address(int(at))


def _load(size):
    return lambda at: int.from_bytes(_memory(at, size), "little", signed=size == 8)


def _store(size):
    def store(at, value):
        _memory(at, size)[:] = (int(value) % 256**size).to_bytes(size, "little")
        return at + size

    return store


def _signed(word):
    return (word + 2**63) % 2**64 - 2**63


_MACHINE = {
    "address_of": _address_of,
    **{f"load{8 * size}": _load(size) for size in (1, 4, 8)},
    **{f"store{8 * size}": _store(size) for size in (4, 8)},
    "top_bits": lambda at: _signed(sum(b >> 7 << n for n, b in enumerate(_memory(at, 64)))),
    "without_lowest_one": lambda word: _signed(int(word) & int(word) - 1),
    "count_ones": lambda word: (int(word) % 2**64).bit_count(),
    "trailing_zeros": lambda word: (int(word) & -int(word)).bit_length() - 1,
    "crc_word": lambda crc, word: -1,
}


def _pread(descriptor, to, size, offset):
    data = os.pread(descriptor, size, offset)
    ctypes.memmove(to, data, len(data))
    return len(data)


def interpret_kernels():
    """Run the parsers' kernels as Python, with every index and raw address checked.

    NUMBA_DISABLE_JIT cannot, since the kernels use machine instructions. Call this first.
    """

    def unless_a_parser(compile):
        return lambda f: (_interpreted if f.__module__ in KERNEL_MODULES else compile)(f)

    compiled.kernel, compiled.inlined = map(unless_a_parser, (compiled.kernel, compiled.inlined))
    from feedline.sources.mindrecord import kernels as mindrecord
    from feedline.sources.tfrecord import machine
    from feedline.text import kernels as text

    vars(machine).update(_MACHINE)
    mindrecord._pread = _pread
    text.uint64 = lambda value: np.uint64(int(value))
