"""The machine operations that kernels need and numba does not offer, written in LLVM's portable vectors.

Those that read text look at a whole window of bytes at once, since a loop over a field would be mispredicted at its
end, line after line. They check their bounds when kernels do.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from streamgen.arrays import Array

NARROW, WIDE = 32, 128  # bytes in a window. Most fields fit the first, and most URLs and agents the second.
SLACK = 2 * WIDE  # bytes that a text buffer must have past its last line

_BIT, _BYTE, _HALF, _WORD, _DOUBLE = map(ir.IntType, (1, 8, 32, 64, 128))
_TO_READ_SOON = 0, 3, 1  # as `llvm.prefetch` takes it: a read, into the nearest cache, of data
_CACHE_LINE = 64  # bytes
_LANES = WIDE // 8
_LANE_KEYS = [pow(0x9E3779B97F4A7C15, lane + 1, 2**64) for lane in range(_LANES)]
# For each lane another order of its eight bytes: an odd stride, and a place to start from.
_SHUFFLE = [8 * lane + ((2 * lane + 1) * byte + lane // 2) % 8 for lane in range(_LANES) for byte in range(8)]


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _load(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any, size: int) -> Any:
    """From the first argument, an array of bytes, at the position that the second gives."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    if context.enable_boundscheck:
        for position in (arguments[1], builder.add(arguments[1], _WORD(size - 1))):
            cgutils.do_boundscheck(context, builder, position, array.nitems)
    address = builder.gep(array.data, [arguments[1]])
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=1)


def _in_every_lane(builder: Any, value: Any, kind: Any) -> Any:
    first = builder.insert_element(kind(None), builder.trunc(value, kind.element), _HALF(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_HALF, kind.count)(None))


def _word_at(_typing: Any, text: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load(context, builder, signature, arguments, _WORD, 8)

    return types.int64(text, types.int64), generate


def _matching(context: Any, builder: Any, signature: Any, arguments: Any, size: int) -> Any:
    """A bit for each byte of a window that is among the arguments after the first two."""
    window = _load(context, builder, signature, arguments, ir.VectorType(_BYTE, size), size)
    matches = (builder.icmp_unsigned("==", window, _in_every_lane(builder, one, window.type)) for one in arguments[2:])
    return builder.bitcast(reduce(builder.or_, matches), ir.IntType(size))


def _lowest_bit(builder: Any, bits: Any) -> Any:
    offset = _call(builder, f"llvm.cttz.i{bits.type.width}", bits.type, bits, _BIT(0))
    return builder.zext(offset, _WORD) if bits.type.width < _WORD.width else builder.trunc(offset, _WORD)


def _searcher(size: int) -> Callable[[Array, int, int, int], int]:
    def search(_typing: Any, text: Any, position: Any, one: Any, other: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _lowest_bit(builder, _matching(context, builder, signature, arguments, size))

        return types.int64(text, types.int64, types.int64, types.int64), generate

    return cast(Callable[[Array, int, int, int], int], intrinsic(search))


def _matches_at(_typing: Any, text: Any, position: Any, byte: Any) -> Any:
    return types.int64(text, types.int64, types.int64), partial(_matching, size=_WORD.width)


def _agreement(_typing: Any, text: Any, position: Any, other: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(_BYTE, NARROW)
        windows = (_load(context, builder, signature, (arguments[0], at), kind, NARROW) for at in arguments[1:])
        return _lowest_bit(builder, builder.bitcast(builder.icmp_unsigned("!=", *windows), ir.IntType(NARROW)))

    return types.int64(text, types.int64, types.int64), generate


def _window_sum(_typing: Any, text: Any, position: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        in_bytes, in_words = ir.VectorType(_BYTE, WIDE), ir.VectorType(_WORD, _LANES)
        window = _load(context, builder, signature, arguments, in_bytes, WIDE)
        last = _in_every_lane(builder, builder.sub(arguments[2], _WORD(1)), in_bytes)
        is_inside = builder.icmp_signed("<=", in_bytes(list(range(WIDE))), last)  # unsigned takes two instructions
        words = builder.bitcast(builder.select(is_inside, window, in_bytes(None)), in_words)
        keyed = builder.xor(words, in_words(_LANE_KEYS))
        low, high = builder.and_(keyed, in_words([2**32 - 1] * _LANES)), builder.lshr(keyed, in_words([32] * _LANES))
        products = builder.bitcast(builder.mul(low, high), in_bytes)
        # Each lane's bytes are shuffled differently, or small changes in several lanes would too often cancel out.
        shuffled = builder.shuffle_vector(products, products, ir.VectorType(_HALF, WIDE)(_SHUFFLE))
        return _call(builder, f"llvm.vector.reduce.add.v{_LANES}i64", _WORD, builder.bitcast(shuffled, in_words))

    return types.int64(text, types.int64, types.int64), generate


def _fold(_typing: Any, one: Any, other: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        product = builder.mul(*(builder.zext(argument, _DOUBLE) for argument in arguments))
        high = builder.trunc(builder.lshr(product, _DOUBLE(64)), _WORD)
        return builder.xor(high, builder.trunc(product, _WORD))

    return types.int64(types.int64, types.int64), generate


def _prefetch(_typing: Any, array: Any, row: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        parts = context.make_array(signature.args[0])(context, builder, arguments[0])
        is_flat = array.ndim == 1 and array.layout == "C"
        stride = _WORD(array.dtype.bitwidth // 8) if is_flat else builder.extract_value(parts.strides, 0)
        start = builder.gep(builder.bitcast(parts.data, _BYTE.as_pointer()), [builder.mul(arguments[1], stride)])
        for offset in sorted({*range(0, size.literal_value, _CACHE_LINE), size.literal_value - 1}):
            address = builder.gep(start, [_WORD(offset)])
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *map(_HALF, _TO_READ_SOON))
        return context.get_dummy_value()

    return (types.none(array, types.int64, size), generate) if isinstance(size, types.IntegerLiteral) else None


def _count_bits(_typing: Any, counts: Any, bits: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = size.literal_value
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, _WORD(lanes - 1), array.nitems)
        floats, numbers = ir.VectorType(ir.FloatType(), lanes), ir.VectorType(_HALF, lanes)
        shifted = builder.lshr(_in_every_lane(builder, arguments[1], numbers), numbers(list(range(lanes))))
        ones = builder.sitofp(builder.and_(shifted, numbers([1] * lanes)), floats)
        address = builder.bitcast(array.data, floats.as_pointer())
        builder.store(builder.fadd(builder.load(address, align=4), ones), address, align=4)
        return context.get_dummy_value()

    is_fit = counts == types.float32[::1] and isinstance(size, types.IntegerLiteral)
    return (types.none(counts, types.int64, size), generate) if is_fit else None


def _assume(_typing: Any, condition: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        if context.enable_boundscheck:
            with builder.if_then(builder.not_(arguments[0])):
                context.call_conv.return_user_exc(builder, AssertionError, ("A kernel's assumption is false.",))
        else:
            _call(builder, "llvm.assume", ir.VoidType(), arguments[0])
        return context.get_dummy_value()

    return types.none(types.boolean), generate


# Eight bytes as one little-endian number.
word_at: Callable[[Array, int], int] = intrinsic(_word_at)
# How far into a window the first of two bytes is. Without either, the window's size.
narrow_search, wide_search = _searcher(NARROW), _searcher(WIDE)
# A bit for each of the next 64 bytes that is this one.
matches_at: Callable[[Array, int, int], int] = intrinsic(_matches_at)
# For how many bytes the narrow windows at two positions are the same.
agreement: Callable[[Array, int, int], int] = intrinsic(_agreement)
# The number of zeros below the lowest bit that is set.
lowest_bit: Callable[[int], int] = trailing_zeros
# A sum of products over the first bytes of a wide window, as in UMAC's NH hash.
window_sum: Callable[[Array, int, int], int] = intrinsic(_window_sum)
# The halves of a 128-bit product, xored: the mixing step of every hash here.
fold: Callable[[int, int], int] = intrinsic(_fold)
# Has the processor fetch so many bytes from a row on into its cache, without waiting. The row need not exist.
# How many bytes must be a constant.
prefetch: Callable[[Array, int, int], None] = intrinsic(_prefetch)
# Adds each of a number's lowest bits to a count of its own, all at once. How many bits must be a constant.
count_bits: Callable[[Array, int, int], None] = intrinsic(_count_bits)
# Tells the compiler a fact, such as an array's width, which turns a column's place into a constant.
# Where bounds are checked, the fact is checked too.
assume: Callable[[bool], None] = intrinsic(_assume)
# For an index in a hot loop. A signed one is checked each time for counting from the end.
unsigned = cast(Callable[[int], int], np.uint64)
