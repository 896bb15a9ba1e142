"""Looking bytes up in a table of bytes, 64 at a time on a CPU that can."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from feedline.blocks.column import Array
from feedline.blocks.compiled import subroutine
from feedline.blocks.memory_hints import element

_LANES = 64
_VECTOR = ir.VectorType(ir.IntType(8), _LANES)


@intrinsic  # type: ignore[untyped-decorator]
def _look_up_vector(
    typing_context: Any, source: Any, start: Any, table: Any, entries: Any, target: Any, at: Any
) -> Any:
    """Look up 64 bytes, or give a constant False if this CPU or these types do not allow it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        features = context.codegen().magic_tuple()[2].split(",")
        if "+avx512vbmi" not in features or target.dtype.bitwidth != 8:
            return cgutils.false_bit

        def vector(place: int, offset: int = 0) -> Any:
            kind, array, index = signature.args[place], arguments[place], arguments[place + 1]
            for lane in (offset + _LANES - 1, offset):
                found = element(context, builder, kind, array, builder.add(index, index.type(lane)))
            return builder.bitcast(found, _VECTOR.as_pointer())

        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        name = "llvm.x86.avx512.vpermi2var.qi.512"
        permute = cgutils.get_or_insert_function(builder.module, kind, name)
        stored = builder.load(vector(0), align=1)
        parts = [builder.load(vector(2, offset), align=1) for offset in range(0, 256, _LANES)]
        low, high = (builder.call(permute, [parts[n], stored, parts[n + 1]]) for n in (0, 2))
        is_high = builder.icmp_signed("<", stored, _VECTOR(None))
        builder.store(builder.select(is_high, high, low), vector(4), align=1)
        return cgutils.true_bit

    whole = types.int64
    return types.boolean(source, whole, table, whole, target, whole), generate


@subroutine
def look_up_vectors(
    source: Array, start: int, count: int, table: Array, entries: int, target: Array, at: int
) -> int:
    """Look up none or all of a run, and return how many. `target` must not overlap `source`."""
    if count < _LANES:
        return 0
    for step in range(0, count, _LANES):
        place = min(step, count - _LANES)
        if not _look_up_vector(source, start + place, table, entries, target, at + place):
            return 0
    return count
