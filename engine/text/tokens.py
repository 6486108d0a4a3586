"""The tokeniser's compiled stages. They read a text a page at a time, so that a reader can stop early."""

import numpy as np
from numpy.typing import NDArray

from classmark.engine.compiled import inline, outlined, whole
from classmark.engine.intrinsics import (
    bitmap_unlike,
    count_ones,
    load_eight,
    peek,
    store_eight,
    store_offsets,
)
from classmark.engine.text.alphabet import LAST_CHARACTER, LONGEST_FOLD, Alphabet

Text = tuple[int, int, int]  # as `text_at` gives it
Bytes = NDArray[np.uint8]
Edges = NDArray[np.uint32]

PAGE = 1024  # characters, and then on to the end of the word
LONGEST_WORD = 128  # characters past a page's end, after which the word is cut
PAGE_BYTES = (PAGE + LONGEST_WORD) * LONGEST_FOLD + 128  # with room for the widest load past the end
STEM = 5  # characters
SEEN_AT_ONCE = 63  # bytes

U = np.uint64  # unsigned indices spare numba its check for negative ones
_ODD_1, _ODD_2 = U(0x9E3779B97F4A7C15), U(0xD6E8FEB86659FD93)
# By byte: where its bits are set, a byte for each.
_SET_BITS = np.array(
    [int.from_bytes([bit for bit in range(8) if byte >> bit & 1], "little") for byte in range(256)], U
)
_KEPT = np.array([(1 << 8 * min(max(length, 0), 8)) - 1 for length in range(-8, 17)], U)  # by length + 8


@inline
def character_at(text: Text, index: int) -> int:
    address, _, width = text
    if width <= 1:
        return whole(peek(address, index, np.uint8))
    if width == 2:
        return whole(peek(address, index, np.uint16))
    return whole(peek(address, index, np.uint32))


@inline
def page_end(text: Text, start: int, letters: Alphabet) -> int:
    """Where the page that begins at `start` ends: before a character that no word runs into."""
    end = min(start + PAGE, text[1])
    last = min(end + LONGEST_WORD, text[1])
    while end < last:
        character = min(character_at(text, end), LAST_CHARACTER)
        first = letters.starts[character]
        if letters.starts[character + 1] > first and letters.folded[first] == 0:
            break
        end += 1
    return end


@outlined
def fold(text: Text, start: int, end: int, letters: Alphabet, page: Bytes) -> int:
    """Write the folded characters to `page`, then 72 zeros, and return their size in bytes."""
    size = 0
    if text[2] == 0:
        # Arithmetic in place of the table, because this loop then runs 32 bytes a step.
        size = end - start
        for index in range(size):
            byte = peek(text[0] + start, index, np.uint8)
            lower = np.uint8(byte | 32)
            in_word = (np.uint8(lower - 97) < 26) | (np.uint8(byte - 48) < 10)
            page[U(index)] = lower if in_word else np.uint8(0)
    else:
        for index in range(start, end):
            character = U(min(character_at(text, index), LAST_CHARACTER))
            first = whole(letters.starts[character])
            length = whole(letters.starts[character + U(1)]) - first
            store_eight(page, size, load_eight(letters.folded, first))
            if length > 8:
                for eight in range(1, LONGEST_FOLD // 8):
                    store_eight(page, size + 8 * eight, load_eight(letters.folded, first + 8 * eight))
            size += length
    for eight in range(9):
        store_eight(page, size + 8 * eight, U(0))
    return size


@inline
def find_words(page: Bytes, size: int, edges: Edges) -> int:
    """Count the words; word i is `page[edges[2i]:edges[2i + 1]]`."""
    found = 0
    carry = U(0)
    for block in range(0, size + 1, 64):
        letters = bitmap_unlike(page, block, 0xFF, 0)
        changes = letters ^ ((letters << U(1)) | carry)
        carry = letters >> U(63)
        # Eight at a time, needed or not: the spare ones are overwritten, and no branch depends on the text.
        for byte in range(8):
            some = changes >> U(8 * byte) & U(0xFF)
            store_offsets(edges, found, block + 8 * byte, _SET_BITS[some])
            found += count_ones(some)
    return found // 2


@inline
def word_span(edges: Edges, word: int) -> tuple[int, int]:
    return whole(edges[U(2 * word)]), whole(edges[U(2 * word + 1)])


@inline
def mix(seed: np.uint64, value: np.uint64) -> np.uint64:
    mixed = (seed + value) * _ODD_2
    return mixed ^ (mixed >> U(32))


@inline
def hash_span(page: Bytes, start: int, end: int) -> np.uint64:
    """Hash bytes with no branch for the first sixteen, which hold nearly every word."""
    length = U(min(end - start, 16))
    hashed = (load_eight(page, start) & _KEPT[length + U(8)]) * _ODD_1
    hashed = mix(hashed ^ (hashed >> U(29)), load_eight(page, start + 8) & _KEPT[length])
    while end - start > 16:
        start += 8
        hashed = mix(hashed, load_eight(page, start + 8) & _KEPT[U(min(end - start, 16))])
    return hashed


@inline
def character_ends(page: Bytes, start: int, end: int) -> np.uint64:
    """Bit n is set if one of a word's characters ends n bytes into it. It sees SEEN_AT_ONCE bytes."""
    begun = bitmap_unlike(page, start, 0xC0, 0x80)  # in UTF-8, the bytes that continue one are 10xxxxxx
    return U(begun & ((U(2) << U(min(end - start, SEEN_AT_ONCE))) - U(2)))


@inline
def character_size(page: Bytes, start: int) -> int:
    """In bytes, from a table of sixteen entries of four bits, by the first byte's upper half."""
    return whole(U(0x4322111111111111) >> U(page[U(start)] >> 4 << 2) & U(15))


@inline
def skip_characters(page: Bytes, start: int, end: int, count: int) -> int:
    """The byte at which `count` characters have passed, or `end`."""
    for _ in range(count):
        if start < end:
            start += character_size(page, start)
    return start


@outlined
def read_page(
    text: Text, start: int, letters: Alphabet, page: Bytes, edges: Edges, hashes: NDArray[np.uint64]
) -> tuple[int, int]:
    """Hash the words of one page. Returns their number, and where the next page begins."""
    end = page_end(text, start, letters)
    count = find_words(page, fold(text, start, end, letters, page), edges)
    for word in range(count):
        first, last = word_span(edges, word)
        hashes[U(word)] = hash_span(page, first, last)
    return count, end
