"""HTML is not evidence. A quick scan finds the texts that may hold markup, and only those are stripped."""

import sys
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.engine.arrays import empty
from classmark.engine.compiled import inline, kernel, outlined
from classmark.engine.intrinsics import bitmap_between, text_at, trailing_zeros
from classmark.engine.text.stripping import characters, strip_some
from classmark.engine.text.tags import HTML, STANDS_ALONE, may_close, next_key, traits_of
from classmark.engine.text.tokens import Text, character_at

_UNSETTLED = 64  # characters before a cut, which may have split a letter from its accents
_ACCENTS = 0x300, 0x36F
_NO, _IF_CLOSED, _MAYBE = range(3)  # whether something is markup. <IBM> is, only in a text with end tags.


@inline
def _after_name(text: Text, start: int) -> int:
    """Whether a tag that is not HTML's shows itself by an attribute or a closing slash."""
    for index in range(start, text[1]):
        character = character_at(text, index)
        if character == 61 or (character == 62 and character_at(text, index - 1) == 47):  # = />
            return _MAYBE
        if character == 60 or character == 62:
            return _IF_CLOSED
    return _NO


@inline
def _opens_markup(text: Text, index: int) -> int:
    """Whether a tag or entity may begin here: a name, then what can follow one."""
    opener, key = character_at(text, index), 0
    for after in range(index + 1, min(index + 40, text[1])):
        character = character_at(text, after)
        if not 97 <= (character | 32) <= 122:
            if after == index + 1:  # &# <! </ <?
                is_sign = character == 35 if opener == 38 else character == 33 or character | 16 == 63
                return _MAYBE if is_sign else _NO
            if not (45 <= character <= 58 or character == 95) or character == 47:  # - . digits : _
                if opener == 38:
                    return _MAYBE if character == 59 else _NO  # ;
                if character > 32 and character != 47 and character != 62:  # / >
                    return _NO
                known = traits_of(key) & (STANDS_ALONE if character == 62 else HTML)
                return _MAYBE if known else _after_name(text, after)
        key = next_key(key, character | 32)
    return _MAYBE if opener == 60 and index + 40 <= text[1] else _NO


@inline
def _openers(block: int, item: Any) -> Any:
    return bitmap_between(block, item, 60, 60) | bitmap_between(block, item, 38, 38)


@inline
def _suspects(block: int, width: int) -> Any:
    """A bit for each <, & and loose accent among the characters in 64 bytes."""
    if width == 1:
        return _openers(block, np.uint8)
    if width == 2:
        return _openers(block, np.uint16) | bitmap_between(block, np.uint16, *_ACCENTS)
    return _openers(block, np.uint32) | bitmap_between(block, np.uint32, *_ACCENTS)


@outlined
def needs_cleaning(text: Text, start: int, end: int) -> bool:
    address, width, verdict = text[0], max(text[2], 1), _NO
    # Aligned blocks take in bytes on either side, but never cross into memory that may not be read.
    for block in range((address + start * width) & -64, address + end * width if start < end else 0, 64):
        suspects = _suspects(block, width)
        while suspects:
            index = ((block - address) >> (width >> 1)) + trailing_zeros(suspects)
            suspects &= suspects - np.uint64(1)
            if start <= index < end:
                if character_at(text, index) >= _ACCENTS[0]:  # they may come in any order
                    return True
                verdict = max(verdict, _opens_markup(text, index))
                if verdict == _MAYBE:
                    return True
    return verdict == _IF_CLOSED and may_close(text)


@kernel
def _rows_to_clean(batch: int, count: int, limit: int) -> NDArray[np.int64]:
    rows, found = empty(count, np.int64), 0
    for row in range(count):
        text, rows[found] = text_at(batch, row), row
        found += needs_cleaning(text, 0, min(text[1], limit))
    return rows[:found]


def plain_texts(texts: Iterable[object], limit: int = sys.maxsize) -> tuple[object, ...]:
    """The batch as kernels take it: a tuple whose strings are free of markup for `limit` characters."""
    batch = tuple(texts)
    rows = _rows_to_clean(id(batch), len(batch), limit)
    if not len(rows):
        return batch
    cleaned, wanted = list(batch), min(limit + _UNSETTLED, sys.maxsize)
    while len(rows):
        stripped, ends = strip_some(id(batch), rows, wanted, characters())
        joined, start = str(stripped.data, "utf-32-le", "surrogatepass"), 0
        for row, end in zip(rows[: len(ends)].tolist(), ends.tolist(), strict=True):
            cleaned[row], start = unicodedata.normalize("NFC", joined[start:end]), end
        rows = rows[len(ends) :]
    return tuple(cleaned)


def plain_text(text: object, limit: int = sys.maxsize) -> str:
    """One text as the tokeniser sees it. Anything but a str is empty."""
    (plain,) = plain_texts((text,), limit)
    return plain if isinstance(plain, str) else ""
