"""How kernels make arrays, and how they are handed many at once. numba's own ways are slow to compile."""

import zlib
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any, TypeVar, cast

import numba
import numpy as np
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
from classmark.engine.intrinsics import LONG

Held = TypeVar("Held", bound=tuple[Any, ...])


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
    words: NDArray[np.int64]
    held: tuple[Any, ...]  # keeps alive all that the words point to

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy's arrays lie elsewhere."""
        return handle_on, (self.held,)


def handle_on(held: Held) -> Held:
    """A named tuple of arrays and numbers as one address, through which a kernel finds the same fields.

    Given the tuple itself, numba would take each array apart at every call, and in every stage's code.
    A field may be a handle too. A kernel must not return these arrays, since they have no owner there.
    Only kernels can read the fields, whatever the type says.
    """
    words = np.frombuffer(b"".join(_words(held)), np.int64)
    handle = _Handle(words.ctypes.data)
    handle._numba_type_, handle.words, handle.held = _HandleType(numba.typeof(held)), words, held
    return cast(Held, handle)


def _words(value: Any) -> Iterator[bytes]:
    """Eight bytes for each number. An array is its address and its shape."""
    if isinstance(value, tuple):
        for item in value:
            yield from _words(item)
    elif isinstance(value, np.ndarray):
        if not value.flags.c_contiguous:
            raise ValueError("a handle takes only contiguous arrays")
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
