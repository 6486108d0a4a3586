"""Which `<` begins markup, and where that ends.

Where a `<` may be either, it is taken for text: a stray word costs little, and a lost passage much.
"""

from collections.abc import Mapping
from functools import reduce
from string import ascii_lowercase, ascii_uppercase, digits

import numpy as np
from numpy.typing import NDArray

from classmark.engine.compiled import in_python, inline, outlined, whole
from classmark.engine.intrinsics import peek
from classmark.engine.text.tokens import Text, character_at

Names = NDArray[np.int64]  # pairs of a name's key and a number, in slots. A key of 0 marks a free one.

HTML, STANDS_ALONE, WITHIN_WORDS, _VOID, _BOOLEAN, _DECLARES = (1 << bit for bit in range(6))
_LISTED = {
    HTML | WITHIN_WORDS: "b i u em strong mark wbr sub sup",
    HTML | STANDS_ALONE: "br hr li p wbr",
    HTML | _VOID: "area base col embed img input link meta param source track",
    HTML: "a abbr address article aside audio big blockquote body button canvas caption center cite code "
    "colgroup dd del details div dl dt fieldset figcaption figure font footer form frame h1 h2 h3 h4 h5 h6 "
    "head header html iframe ins kbd label legend main map nav nobr noscript object ol optgroup option "
    "picture pre q s script section select small span strike style summary svg table tbody td textarea "
    "tfoot th thead time title tr tt ul var video",
    _BOOLEAN: "allowfullscreen alt async autofocus autoplay border checked compact contenteditable controls "
    "crossorigin default defer disabled download hidden inert ismap itemscope loop multiple muted nomodule "
    "noresize noshade novalidate nowrap open playsinline readonly required reversed selected",
    _DECLARES: "!doctype !element !attlist !entity ![if ![endif",
}

# Each character is of one kind, which is a bit. The last kind is for all that are not listed.
_OF_A_KIND = (ascii_lowercase, ascii_uppercase, digits, " \t\n\r\f\v", "-:", ",;", *"_.<>=/\"'")
_BITS = [1 << place for place in range(len(_OF_A_KIND) + 1)]
_LOWER, _UPPER, DIGIT, _SPACE, _JOINER, _PAUSE, _LINE, _DOT, _OPEN, _CLOSE, _EQUALS, _SLASH = _BITS[:12]
_KIND_OF = {character: bit for some, bit in zip(_OF_A_KIND, _BITS, strict=False) for character in some}
_KINDS = np.array([_KIND_OF.get(chr(code), _BITS[-1]) for code in range(129)])
LETTER, _QUOTES, _BRACKETS = _LOWER | _UPPER, _KIND_OF['"'] | _KIND_OF["'"], _OPEN | _CLOSE
_IN_NAME = LETTER | DIGIT | _LINE | _JOINER | _DOT
_BETWEEN_ATTRIBUTES = _SPACE | _EQUALS | _QUOTES | _SLASH | _PAUSE

# What a `<` begins. A tag that is IF_CLOSED is one only if the text has an end tag of its name.
TEXT, IF_CLOSED, TAG = range(3)
NO_SECTION, COMMENT, CDATA, SCRIPT, STYLE = SECTIONS = range(5)


@inline
def next_key(key: int, character: int) -> int:
    return (key * 131 + character) & (2**55 - 1)


@inline
def slot_of(names: Names, key: int) -> int:
    """Where the key is, or would go."""
    slot = key % (len(names) // 2) * 2
    while names[slot] != 0 and names[slot] != key:
        slot = (slot + 2) % len(names)
    return slot


def _key_of(name: str) -> int:
    return reduce(in_python(next_key), name.encode(), 0)


def name_table(numbers: Mapping[str, int]) -> Names:
    table = np.zeros(8 * len(numbers) + 2, np.int64)
    for name, number in numbers.items():
        slot = in_python(slot_of)(table, key := _key_of(name))
        table[slot], table[slot + 1] = key, number
    return table


def _traits_by_name() -> dict[str, int]:
    traits: dict[str, int] = {}
    for trait, names in _LISTED.items():
        traits |= {name: traits.get(name, 0) | trait for name in names.split()}
    return traits


_TRAITS = name_table(_traits_by_name())
_SCRIPT, _STYLE, _COMMENT, _CDATA, _DATA = map(_key_of, ("script", "style", "!--", "![cdata[", "data-"))


@inline
def traits_of(key: int) -> int:
    return whole(_TRAITS[slot_of(_TRAITS, key) + 1])


@outlined
def _kind(text: Text, index: int) -> int:
    """0 past the end."""
    return whole(_KINDS[np.uint64(min(character_at(text, index), 128))]) if index < text[1] else 0


@outlined
def skip(text: Text, index: int, kinds: int) -> int:
    while _kind(text, index) & kinds:
        index += 1
    return index


@outlined
def _key(text: Text, start: int, end: int) -> int:
    """In lower case."""
    key = 0
    for index in range(start, min(end, text[1])):
        character = min(character_at(text, index), 128)  # a greater one could stand for two others
        key = next_key(key, character + 32 * (65 <= character <= 90))
    return key


@inline
def up_to(text: Text, end: int) -> Text:
    return text[0], end, text[2]


@outlined
def _end_tag(text: Text, start: int) -> tuple[int, int]:
    """Where the end tag at this `<` ends, or 0 if it is none, and its name's key."""
    if _kind(text, start + 1) != _SLASH or not _kind(text, start + 2) & LETTER:
        return 0, 0
    after = skip(text, start + 2, _IN_NAME)
    close = skip(text, after, _SPACE)
    return close + 1 if _kind(text, close) == _CLOSE else 0, _key(text, start + 2, after)


@outlined
def next_end_tag(text: Text, position: int) -> tuple[int, int]:
    """The same for the first from `position` on."""
    for start in range(position, text[1]):
        if character_at(text, start) == 60:
            end, key = _end_tag(text, start)
            if end:
                return end, key
    return 0, 0


@inline
def may_close(text: Text) -> bool:
    """Whether the bytes of < and / stand a character apart, as they do in an end tag."""
    address, step, found = text[0], max(text[2], 1), np.uint8(0)
    for index in range((text[1] - 1) * step):
        found = np.uint8(
            found | (peek(address, index, np.uint8) == 60) & (peek(address + step, index, np.uint8) == 47)
        )
    return bool(found)


@outlined
def end_of_section(text: Text, position: int, section: int) -> int:
    """Just past what closes it, or 0."""
    if section >= SCRIPT:
        while True:
            position, key = next_end_tag(text, position)
            if position == 0 or key == (_SCRIPT if section == SCRIPT else _STYLE):
                return position
    doubled, run = 45 if section == COMMENT else 93, 0  # --> or ]]>
    for index in range(position, text[1]):
        character = character_at(text, index)
        if character == 62 and run >= 2:
            return index + 1
        run = run + 1 if character == doubled else 0
    return 0


@outlined
def _past_quoted(text: Text, start: int) -> int:
    """`start`, unless a quote opens there and is closed."""
    quote = _kind(text, start) & _QUOTES
    close = skip(text, start + 1, ~quote) if quote else text[1]
    return close + 1 if close < text[1] else start


@inline
def _close_of_start_tag(text: Text, after: int) -> int:
    """Where its `>` should be.

    A tag passes a `<` only inside quotes, of either kind. So three attempts at most cover any one character,
    and the time is linear.
    """
    if _kind(text, after) != _SPACE:
        return after + (_kind(text, after) == _SLASH)
    close = after
    while True:
        close = skip(text, close, ~(_BRACKETS | _QUOTES | _EQUALS))
        if _kind(text, close) != _EQUALS:
            return close if _kind(text, close) == _CLOSE else skip(text, after, ~_BRACKETS)
        close = _past_quoted(text, skip(text, close + 1, _SPACE))


@inline
def _attributes(tag: Text, position: int) -> tuple[bool, bool, bool]:
    """Whether there are any, whether one is quoted, and whether one is a stray word or an equation."""
    exist = has_quoted = has_stray = False
    while True:
        start = skip(tag, position, _BETWEEN_ATTRIBUTES)
        if start == tag[1]:
            return exist, has_quoted, has_stray
        end = value = position = skip(tag, start, ~_BETWEEN_ATTRIBUTES)
        exist, sign = True, skip(tag, end, _SPACE)
        if _kind(tag, sign) == _EQUALS:
            value = skip(tag, sign + 1, _SPACE)
            position = _past_quoted(tag, value)
            if position > value:
                has_quoted = True
                continue
            position = skip(tag, value, ~_SPACE)
        if position > value:
            has_stray |= end - start < 2 or skip(tag, start, LETTER | _JOINER) < end
        elif _key(tag, start, start + 5) != _DATA:
            has_stray |= not traits_of(_key(tag, start, end)) & _BOOLEAN


@inline
def _start_tag(text: Text, start: int, has_end_tags: bool) -> tuple[int, int, int, int]:
    """Brackets alone prove nothing. It takes attributes, an end tag, or an element that needs none."""
    after = skip(text, start, _IN_NAME)
    close = _close_of_start_tag(text, after)
    if _kind(text, close) != _CLOSE:
        return TEXT, 0, 0, NO_SECTION
    key, name, is_empty = _key(text, start, after), up_to(text, after), _kind(text, close - 1) == _SLASH
    traits = traits_of(key)
    is_one_case = max(skip(name, start, ~_UPPER), skip(name, start, ~_LOWER)) == after  # not List<Option>
    exist, has_quoted, has_stray = _attributes(up_to(text, close), after)
    if has_stray:  # as in `a<b and c=d>e`, which takes more proof
        is_sure, may_be = has_quoted & (traits & _VOID != 0), has_quoted | (after - start > 1)
    else:
        is_html = (traits & HTML != 0) & is_one_case & (exist | has_end_tags | (traits & STANDS_ALONE != 0))
        is_sure, may_be = has_quoted | is_empty | is_html, True
    verdict = TAG if is_sure else IF_CLOSED if may_be else TEXT
    section = NO_SECTION if is_empty else SCRIPT if key == _SCRIPT else STYLE if key == _STYLE else NO_SECTION
    return verdict, close + 1, key, section


@outlined
def markup_at(text: Text, start: int, has_end_tags: bool) -> tuple[int, int, int, int]:
    """For the `<` at `start`: what it begins, where that ends, its name's key, and the section that it opens.

    A comment or CDATA counts as TEXT, which it is if nothing closes it.
    """
    first = start + 1
    if _kind(text, first) & LETTER:
        return _start_tag(text, first, has_end_tags)
    end, key = _end_tag(text, start)
    if end:
        return TAG, end, key, NO_SECTION
    if _key(text, first, first + 3) == _COMMENT:
        return TEXT, first + 3, 0, COMMENT
    if _key(text, first, first + 8) == _CDATA:
        return TEXT, first + 8, 0, CDATA
    close = skip(text, first, ~_BRACKETS)
    if _kind(text, close) != _CLOSE:
        return TEXT, 0, 0, NO_SECTION
    if character_at(text, first) == 63:  # <?xml ?> or <?xml />
        is_tag = _kind(text, first + 1) & LETTER != 0 and character_at(text, close - 1) | 16 == 63
    else:
        is_tag = traits_of(_key(text, first, skip(text, first + 2, LETTER | DIGIT | _LINE))) & _DECLARES != 0
    return TAG if is_tag else TEXT, close + 1, 0, NO_SECTION
