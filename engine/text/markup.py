"""HTML is not evidence. A compiled scan finds the few texts that may hold markup, and only those are cleaned.

Where a `<` may be either, it is taken for text: a stray word costs little, and a lost passage much.
Every decision looks at the whole text, so it is the same however little of the result is taken.
"""

import html
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache, reduce
from html.entities import html5
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.engine.compiled import in_python, inline, kernel, outlined
from classmark.engine.intrinsics import bitmap_between, peek, text_at, trailing_zeros
from classmark.engine.text.tokens import Text, character_at

_ENTITY = re.compile(r"&(#?[0-9A-Za-z]{1,32};)")
_UNSETTLED = 64  # characters before a cut, which may have split an entity or a letter from its accents
_SLOTS = 2**15
_ACCENTS = 0x300, 0x36F
_NO, _IF_CLOSED, _MAYBE = range(3)  # whether something is markup. <IBM> is, only in a text with end tags.


def _names(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


_WITHIN_WORDS = _names("b i u em strong mark wbr sub sup")
_STAND_ALONE = _names("br hr li p wbr")
_VOID = _names("area base col embed img input link meta param source track")
_OTHER_ELEMENTS = _names(
    "a abbr address article aside audio big blockquote body button canvas caption center cite code colgroup "
    "dd del details div dl dt fieldset figcaption figure font footer form frame h1 h2 h3 h4 h5 h6 head "
    "header html iframe ins kbd label legend main map nav nobr noscript object ol optgroup option picture "
    "pre q s script section select small span strike style summary svg table tbody td textarea tfoot th "
    "thead time title tr tt ul var video"
)
_HTML = _WITHIN_WORDS | _STAND_ALONE | _VOID | _OTHER_ELEMENTS
_BOOLEAN = _names(
    "allowfullscreen alt async autofocus autoplay border checked compact contenteditable controls "
    "crossorigin default defer disabled download hidden inert ismap itemscope loop multiple muted nomodule "
    "noresize noshade novalidate nowrap open playsinline readonly required reversed selected"
)

_FLAGS = re.ASCII | re.IGNORECASE | re.VERBOSE
_NAME = r"[a-z][\w:.-]*+"
_QUOTED = r"""(?:"[^"]*+"|'[^']*+')"""
# A tag passes a `<` only inside quotes, of either kind. So three attempts at most cover any one character,
# and the time is linear.
_CANDIDATE = re.compile(
    rf"""<(?: (?P<started>{_NAME})
              (?P<attributes> /? | \s(?>(?:[^<>"'=]++|=\s*+{_QUOTED}?)*) | \s[^<>]*+ )>
            | /(?P<ended>{_NAME})\s*+>
            | (?P<opener>!--|!\[CDATA\[)
            | !(?:doctype|element|attlist|entity|\[if|\[endif)\b[^<>]*+>
            | \?[a-z][^<>]*+(?<=[?/])> )""",
    _FLAGS,
)
_END_TAG = re.compile(rf"</({_NAME})\s*+>", _FLAGS)
_ATTRIBUTE = re.compile(rf"""([^\s="'/,;]++)(?:\s*+=\s*+(?:({_QUOTED})|(\S*+)))?""", _FLAGS)
_ALL_QUOTED = re.compile(rf"(?>(?:\s*+{_NAME}={_QUOTED})+)[\s/]*+", _FLAGS)
_CDATA = "![cdata["
_END_OF_SECTION = {
    "!--": re.compile("-->"),
    _CDATA: re.compile(r"\]\]>"),
    "script": re.compile(r"</script\s*+>", _FLAGS),
    "style": re.compile(r"</style\s*+>", _FLAGS),
}


def _between_tags(text: str) -> Iterator[str]:
    """The text in pieces, without tags, comments, scripts and styles."""
    ends, position = _Ends(text), 0
    while found := _CANDIDATE.search(text, position):
        start, end = found.span()
        started, attributes, ended, opener = found.groups()
        name = (started or ended or opener or "").lower()
        is_markup = _is_start_tag(started, attributes, ends) if started else not opener
        opens = opener or (name in _END_OF_SECTION and started and is_markup and attributes[-1:] != "/")
        if opens and (closer := ends.of_section(name, end)):
            yield text[position:start] + " "
            if name == _CDATA:  # text, which feeds fill with HTML
                yield from _between_tags(text[end : closer.start()] + " ")
            position = closer.end()
        elif is_markup:
            yield text[position:start] + ("" if name in _WITHIN_WORDS else " ")
            position = end
        else:
            yield text[position : start + 1]
            position = start + 1
    yield text[position:]


class _Ends:
    """What a text closes. No search that fails is made twice."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._unclosed: set[str] = set()

    @cached_property
    def exist(self) -> bool:
        return bool(_END_TAG.search(self._text))

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(map(str.lower, set(_END_TAG.findall(self._text))))

    def of_section(self, name: str, position: int) -> re.Match[str] | None:
        closer = None if name in self._unclosed else _END_OF_SECTION[name].search(self._text, position)
        if not closer:
            self._unclosed.add(name)
        return closer


def _is_start_tag(written: str, rest: str, ends: _Ends) -> bool:
    """Brackets alone prove nothing. It takes attributes, an end tag, or an element that needs none."""
    if rest and _ALL_QUOTED.fullmatch(rest):  # the usual case, and quick to tell
        return True
    name = written.lower()
    is_html = name in _HTML and (written == name or written.isupper())  # not List<Option>
    if attributes := rest and _ATTRIBUTE.findall(rest):
        is_quoted = any(quoted for _, quoted, _ in attributes)
        if all(_is_attribute(*attribute) for attribute in attributes):
            return is_html or is_quoted or rest.endswith("/") or name in ends.names
        # Stray words, as in `a<b and c=d>e`, take more proof.
        return (is_quoted and name in _VOID) or ((is_quoted or len(name) > 1) and name in ends.names)
    return rest.endswith("/") or (is_html and (name in _STAND_ALONE or ends.exist)) or name in ends.names


def _is_attribute(name: str, quoted: str, unquoted: str) -> bool:
    """Rather than a word of a sentence, or an equation such as n=3."""
    if quoted or unquoted:
        return bool(quoted) or (len(name) > 1 and name.replace("-", "").replace(":", "").isalpha())
    return name.lower() in _BOOLEAN or name.startswith("data-")


@lru_cache(maxsize=4096)
def _character(name: str) -> str:
    """Only a whole name counts: `html.unescape` would take the `&not` out of `&notes;`."""
    return html.unescape(f"&{name}") if name[0] == "#" else html5.get(name, f"&{name}")


def _decoded(text: str) -> str:
    parts = _ENTITY.split(text)
    parts[1::2] = map(_character, parts[1::2])
    return "".join(parts)


def _plain(text: str, limit: int) -> str:
    """Clean no more than it takes to have the first `limit` characters of what the whole would give."""
    pieces, taken, size = _between_tags(text), [], 0
    wanted = enough = limit + _UNSETTLED
    while True:
        while size < wanted and (piece := next(pieces, None)) is not None:
            taken.append(piece)
            size += len(piece)
        plain = unicodedata.normalize("NFC", _decoded("".join(taken)[:wanted]))
        if len(plain) >= enough or size < wanted:
            return plain
        wanted *= 2


@inline
def _next_slot(slot: int, character: int) -> int:
    return (slot * 37 + (character | 32)) & (_SLOTS - 1)


def _by_slot(names: frozenset[str]) -> NDArray[np.bool_]:
    """By a hash of a name: whether it may be one of these."""
    table = np.zeros(_SLOTS, np.bool_)
    table[[reduce(in_python(_next_slot), name.encode(), 0) for name in names]] = True
    return table


_MAY_BE_HTML, _MAY_STAND_ALONE = _by_slot(_HTML), _by_slot(_STAND_ALONE)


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
    opener, slot = character_at(text, index), 0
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
                known = _MAY_STAND_ALONE[slot] if character == 62 else _MAY_BE_HTML[slot]
                return _MAYBE if known else _after_name(text, after)
        slot = _next_slot(slot, character)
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


@inline
def _may_close(text: Text) -> bool:
    """Whether the bytes of < and / stand a character apart, as they do in an end tag."""
    address, step, found = text[0], max(text[2], 1), np.uint8(0)
    for index in range((text[1] - 1) * step):
        found = np.uint8(
            found | (peek(address, index, np.uint8) == 60) & (peek(address + step, index, np.uint8) == 47)
        )
    return bool(found)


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
    return verdict == _IF_CLOSED and _may_close(text)


@kernel
def _next_to_clean(batch: int, start: int, stop: int, limit: int) -> int:
    for index in range(start, stop):
        text = text_at(batch, index)
        if needs_cleaning(text, 0, min(text[1], limit)):
            return index
    return stop


def plain_texts(texts: Iterable[object], limit: int = sys.maxsize) -> tuple[object, ...]:
    """The batch as kernels take it: a tuple whose strings are free of markup for `limit` characters."""
    batch = tuple(texts)
    count = len(batch)
    index = _next_to_clean(id(batch), 0, count, limit)
    if index == count:
        return batch
    cleaned = list(batch)
    while index < count:
        cleaned[index] = _plain(str(batch[index]), limit)
        index = _next_to_clean(id(batch), index + 1, count, limit)
    return tuple(cleaned)


def plain_text(text: object, limit: int = sys.maxsize) -> str:
    """One text as the tokeniser sees it. Anything but a str is empty."""
    (plain,) = plain_texts((text,), limit)
    return plain if isinstance(plain, str) else ""
