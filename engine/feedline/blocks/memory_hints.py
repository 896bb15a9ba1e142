"""What kernels tell the CPU about memory, in LLVM's portable terms."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

CACHE_LINE = 64
_WORD = ir.IntType(32)


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing_context: Any, address: Any) -> Any:
    """Hint that an address will be read. Any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, _WORD, _WORD, _WORD])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        for_reading, keep_close, as_data = _WORD(0), _WORD(2), _WORD(1)
        builder.call(
            function, [builder.inttoptr(arguments[0], pointer), for_reading, keep_close, as_data]
        )

    return types.void(types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def item_bytes(typing_context: Any, array: Any) -> Any:
    """`array.itemsize` as a constant, which makes dividing by it a shift."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_constant(types.int64, array.dtype.bitwidth // 8)

    return types.int64(array), generate


def element(context: Any, builder: Any, kind: Any, value: Any, index: Any) -> Any:
    """The address of an element of a flat array, checked if Numba is told to check bounds."""
    array = context.make_array(kind)(context, builder, value)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.gep(array.data, [index])


def _store_past_caches(builder: Any, line: Any, address: Any) -> None:
    store = builder.store(line, builder.bitcast(address, line.type.as_pointer()), CACHE_LINE)
    store.set_metadata("nontemporal", builder.module.add_metadata([_WORD(1)]))


@intrinsic  # type: ignore[untyped-decorator]
def stream_copy(typing_context: Any, source: Any, start: Any, target: Any, at: Any) -> Any:
    """Fill the cache line that begins at `target[at]`, without reading it or caching it."""
    lanes = CACHE_LINE * 8 // target.dtype.bitwidth

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        values, first, out, place = arguments
        for offset in (first.type(lanes - 1), first.type(0)):
            read = element(context, builder, source, values, builder.add(first, offset))
            write = element(context, builder, target, out, builder.add(place, offset))
        whole = ir.VectorType(_WORD, CACHE_LINE // 4).as_pointer()
        _store_past_caches(builder, builder.load(builder.bitcast(read, whole), align=1), write)

    return types.void(source, types.int64, target, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def stream_lookup(
    typing_context: Any,
    source: Any,
    start: Any,
    stride: Any,
    table: Any,
    entries: Any,
    target: Any,
    at: Any,
) -> Any:
    """As `stream_copy`, with `table[entries + source[start + i * stride]]` as element i."""
    bits = target.dtype.bitwidth
    lanes = CACHE_LINE * 8 // bits

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        stored, first, step, values, origin, out, place = arguments
        index, kind = first.type, ir.IntType(bits)
        line = ir.Constant(ir.VectorType(kind, lanes), None)
        for lane in range(lanes):
            offset = builder.add(first, builder.mul(step, index(lane)))
            byte = builder.load(element(context, builder, source, stored, offset))
            entry = builder.add(origin, builder.zext(byte, index))
            address = element(context, builder, table, values, entry)
            value = builder.load(builder.bitcast(address, kind.as_pointer()), align=1)
            line = builder.insert_element(line, value, _WORD(lane))
        element(context, builder, target, out, builder.add(place, index(lanes - 1)))
        _store_past_caches(builder, line, element(context, builder, target, out, place))

    whole = types.int64
    return types.void(source, whole, whole, table, whole, target, whole), generate


@intrinsic  # type: ignore[untyped-decorator]
def end_streaming(typing_context: Any) -> Any:
    """Streamed lines reach other threads and devices in no order until this."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.fence("seq_cst")

    return types.void(), generate
