"""Machine operations that numba has no word for, in portable LLVM. Callers answer for the bounds."""

from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from classmark.engine.compiled import intrinsic

BYTE, INT, LONG = ir.IntType(8), ir.IntType(32), ir.IntType(64)
LANES, WIDE_LANES = 16, 64
_STR_SUBCLASS_FLAG = 1 << 28


def _pointer(context: Any, builder: Any, kinds: Any, arguments: Any, to: Any) -> Any:
    """The address of `array[index]`, from the first two arguments."""
    data = context.make_array(kinds[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), to.as_pointer())


def _spread(builder: Any, value: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(None), value, INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT, vector.count)(None))


@intrinsic
def load_eight(_: Any, array: Any, index: Any) -> Any:
    """Eight bytes from `array[index]` on, as one little-endian integer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature.args, arguments, LONG), align=1)

    return types.uint64(array, types.int64), generate


@intrinsic
def store_eight(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature.args, arguments, LONG), align=1)

    return types.void(array, types.int64, types.uint64), generate


@intrinsic
def bitmap_unlike(_: Any, array: Any, index: Any, mask: Any, value: Any) -> Any:
    """A bit for each of the 64 bytes from `array[index]` on, set where `byte & mask != value`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(BYTE, 64)
        block = builder.load(_pointer(context, builder, signature.args, arguments, vector), align=1)
        mask, value = (_spread(builder, argument, vector) for argument in arguments[2:])
        return builder.bitcast(builder.icmp_unsigned("!=", builder.and_(block, mask), value), LONG)

    return types.uint64(array, types.int64, types.uint8, types.uint8), generate


@intrinsic
def bitmap_between(_: Any, address: Any, item: Any, low: Any, high: Any) -> Any:
    """A bit for each `item` in the 64 aligned bytes at `address`, set where it is from `low` to `high`."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        lane = context.get_value_type(item.instance_type)
        vector = ir.VectorType(lane, 512 // lane.width)
        block = builder.load(builder.inttoptr(arguments[0], vector.as_pointer()), align=64)
        low, high = (_spread(builder, builder.trunc(argument, lane), vector) for argument in arguments[2:])
        within = builder.icmp_unsigned("<=", builder.sub(block, low), builder.sub(high, low))
        return builder.zext(builder.bitcast(within, ir.IntType(vector.count)), LONG)

    return types.uint64(types.int64, item, types.int64, types.int64), generate


@intrinsic
def store_offsets(_: Any, array: Any, index: Any, base: Any, offsets: Any) -> Any:
    """Write `base` plus each of the eight bytes of `offsets` to 32-bit items, from `array[index]` on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(INT, 8)
        widened = builder.zext(builder.bitcast(arguments[3], ir.VectorType(BYTE, 8)), vector)
        places = builder.add(widened, _spread(builder, arguments[2], vector))
        builder.store(places, _pointer(context, builder, signature.args, arguments, vector), align=4)

    return types.void(array, types.int64, types.uint32, types.uint64), generate


@intrinsic
def match_four(_: Any, array: Any, index: Any, value: Any, bits: Any) -> Any:
    """Of four integers from `array[index]` on, the low `bits` of one that has `value` above them, or else 0.

    There may be up to 32 such bits.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, halves = ir.VectorType(LONG, 4), ir.VectorType(INT, 8)
        items = builder.load(_pointer(context, builder, signature.args, arguments, vector), align=8)
        value, bits = (_spread(builder, argument, vector) for argument in arguments[2:])
        apart = builder.xor(items, builder.shl(value, bits))
        same = builder.icmp_unsigned("==", builder.lshr(apart, bits), vector(None))
        kept = builder.bitcast(builder.select(same, apart, vector(None)), halves)
        for step in (4, 2):  # the greatest, and so one that was stored, even if two should match
            other = builder.shuffle_vector(kept, kept, halves([lane ^ step for lane in range(8)]))
            kept = builder.select(builder.icmp_unsigned(">", kept, other), kept, other)
        return builder.zext(builder.extract_element(kept, INT(0)), LONG)

    return types.int64(array, types.uint64, types.uint64, types.uint64), generate


def _vector_adder(lanes: int) -> Callable[..., None]:
    @intrinsic
    def add_vectors(_: Any, sums: Any, lane: Any, values: Any, starts: Any, amounts: Any, count: Any) -> Any:
        """For each i under `count`, add `amounts[i] * values[starts[i] + lane:]` to `sums[lane:]`.

        It covers `lanes` items, of int8 or float32, and keeps their sums in registers until the end.
        """

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            def pointer(array: int, index: Any, to: Any) -> Any:
                return _pointer(context, builder, signature.args[array:], (arguments[array], index), to)

            floats = ir.VectorType(ir.FloatType(), lanes)
            target = pointer(0, arguments[1], floats)
            # A sum must wait for the one before it, so short vectors take turns at several.
            starting = [builder.load(target, align=4), *[floats(None)] * (WIDE_LANES // lanes - 1)]
            totals = [cgutils.alloca_once_value(builder, it) for it in starting]
            with cgutils.for_range(builder, arguments[5]) as loop:
                start = builder.add(builder.load(pointer(3, loop.index, LONG)), arguments[1])
                kind = ir.VectorType(context.get_value_type(values.dtype), lanes)
                vector = builder.load(pointer(2, start, kind), align=1)
                vector = vector if kind == floats else builder.sitofp(vector, floats)
                amount = _spread(builder, builder.load(pointer(4, loop.index, ir.FloatType())), floats)
                scaled = builder.fmul(vector, amount, flags=["contract"])
                first, *others = map(builder.load, totals)
                turned = [*others, builder.fadd(first, scaled, flags=["contract"])]
                for value, total in zip(turned, totals, strict=True):
                    builder.store(value, total)
            builder.store(reduce(builder.fadd, map(builder.load, totals)), target, align=4)

        return types.void(sums, types.int64, values, starts, amounts, types.int64), generate

    return add_vectors


add_narrow, add_double, add_wide = map(_vector_adder, (LANES, 2 * LANES, WIDE_LANES))


def _call(builder: Any, name: str, returns: Any, *values: Any) -> Any:
    kind = ir.FunctionType(returns, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _prefetch(builder: Any, address: Any) -> None:
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, INT(0), INT(3), INT(1))


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching `array[index]` into the cache. Harmless out of bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _prefetch(builder, _pointer(context, builder, signature.args, arguments, BYTE))

    return types.void(array, types.int64), generate


@intrinsic
def trailing_zeros(_: Any, bits: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.uint64), generate


@intrinsic
def count_ones(_: Any, bits: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


@intrinsic
def float_from_bits(_: Any, bits: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], ir.FloatType())

    return types.float32(types.int32), generate


@intrinsic
def bits_of_float(_: Any, value: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], INT)

    return types.int32(types.float32), generate


@intrinsic
def peek(_: Any, address: Any, index: Any, item: Any) -> Any:
    """Element `index` of the `item`s that lie at `address`."""
    item_type = item.instance_type

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        items = builder.inttoptr(arguments[0], context.get_value_type(item_type).as_pointer())
        return builder.load(builder.gep(items, [arguments[1]]))

    return item_type(types.int64, types.int64, item), generate


def _item(builder: Any, batch: Any, index: Any) -> Any:
    return _call(
        builder, "PyTuple_GetItem", BYTE.as_pointer(), builder.inttoptr(batch, BYTE.as_pointer()), index
    )


@intrinsic
def prefetch_text(_: Any, batch: Any, index: Any) -> Any:
    """Start fetching what `text_at` will give. A str's characters follow its header."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        item = _item(builder, *arguments)
        for line in range(0, 512, 64):
            _prefetch(builder, builder.gep(item, [LONG(line)]))

    return types.void(types.int64, types.int64), generate


@intrinsic
def text_at(_: Any, batch: Any, index: Any) -> Any:
    """(address, length, bytes a character or 0 for ASCII) of a str in the tuple whose `id` is `batch`.

    Anything but a str has length 0. Tuples and strings never change, so this needs no copy and no GIL,
    as long as the caller keeps the tuple alive.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        python = context.get_python_api(builder)
        item = _item(builder, *arguments)
        flags = _call(builder, "PyType_GetFlags", python.long, python.get_type(item))
        text = [cgutils.alloca_once_value(builder, LONG(0)) for _ in range(3)]
        with builder.if_then(cgutils.is_true(builder, builder.and_(flags, flags.type(_STR_SUBCLASS_FLAG)))):
            _, data, length, width, is_ascii, _ = python.string_as_string_size_and_kind(item)
            width = builder.select(cgutils.is_true(builder, is_ascii), LONG(0), builder.zext(width, LONG))
            for slot, value in zip(text, (builder.ptrtoint(data, LONG), length, width), strict=True):
                builder.store(value, slot)
        return context.make_tuple(builder, signature.return_type, [builder.load(slot) for slot in text])

    return types.UniTuple(types.int64, 3)(types.int64, types.int64), generate
