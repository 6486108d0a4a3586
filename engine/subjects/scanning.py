"""One pass over a text, for training and classifying alike: its keywords, and the subjects that it names.

A text gives its words, their prefixes of three lengths, and pairs of neighbours. Pairs are made where a
field opens, and all through a script without spaces.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.engine.arrays import empty, handle_on, zeros
from classmark.engine.compiled import inline, kernel
from classmark.engine.fitted.features import MOST_COUNTED, REACH, READ_LIMIT, WORTH, is_unspaced, pair_key
from classmark.engine.intrinsics import prefetch, text_at
from classmark.engine.subjects.names import (
    NAME_FEATURES,
    NameIndex,
    Sightings,
    blank_sightings,
    expect_word,
    find_stops,
    forget_sightings,
    name_features,
    name_strength,
    sight_word,
)
from classmark.engine.text.alphabet import Alphabet, alphabet
from classmark.engine.text.keyword_table import filled_table, find, insert
from classmark.engine.text.tokeniser import grown
from classmark.engine.text.tokens import (
    PAGE_BYTES,
    Text,
    hash_span,
    read_page,
    word_span,
)

U = np.uint64

MOST_WORDS = 2 * REACH  # of title and text together
_PREFIXES = (4, 6, 9)  # characters
_PAIRED_BY = 6  # the prefix that stands for a word in a pair
MOST_KEYS = MOST_WORDS * (len(_PREFIXES) + 2)
_OPENING = 48  # words
_MOST_SURVEYED = 8_000_000  # keywords; one that first appears after so many is rare
_PREFIX = U(0x8EBC6AF09C88C6E2)
IS_PAIR = U(1)  # a key's lowest bit


class Scanner(NamedTuple):
    letters: Alphabet
    names: NameIndex
    seen: Sightings
    page: NDArray[np.uint8]
    edges: NDArray[np.uint32]
    hashes: NDArray[np.uint64]
    keys: NDArray[np.uint64]
    named: NDArray[np.int32]  # the subjects that the text names
    strengths: NDArray[np.float32]  # by subject; all zero between texts
    features: NDArray[np.float32]


class Scanned(NamedTuple):
    keys: int  # entries of `Scanner.keys`
    title_keys: int  # the first of them, which count twice
    words: int
    title_words: int
    sighted: int  # entries of `Sightings.sighted`
    named: int  # entries of `Scanner.named`
    read: int  # characters


def new_scanner(names: NameIndex) -> Scanner:
    subjects = len(names.spelt_starts) - 1
    scanner = Scanner(
        alphabet(),
        handle_on(names),
        handle_on(blank_sightings(names)),
        np.empty(PAGE_BYTES, np.uint8),
        np.empty(PAGE_BYTES, np.uint32),
        np.empty(PAGE_BYTES // 2, np.uint64),
        np.empty(MOST_KEYS, np.uint64),
        np.empty(subjects, np.int32),
        np.zeros(subjects, np.float32),
        np.empty(NAME_FEATURES, np.float32),
    )
    return handle_on(scanner)


@inline
def _add_word(scanner: Scanner, word: int, length: int, keys: int) -> tuple[int, np.uint64]:
    """Add the keys of a word and its prefixes. Returns the count of keys, and what the word is paired by."""
    stops = scanner.seen.stops
    scanner.keys[U(keys)] = stem = scanner.hashes[U(word)] & ~IS_PAIR
    keys += 1
    for size in _PREFIXES:
        if length >= size:
            scanner.keys[U(keys)] = key = hash_span(scanner.page, stops[0], stops[size]) & ~IS_PAIR ^ _PREFIX
            stem = key if size == _PAIRED_BY else stem
            keys += 1
    return keys, stem


@inline
def _find_named(scanner: Scanner, sighted: int) -> int:
    names, count = scanner.names, 0
    for word in scanner.seen.sighted[:sighted]:
        for entry in range(names.anchored_starts[U(word)], names.anchored_starts[U(word + 1)]):
            prefetch(names.spelt, names.spelt_starts[U(names.anchored[U(entry)])])
    for place in range(sighted):
        word = scanner.seen.sighted[U(place)]
        for entry in range(names.anchored_starts[U(word)], names.anchored_starts[U(word + 1)]):
            subject = names.anchored[U(entry)]
            if scanner.strengths[U(subject)] == 0:
                name_features(names, scanner.seen, subject, scanner.features, 0.5)
                strength = name_strength(scanner.features)
                if strength > 0:
                    scanner.named[U(count)], scanner.strengths[U(subject)] = subject, strength
                    count += 1
    return count


@inline
def scan(scanner: Scanner, title: Text, text: Text) -> Scanned:
    """Both must be free of markup. `forget_scan` readies the scanner for the next text."""
    keys = words = sighted = read = title_keys = title_words = 0
    for field in (title, text):
        title_keys, title_words = keys, words
        position, last, last_unspaced = 0, U(0), False
        while position < min(field[1], READ_LIMIT):
            count, position = read_page(
                field, position, scanner.letters, scanner.page, scanner.edges, scanner.hashes
            )
            for word in range(count):
                start, end = word_span(scanner.edges, word)
                length = find_stops(scanner.page, start, end, scanner.seen.stops)
                expect_word(scanner.names, scanner.seen.stops, scanner.page, length)
            for word in range(min(count, MOST_WORDS - words)):
                start, end = word_span(scanner.edges, word)
                length = find_stops(scanner.page, start, end, scanner.seen.stops)
                keys, stem = _add_word(scanner, word, length, keys)
                unspaced = is_unspaced(scanner.page, start, end)
                if 0 < words - title_words < _OPENING or (unspaced and last_unspaced):
                    scanner.keys[U(keys)] = pair_key(last, stem) | IS_PAIR
                    keys += 1
                words, last, last_unspaced = words + 1, stem, unspaced
                sighted = sight_word(scanner.names, scanner.seen, scanner.page, length, words, sighted)
        read += position
    return Scanned(keys, title_keys, words, title_words, sighted, _find_named(scanner, sighted), read)


@inline
def forget_scan(scanner: Scanner, scanned: Scanned) -> None:
    forget_sightings(scanner.seen, scanned.sighted)
    for place in range(scanned.named):
        scanner.strengths[U(scanner.named[U(place)])] = 0


@inline
def counted_again(count: int, key: int, scanned: Scanned) -> int:
    """A keyword's count once the text's `key`th key has been added to it."""
    return min(count + 1 + (key < scanned.title_keys), MOST_COUNTED)


@kernel
def survey(scanner: Scanner, texts: int, titles: int, count: int) -> Any:
    """A batch's distinct keys; then, as the parts of sparse matrices, its keywords and named subjects."""
    keys, counts = empty(0, np.uint64), zeros(_MOST_SURVEYED, np.uint8)
    table, distinct = filled_table(keys, 0), 0
    starts, columns, worth = zeros(count + 1, np.int64), empty(0, np.int32), empty(0, np.float32)
    firsts, named, strengths = zeros(count + 1, np.int64), empty(0, np.int32), empty(0, np.float32)
    for text in range(count):
        scanned, end = scan(scanner, text_at(titles, text), text_at(texts, text)), starts[text]
        if len(keys) < min(distinct + scanned.keys, _MOST_SURVEYED):
            keys = grown(keys, distinct + scanned.keys)
            table = filled_table(keys[:distinct], len(keys))
        columns, worth = grown(columns, end + scanned.keys), grown(worth, end + scanned.keys)
        for key in range(scanned.keys):
            number = find(table, scanner.keys[key])
            if number < 0 and distinct < _MOST_SURVEYED:
                number, keys[distinct] = distinct, scanner.keys[key]
                insert(table, keys[number], number)
                distinct += 1
            if number >= 0:
                columns[end] = number
                end += counts[number] == 0
                counts[number] = counted_again(counts[number], key, scanned)
        for entry in range(starts[text], end):
            worth[entry], counts[columns[entry]] = WORTH[counts[columns[entry]]], 0
        starts[text + 1], firsts[text + 1] = end, firsts[text] + scanned.named
        named, strengths = grown(named, firsts[text + 1]), grown(strengths, firsts[text + 1])
        for place in range(scanned.named):
            named[firsts[text] + place] = scanner.named[place]
            strengths[firsts[text] + place] = scanner.strengths[scanner.named[place]]
        forget_scan(scanner, scanned)
    end, last = starts[count], firsts[count]
    return keys[:distinct], (worth[:end], columns[:end], starts), (strengths[:last], named[:last], firsts)
