"""The form in which a model keeps its topics' definitions: a JSON object by name, in zlib's format."""

import zlib

import msgspec
import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from classmark.topics.language.expressions import Definition

_BATCH = 1 << 18  # bytes


class DefinitionPacker:
    """Deflates them as they come, since their text is as large as the rule file."""

    def __init__(self) -> None:
        self._deflater, self._packed = isal_zlib.compressobj(1), bytearray()
        self._json = bytearray(b"{")

    def add(self, name: str, definition: Definition) -> None:
        if len(self._json) > _BATCH:
            self._packed += self._deflater.compress(self._json)
            self._json = bytearray()
        self._json += b"%b:%b," % (msgspec.json.encode(name), msgspec.json.encode(definition))

    def finish(self) -> NDArray[np.uint8]:
        self._packed += self._deflater.compress(self._json.removesuffix(b",") + b"}") + self._deflater.flush()
        return np.frombuffer(self._packed, np.uint8)


def unpack_definitions(packed: NDArray[np.uint8]) -> dict[str, msgspec.Raw]:
    return msgspec.json.decode(zlib.decompress(packed.data), type=dict[str, msgspec.Raw])
