"""Machine instructions that Numba has no name for, for use inside kernels.

Loads and stores take addresses, which spares kernels the reference counting of array arguments.
They are little-endian, need no alignment and check no bounds.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from feedline.blocks.column import Array
from feedline.blocks.compiled import inlined

_WORD, _HALF = ir.IntType(64), ir.IntType(32)
_Emit = Callable[..., Any]


@inlined
def address_of(array: Array) -> Any:
    return np.int64(array.ctypes.data)


def _unary(emit: _Emit) -> Callable[[int], int]:
    def typed(typing: Any, value: Any) -> Any:
        return types.int64(types.int64), lambda _, builder, __, args: emit(builder, *args)

    instruction: Callable[[int], int] = intrinsic(typed)
    return instruction


def _binary(emit: _Emit) -> Callable[[int, int], int]:
    def typed(typing: Any, first: Any, second: Any) -> Any:
        signature = types.int64(types.int64, types.int64)
        return signature, lambda context, builder, _, args: emit(context, builder, *args)

    instruction: Callable[[int, int], int] = intrinsic(typed)
    return instruction


def _loader(bits: int) -> Callable[[int], int]:
    def emit(builder: Any, address: Any) -> Any:
        pointer = builder.inttoptr(address, ir.IntType(bits).as_pointer())
        return builder.zext(builder.load(pointer, align=1), _WORD)

    return _unary(emit)


def _storer(bits: int) -> Callable[[int, int], int]:
    def emit(context: Any, builder: Any, address: Any, value: Any) -> Any:
        pointer = builder.inttoptr(address, ir.IntType(bits).as_pointer())
        builder.store(builder.trunc(value, ir.IntType(bits)), pointer, align=1)
        return builder.add(address, _WORD(bits // 8))

    return _binary(emit)


def _emit_top_bits(builder: Any, address: Any) -> Any:
    vector = ir.VectorType(ir.IntType(8), 64)
    loaded = builder.load(builder.inttoptr(address, vector.as_pointer()), align=1)
    return builder.bitcast(builder.icmp_signed("<", loaded, vector(None)), _WORD)


def _crc_instruction(context: Any) -> tuple[str, Any] | None:
    triple, _, features = context.codegen().magic_tuple()
    if triple.startswith("x86_64") and "+crc32" in features.split(","):
        return "llvm.x86.sse42.crc32.64.64", _WORD
    if triple.startswith(("aarch64", "arm64")) and "+crc" in features.split(","):
        return "llvm.aarch64.crc32cx", _HALF
    return None


def _emit_crc_word(context: Any, builder: Any, crc: Any, word: Any) -> Any:
    if not (instruction := _crc_instruction(context)):
        return _WORD(-1)
    name, kind = instruction
    signature = ir.FunctionType(kind, [kind, _WORD])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    result = builder.call(function, [builder.trunc(crc, kind), word])
    return builder.zext(builder.trunc(result, _HALF), _WORD)


load8, load32, load64 = map(_loader, (8, 32, 64))
# A store returns the address that follows what it wrote.
store32, store64 = map(_storer, (32, 64))
# Bit i is the top bit of byte i of the 64 at an address.
top_bits = _unary(_emit_top_bits)
# Numba takes signed arithmetic never to overflow, so `word & word - 1` is wrong for the top bit.
without_lowest_one = _unary(lambda builder, word: builder.and_(word, builder.sub(word, _WORD(1))))
count_ones = _unary(lambda builder, word: builder.ctpop(word))
trailing_zeros = _unary(lambda builder, word: builder.cttz(word, cgutils.false_bit))
# The CRC-32C state after eight more bytes, or a constant -1 on a CPU that has no such instruction.
crc_word = _binary(_emit_crc_word)
