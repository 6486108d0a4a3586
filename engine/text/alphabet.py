"""What each character folds to, so that letter case and Unicode forms make no difference."""

import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

LAST_CHARACTER = 0x323B0  # the end of the ideographs; it and all above it separate words
LONGEST_FOLD = 40  # bytes, rounded up to whole eight-byte stores

# Scripts written without spaces, in which each character is a word.
UNSPACED = (
    (0x0E00, 0x0FFF),  # Thai, Lao, Tibetan
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3005, 0x312F),  # kana, bopomofo
    (0x3400, 0x9FFF),  # Han
    (0xF900, 0xFAFF),
    (0x1F300, 0x1FAFF),  # emoji
    (0x20000, LAST_CHARACTER - 1),
)
# Marks that writers put in or leave out at will.
OPTIONAL = (
    (0x00AD, 0x00AD),  # soft hyphen
    (0x0591, 0x05BD),  # Hebrew points
    (0x05BF, 0x05BF),
    (0x05C1, 0x05C2),
    (0x05C4, 0x05C5),
    (0x05C7, 0x05C7),
    (0x0640, 0x0640),  # tatweel
    (0x064B, 0x065F),  # Arabic vowels and hamza
    (0x0670, 0x0670),
    (0x0307, 0x0307),  # the dot that folding leaves of a Turkish capital I
    (0x200C, 0x200F),  # joiners and direction marks
    (0x2060, 0x2060),
    (0xFE00, 0xFE0F),  # variation selectors
    (0xFEFF, 0xFEFF),
)


class Alphabet(NamedTuple):
    """Character c folds to `folded[starts[c]:starts[c + 1]]`: UTF-8, in which a zero byte separates words."""

    starts: NDArray[np.uint32]
    folded: NDArray[np.uint8]


def _within(points: NDArray[np.uint32], ranges: tuple[tuple[int, int], ...]) -> NDArray[np.bool_]:
    member = np.zeros(LAST_CHARACTER + 1, np.bool_)
    for first, last in ranges:
        member[first : last + 1] = True
    return member[points]


def _text(points: NDArray[np.uint32]) -> str:
    return points.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")


@cache
def alphabet() -> Alphabet:
    characters = np.arange(LAST_CHARACTER + 1, dtype=np.uint32)
    kinds = np.frombuffer("".join(map(unicodedata.category, _text(characters))).encode(), "S1")[::2]
    in_word = np.isin(kinds, (b"L", b"M", b"N")) | _within(characters, UNSPACED[-2:])
    # Symbols such as the trade mark sign would otherwise turn into letters and join the word before them.
    characters[~in_word & ~_within(characters, OPTIONAL)] = ord(" ")

    # One long string is folded at the speed of C; U+0001 marks where each character's share begins.
    marked = _text(np.stack([np.ones_like(characters), characters], axis=1).ravel())
    marked = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", marked).casefold())
    points = np.frombuffer(marked.encode("utf-32-le"), "<u4")
    points = points[~_within(points, OPTIONAL)]
    points = np.where(in_word[points] | (points == 1), points, 0)

    alone = _within(points, UNSPACED)
    ends = np.cumsum(1 + 2 * alone)
    spaced = np.zeros(ends[-1], np.uint32)
    spaced[ends - 1 - alone] = points
    encoded = np.frombuffer(_text(spaced).encode(), np.uint8)
    marks = np.append(np.flatnonzero(encoded == 1), len(encoded))
    starts = (marks - np.arange(len(marks))).astype(np.uint32)
    return Alphabet(starts, np.append(encoded[encoded != 1], np.zeros(LONGEST_FOLD, np.uint8)))
