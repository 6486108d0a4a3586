"""Machine operations that numba has no word for, in portable LLVM. Callers answer for the bounds."""

from collections.abc import Callable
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
def nonzero_bitmap(_: Any, array: Any, index: Any) -> Any:
    """A bit for each of the 64 bytes from `array[index]` on, set where the byte is not zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(BYTE, 64)
        block = builder.load(_pointer(context, builder, signature.args, arguments, vector), align=1)
        return builder.bitcast(builder.icmp_unsigned("!=", block, vector(None)), LONG)

    return types.uint64(array, types.int64), generate


@intrinsic
def match_four(_: Any, array: Any, index: Any, value: Any, shift: Any) -> Any:
    """Of four integers from `array[index]` on: bit i if `item >> shift == value`, bit 4 + i if it is zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(LONG, 4)
        items = builder.load(_pointer(context, builder, signature.args, arguments, vector), align=8)
        value, shift = (_spread(builder, argument, vector) for argument in arguments[2:])
        same = builder.icmp_unsigned("==", builder.lshr(items, shift), value)
        zero = builder.icmp_unsigned("==", items, vector(None))
        both = builder.shuffle_vector(same, zero, ir.VectorType(INT, 8)(list(range(8))))
        return builder.zext(builder.bitcast(both, BYTE), LONG)

    return types.uint64(array, types.uint64, types.uint64, types.uint64), generate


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
            total = cgutils.alloca_once_value(builder, builder.load(target, align=4))
            with cgutils.for_range(builder, arguments[5]) as loop:
                start = builder.add(builder.load(pointer(3, loop.index, LONG)), arguments[1])
                kind = ir.VectorType(context.get_value_type(values.dtype), lanes)
                vector = builder.load(pointer(2, start, kind), align=1)
                vector = vector if kind == floats else builder.sitofp(vector, floats)
                amount = _spread(builder, builder.load(pointer(4, loop.index, ir.FloatType())), floats)
                scaled = builder.fmul(vector, amount, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), scaled, flags=["contract"]), total)
            builder.store(builder.load(total), target, align=4)

        return types.void(sums, types.int64, values, starts, amounts, types.int64), generate

    return add_vectors


add_narrow, add_wide = _vector_adder(LANES), _vector_adder(WIDE_LANES)


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching `array[index]` into the cache. Harmless out of bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _pointer(context, builder, signature.args, arguments, BYTE)
        kind = ir.FunctionType(ir.VoidType(), [address.type, INT, INT, INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, INT(0), INT(3), INT(1)])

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


@intrinsic
def text_at(_: Any, batch: Any, index: Any) -> Any:
    """(address, length, bytes a character or 0 for ASCII) of a str in the tuple whose `id` is `batch`.

    Anything but a str has length 0. Tuples and strings never change, so this needs no copy and no GIL,
    as long as the caller keeps the tuple alive.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        python = context.get_python_api(builder)

        def call(name: str, returns: Any, *values: Any) -> Any:
            kind = ir.FunctionType(returns, [value.type for value in values])
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

        item = call(
            "PyTuple_GetItem", python.pyobj, builder.inttoptr(arguments[0], python.pyobj), arguments[1]
        )
        flags = call("PyType_GetFlags", python.long, python.get_type(item))
        text = [cgutils.alloca_once_value(builder, LONG(0)) for _ in range(3)]
        with builder.if_then(cgutils.is_true(builder, builder.and_(flags, flags.type(_STR_SUBCLASS_FLAG)))):
            _, data, length, width, is_ascii, _ = python.string_as_string_size_and_kind(item)
            width = builder.select(cgutils.is_true(builder, is_ascii), LONG(0), builder.zext(width, LONG))
            for slot, value in zip(text, (builder.ptrtoint(data, LONG), length, width), strict=True):
                builder.store(value, slot)
        return context.make_tuple(builder, signature.return_type, [builder.load(slot) for slot in text])

    return types.UniTuple(types.int64, 3)(types.int64, types.int64), generate
