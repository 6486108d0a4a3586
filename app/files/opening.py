"""From a path to bytes and text: standard input, compression, and errors that name the file."""

import io
import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

from classmark.engine.errors import ClassmarkError

STANDARD_INPUT = "-"
_COMPRESSION_SUFFIXES = {".gz", ".xz", ".bz2", ".zst"}


def name_of(path: str) -> str:
    return "<stdin>" if path == STANDARD_INPUT else path.encode(errors="replace").decode()


def format_suffix(path: str | Path) -> str:
    """`.csv` for both `a.CSV` and `a.csv.gz`."""
    name = Path(str(path).lower())
    return (name.with_suffix("") if name.suffix in _COMPRESSION_SUFFIXES else name).suffix


@contextmanager
def open_bytes(path: str) -> Iterator[io.BufferedReader]:
    """The file's content, decompressed. A failure at any point of reading becomes a ClassmarkError."""
    from xopen import xopen  # a gateway decodes uploads with this module, and needs no decompressor

    name, file_path = name_of(path), Path(path)
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(file_path.open("rb"))
            # With no name to go by, xopen tells the compression from the content: browsers unpack a.gz.
            named = file_path.suffix not in _COMPRESSION_SUFFIXES
            content = stack.enter_context(xopen(file if named else unpacked(file, name), "rb", threads=0))
            plain = content is file and isinstance(file, io.BufferedReader) and file.seekable()
            yield cast(io.BufferedReader, file) if plain else unpacked(content, name)
    except UnicodeError as error:
        raise ClassmarkError(f"{name} cannot be decoded ({error}). Check --encoding.") from None
    except OSError as error:
        raise ClassmarkError(f"Cannot read {name} ({error.strerror}). Check the path and the file.") from None


def unpacked(content: IO[bytes], name: str) -> io.BufferedReader:
    return io.BufferedReader(_Unpacked(content, name), 2**16)


class _Unpacked(io.RawIOBase):
    """Each decompressor has errors of its own, with no common base. They are caught at the one call."""

    def __init__(self, content: IO[bytes], name: str) -> None:
        self._content, self._name = content, name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            chunk = self._content.read(len(buffer))
        except Exception as error:
            raise damaged(self._name, error) from None
        buffer[: len(chunk)] = chunk
        return len(chunk)


def damaged(name: str, error: Exception) -> ClassmarkError:
    return ClassmarkError(f"{name} is damaged or cut short ({error}). Copy or export it again.")


def as_text(stream: io.BufferedReader, encoding: str | None) -> IO[str]:
    """UTF-8, unless a byte-order mark or the user says otherwise. Every kind of line end becomes \\n."""
    try:
        marked = json.detect_encoding(stream.peek(4)[:4])
        return io.TextIOWrapper(
            stream, encoding if encoding and marked == "utf-8" else marked, "surrogateescape"
        )
    except LookupError:
        raise ClassmarkError(f'"{encoding}" is not an encoding. Try cp1252, cp932 or gb18030.') from None
