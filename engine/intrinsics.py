"""Machine operations that numba has no word for, in portable LLVM. Callers answer for the bounds."""

import zlib
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)
from numba.np.numpy_support import as_dtype
from numpy.typing import NDArray

from classmark.engine.compiled import intrinsic

Held = TypeVar("Held", bound=tuple[Any, ...])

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


def _array_at(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any], **owner: Any) -> Any:
    """A contiguous array. Unless it is given a `meminfo` to own it, no references to it are counted."""
    item_size = LONG(as_dtype(kind.dtype).itemsize)
    size, *strides = list(accumulate(reversed(shape), builder.mul, initial=item_size))[::-1]
    parts = {"data": data, "nitems": builder.udiv(size, item_size), "itemsize": item_size, **owner}
    parts |= {"shape": cgutils.pack_array(builder, shape), "strides": cgutils.pack_array(builder, strides)}
    model = context.data_model_manager[kind]
    array = model.get_value_type()(None)
    for name, part in parts.items():
        array = model.set(builder, array, part, name)
    return array


def _allocator(zeroed: bool) -> Callable[[Any, Any], NDArray[Any]]:
    @intrinsic
    def allocate(_: Any, length: Any, item: Any) -> Any:
        """As numpy's function, for one dimension. numba's takes it a twentieth of a second for each type."""
        kind = types.Array(item.dtype, 1, "C")

        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            with builder.if_then(builder.icmp_unsigned(">", arguments[0], LONG(2**48)), likely=False):
                context.call_conv.return_user_exc(builder, ValueError, ("no array can have this length",))
            size = builder.mul(arguments[0], LONG(as_dtype(kind.dtype).itemsize))
            memory = context.nrt.meminfo_alloc_aligned(builder, size, 32)
            data = context.nrt.meminfo_data(builder, memory)
            if zeroed:
                cgutils.memset(builder, data, size, 0)
            data = builder.bitcast(data, context.get_data_type(kind.dtype).as_pointer())
            return _array_at(context, builder, kind, data, [arguments[0]], meminfo=memory)

        return kind(types.int64, item), generate

    return allocate


empty, zeros = _allocator(zeroed=False), _allocator(zeroed=True)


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


class _HandleType(types.Type):  # type: ignore[misc]
    def __init__(self, held: Any) -> None:
        self.held = held
        super().__init__(f"{held.instance_class.__name__}_{zlib.crc32(held.name.encode()):08x}")

    @property
    def key(self) -> Any:
        return self.held


class _Handle(int):
    """The address of the tuple's `_words`."""

    _numba_type_: _HandleType  # by this name, a call finds it without running any Python
    kept: object  # all that the words point to


def handle_on(held: Held) -> Held:
    """A named tuple of arrays and numbers as one address, through which a kernel finds the same fields.

    Given the tuple itself, numba would take each array apart at every call, and in every stage's code.
    A field may be a handle too. A kernel must not return these arrays, since they have no owner there.
    """
    words = np.frombuffer(b"".join(_words(held)), np.int64)
    handle = _Handle(words.ctypes.data)
    handle._numba_type_, handle.kept = _HandleType(numba.typeof(held)), (words, held)
    return cast(Held, handle)


def _words(value: Any) -> Iterator[bytes]:
    """Eight bytes for each number. An array is its address and its shape."""
    if isinstance(value, tuple):
        for item in value:
            yield from _words(item)
    elif isinstance(value, np.ndarray):
        assert value.flags.c_contiguous
        yield np.array([value.ctypes.data, *value.shape], np.int64).tobytes()
    else:
        yield np.array(value).tobytes().ljust(8, b"\0")


def _size(kind: Any) -> int:
    """In words."""
    if isinstance(kind, types.BaseTuple):
        return sum(map(_size, kind))
    return int(1 + kind.ndim) if isinstance(kind, types.Array) else 1


def _load(context: Any, builder: Any, kind: Any, words: Any, place: int) -> Any:
    """Undo `_words`, for the value that begins at `place`."""

    def word(offset: int, to: Any) -> Any:
        loaded = builder.load(builder.bitcast(builder.gep(words, [LONG(place + offset)]), to.as_pointer()))
        loaded.set_metadata("invariant.load", builder.module.add_metadata([]))  # so it is moved out of loops
        return loaded

    if isinstance(kind, types.BaseTuple):
        places = accumulate(map(_size, kind), initial=place)
        items = [_load(context, builder, item, words, at) for item, at in zip(kind, places, strict=False)]
        return context.make_tuple(builder, kind, items)
    if not isinstance(kind, types.Array):
        return context.data_model_manager[kind].from_data(builder, word(0, context.get_data_type(kind)))
    data = word(0, context.get_data_type(kind.dtype).as_pointer())
    return _array_at(context, builder, kind, data, [word(1 + axis, LONG) for axis in range(kind.ndim)])


@typeof_impl.register(_Handle)  # type: ignore[untyped-decorator]
def _type_of(handle: _Handle, _: Any) -> _HandleType:
    return handle._numba_type_


@register_model(_HandleType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _HandleType) -> None:
        super().__init__(manager, kind, LONG.as_pointer())


@unbox(_HandleType)  # type: ignore[untyped-decorator]
def _unbox(_: _HandleType, handle: Any, call: Any) -> Any:
    return NativeValue(call.builder.bitcast(call.pyapi.long_as_voidptr(handle), LONG.as_pointer()))


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _HandleType

    def generic_resolve(self, kind: _HandleType, name: str) -> Any:
        return dict(zip(kind.held.fields, kind.held, strict=True)).get(name)


@lower_getattr_generic(_HandleType)  # type: ignore[untyped-decorator]
def _field(context: Any, builder: Any, kind: _HandleType, words: Any, name: str) -> Any:
    *before, field = kind.held.types[: kind.held.fields.index(name) + 1]
    return _load(context, builder, field, words, sum(map(_size, before)))
