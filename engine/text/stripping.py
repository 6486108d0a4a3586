"""The kernel that copies texts without their tags, comments, scripts and styles, and decodes entities.

Every decision looks at the whole text, so it is the same however little of the result is taken.
"""

import html
import unicodedata
from functools import cache
from html.entities import html5
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.engine.arrays import empty, handle_on
from classmark.engine.compiled import inline, kernel, outlined, whole
from classmark.engine.intrinsics import text_at
from classmark.engine.text.tags import (
    CDATA,
    DIGIT,
    IF_CLOSED,
    LETTER,
    NO_SECTION,
    SECTIONS,
    TAG,
    WITHIN_WORDS,
    Names,
    end_of_section,
    markup_at,
    may_close,
    name_table,
    next_end_tag,
    next_key,
    skip,
    slot_of,
    traits_of,
    up_to,
)
from classmark.engine.text.tokens import Text, character_at

MOST_ELEMENTS = 2000  # names that a text closes. Further ones prove no start tag.
MOST_MARKS = 30  # on one letter, as in Unicode's stream-safe text. Composing more takes quadratic time.
_AT_ONCE = 2**17  # characters, unless one text has more
_LONGEST_ENTITY = 32
_SLOTS = 2503  # a prime over MOST_ELEMENTS, so that every search meets a free one
_HAS_END_TAGS, _ARE_LISTED = len(SECTIONS), len(SECTIONS) + 1  # places in `ends`
_BITS = 21  # of a character. Some entities stand for two.
_SPACE, _LINE_END, _NO_BREAK, _UNKNOWN, _PAST_UNICODE = 32, 10, 160, 0xFFFD, 0x110000
_NOTHING = -1
_PLAIN, _SIGN, _MARK = range(3)  # a mark may join the character before it
_LAST_LISTED = 0x1F000  # its role stands for that of all later characters


class Characters(NamedTuple):
    entities: Names
    numbered: NDArray[np.int64]  # the first 160, which pages number as Windows does
    roles: NDArray[np.uint8]


@cache
def characters() -> Characters:
    packed = {
        name[:-1]: ord(it[0]) | ord(it[1:] or "\0") << _BITS for name, it in html5.items() if ";" in name
    }
    numbered = [ord(html.unescape(f"&#{number};") or " ") for number in range(160)]
    is_mark = [unicodedata.category(chr(it))[0] == "M" for it in range(_LAST_LISTED + 1)]
    roles = np.where(is_mark, _MARK, _PLAIN).astype(np.uint8)
    roles[0x1160:0x1200] = _MARK  # the vowels and finals of a Korean syllable
    roles[[ord("<"), ord("&"), _NO_BREAK]] = _SIGN
    return handle_on(Characters(name_table(packed), np.array(numbered, np.int64), roles))


@inline
def _role(character: int, known: Characters) -> int:
    return whole(known.roles[np.uint64(min(character, _LAST_LISTED))])


@outlined
def _entity(text: Text, start: int, known: Characters) -> tuple[int, int]:
    """What the `&` at `start` stands for, and where that ends. Only a whole name counts, with its `;`."""
    is_number = start + 1 < text[1] and character_at(text, start + 1) == 35
    first = start + 1 + is_number
    end = skip(up_to(text, min(text[1], first + _LONGEST_ENTITY)), first, LETTER | DIGIT)
    if end == first or end == text[1] or character_at(text, end) != 59:
        return 38, start + 1
    base = 16 if is_number and character_at(text, first) | 32 == 120 and end > first + 1 else 10
    key = number = 0
    for index in range(first + (base == 16), end):
        character = character_at(text, index)
        digit = character - 48 if character <= 57 else (character | 32) - 87
        if is_number and digit >= base:
            return 38, start + 1
        key, number = next_key(key, character), min(number * base + digit, _PAST_UNICODE)
    if not is_number:
        named = whole(known.entities[slot_of(known.entities, key) + 1])
        return (named, end + 1) if named else (38, start + 1)
    if number < len(known.numbered):
        return whole(known.numbered[number]), end + 1
    return _UNKNOWN if number == _PAST_UNICODE or 0xD800 <= number < 0xE000 else number, end + 1


@inline
def _list_closed(text: Text, closed: Names) -> None:
    for slot in range(len(closed)):
        closed[slot] = 0
    position = count = 0
    while count < MOST_ELEMENTS:
        position, key = next_end_tag(text, position)
        if position == 0:
            break
        slot = slot_of(closed, key)
        count += closed[slot] == 0
        closed[slot] = key


@outlined
def _markup(text: Text, part: Text, start: int, ends: Any, closed: Names) -> tuple[int, int, int]:
    """What the `<` at `start` stands for, where that ends, and where the text's present part then ends.

    A part is the whole or a CDATA section, which is text that feeds fill with HTML. `ends` has the next end
    of each kind of section, then whether there are end tags, and whether `closed` lists them yet.
    """
    verdict, end, key, section = markup_at(part, start, ends[_HAS_END_TAGS] != 0)
    if verdict == IF_CLOSED:
        if ends[_HAS_END_TAGS] and not ends[_ARE_LISTED]:
            _list_closed(text, closed)
            ends[_ARE_LISTED] = 1
        verdict = TAG if ends[_HAS_END_TAGS] and closed[slot_of(closed, key)] else IF_CLOSED
    if section != NO_SECTION and (verdict == TAG or key == 0):
        if ends[section] < end + 3:  # so no stretch is searched twice
            ends[section] = end_of_section(text, end, section) or text[1] + 3
        if ends[section] <= part[1]:
            return (_SPACE, end, ends[section] - 3) if section == CDATA else (_SPACE, ends[section], part[1])
    if verdict != TAG:
        return 60, start + 1, part[1]
    return _NOTHING if traits_of(key) & WITHIN_WORDS else _SPACE, end, part[1]


@outlined
def _copy_plain(text: Text, start: int, follows_space: bool, known: Characters, out: Any) -> int:
    """Copy characters until one may be markup, a mark or further white space, and count them."""
    last = _SPACE if follows_space else _SPACE + 1
    for count in range(text[1] - start):
        character = character_at(text, start + count)
        if (max(character, last) <= _SPACE) | (_role(character, known) != _PLAIN):
            return count
        out[np.uint64(count)] = last = character
    return text[1] - start


@inline
def _strip(text: Text, left: int, known: Characters, ends: Any, closed: Names, out: Any, size: int) -> int:
    """Write `left` characters and their marks after `size` others, and count on.

    From the first tag on, a run of white space is one character, or a page's indentation would count as text.
    """
    for section in range(len(ends)):
        ends[section] = 0
    ends[_HAS_END_TAGS] = may_close(text) and next_end_tag(text, 0)[0] > 0
    left = min(left, text[1])
    part, position, marks, is_page, follows_space = text, 0, 0, False, False
    while position < text[1] and left > 0:
        ahead = up_to(text, min(part[1], position + left))
        copied = _copy_plain(ahead, position, follows_space, known, out[size:])
        if copied:
            position, size, left, marks = position + copied, size + copied, left - copied, 0
            follows_space = out[size - 1] <= _SPACE
            continue
        meant, end = character_at(text, position), position + 1
        if position == part[1]:
            meant, end, part = _SPACE, position + 3, text
        elif meant == 38:
            meant, end = _entity(part, position, known)
        elif meant == 60:
            meant, end, stop = _markup(text, part, position, ends, closed)
            part, is_page = up_to(text, stop), is_page | (meant != 60)
        position = end
        while meant != _NOTHING:
            character = meant & (2**_BITS - 1)
            meant = meant >> _BITS or _NOTHING
            is_mark = _role(character, known) == _MARK
            is_space, marks = (character <= _SPACE) | (character == _NO_BREAK), (marks + 1) * is_mark
            is_kept = (marks <= MOST_MARKS) > (is_space & follows_space & is_page)
            # What is not kept is written over later. But a line end takes the place of the space before it.
            out[np.uint64(size - ((character == _LINE_END) > is_kept))] = character
            size, left, follows_space = size + is_kept, left - (is_kept > is_mark), is_space
    return size


@inline
def _room(text: Text, limit: int) -> int:
    """Marks may come before the first character too, and a last entity may stand for two."""
    return min(text[1], (min(text[1], limit) + 2) * (MOST_MARKS + 1))


@kernel
def strip_some(batch: int, rows: NDArray[np.int64], limit: int, known: Characters) -> Any:
    """Of the first few `rows`: `limit` characters each, end to end, and where each row's end."""
    count, room = 1, _room(text_at(batch, rows[0]), limit)
    while count < len(rows) and room < _AT_ONCE:
        count, room = count + 1, room + _room(text_at(batch, rows[count]), limit)
    out, sizes, size = empty(room + 1, np.uint32), empty(count, np.int64), 0
    ends, closed = empty(_ARE_LISTED + 1, np.int64), empty(2 * _SLOTS, np.int64)
    for row in range(count):
        sizes[row] = size = _strip(text_at(batch, rows[row]), limit, known, ends, closed, out, size)
    return out[:size], sizes
