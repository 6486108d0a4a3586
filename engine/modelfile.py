"""The model file: named sections of JSON and arrays, never a pickle.

Layout: 8 bytes of magic, the SHA-256 of all that follows it, the header's length (8 bytes, little-endian),
the JSON header, then each array at a multiple of 64 bytes.
"""

import hashlib
import json
import mmap
import os
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.engine.errors import ClassmarkError

FORMAT_VERSION = 2
_MAGIC = b"CLASSMRK"
_CONTENT = len(_MAGIC) + 32
_ALIGNMENT = 64

Buffer = bytes | bytearray | memoryview | mmap.mmap


@dataclass(frozen=True)
class Section:
    values: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)


def encode(sections: dict[str, Section]) -> bytes:
    parts: list[Buffer] = []
    described: dict[str, Any] = {}
    size = 0
    for name, section in sections.items():
        places = {}
        for key, array in section.arrays.items():
            places[key] = {"dtype": array.dtype.str, "shape": array.shape, "offset": size}
            parts += [np.ravel(array).view(np.uint8).data, bytes(-array.nbytes % _ALIGNMENT)]
            size += array.nbytes + len(parts[-1])
        described[name] = {"values": section.values, "arrays": places}
    header = json.dumps({"format": FORMAT_VERSION, "sections": described}, sort_keys=True).encode()
    header += b" " * (-(_CONTENT + 8 + len(header)) % _ALIGNMENT)
    content, checksum = [len(header).to_bytes(8, "little"), header, *parts], hashlib.sha256()
    for part in content:  # so that the arrays are copied only once
        checksum.update(part)
    return b"".join([_MAGIC, checksum.digest(), *content])


def id_of(encoded: Buffer) -> str:
    return bytes(encoded[len(_MAGIC) : len(_MAGIC) + 8]).hex()


def decode(encoded: Buffer, name: str) -> dict[str, Section]:
    """The sections, whose arrays are read-only views of `encoded`. `name` says what it is, for errors."""
    view = memoryview(encoded).toreadonly()
    if view[: len(_MAGIC)] != _MAGIC:
        raise ClassmarkError(f"{name} is not a classmark model. Make one with `classmark train`.")
    if hashlib.sha256(view[_CONTENT:]).digest() != view[len(_MAGIC) : _CONTENT]:
        raise damaged(name, "its checksum is wrong")
    body = _CONTENT + 8 + int.from_bytes(view[_CONTENT : _CONTENT + 8], "little")
    header = json.loads(bytes(view[_CONTENT + 8 : body]))
    if header["format"] > FORMAT_VERSION:
        raise ClassmarkError(
            f"{name} has format {header['format']}, and this classmark reads up to {FORMAT_VERSION}. "
            "Upgrade classmark."
        )
    return {
        title: Section(
            section["values"],
            {key: _array(view[body:], **place) for key, place in section["arrays"].items()},
        )
        for title, section in header["sections"].items()
    }


def _array(body: memoryview, dtype: str, shape: list[int], offset: int) -> NDArray[Any]:
    return np.frombuffer(body, dtype, int(np.prod(shape)), offset).reshape(shape)


def damaged(name: str, cause: str) -> ClassmarkError:
    return ClassmarkError(f"{name} is damaged: {cause}. Restore a copy of it, or train it again.")


def aligned(array: NDArray[Any]) -> NDArray[Any]:
    """A copy that starts on a cache line, as arrays in the file do, so that rows do not straddle one."""
    room = np.empty(array.nbytes + _ALIGNMENT, np.uint8)
    start = -room.ctypes.data % _ALIGNMENT
    copy = room[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def read_file(path: str | os.PathLike[str]) -> Buffer:
    """A copy of the file's bytes. Mapped, they would change under the kernels if it were overwritten."""
    try:
        return aligned(np.frombuffer(Path(path).read_bytes(), np.uint8)).data
    except OSError as error:
        raise ClassmarkError(f"Cannot read the model {path}: {error.strerror}. Check the path.") from None


def map_file(path: Path) -> Buffer:
    """The bytes of a file that never changes, shared with every other process that maps it."""
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def write_whole(path: str | os.PathLike[str], content: Buffer) -> None:
    """Replace the file in one step, so that a crash leaves the old one or the new one."""
    try:
        if (
            Path(path).exists() and not Path(path).is_file()
        ):  # such as /dev/stdout, which must stay what it is
            Path(path).write_bytes(content)
        else:
            _replace(Path(path).resolve(), content)
    except OSError as error:
        raise ClassmarkError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None


def _replace(target: Path, content: Buffer) -> None:
    partial = target.parent / f".{target.name}.{secrets.token_hex(4)}"
    try:
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
