"""The subjects' names as evidence: which of them a text holds, and how nearly.

Two words match by the beginning that they share, which serves inflected languages with no stemmer. A name
matches by the share of its words that do, the rare ones counting most.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.engine.arrays import empty, handle_on
from classmark.engine.compiled import inline, kernel, whole
from classmark.engine.intrinsics import prefetch
from classmark.engine.text.keyword_table import KeywordTable, bucket_of, build_table, find
from classmark.engine.text.tokens import Bytes, character_size, hash_span
from classmark.engine.text.vocabulary import Vocabulary, read_vocabulary

F, U = np.float32, np.uint64

LONGEST = 48  # characters of a word that count
_SHORTEST, _LONGEST_ENDING = 3, 3  # characters that two words must share, and that a name's word may add
_LEAST_LIKENESS = 0.6
_END = -1  # of a name, among its subject's words
_QUALIFIER = re.compile(r"\s+\([^()]*\)$")  # no text says "Mercury (planet)"

# What a text has shown of one word of a name. Likeness is the share of two words' characters that agree.
SIGHTING = np.dtype(
    [
        ("places", np.uint64),  # a bit for each position, modulo 64
        ("likeness", np.float32),  # of its best match; 0 if it has none
        ("count", np.float32),  # exact matches count 1, and others less
        ("first", np.int32),  # position
        ("last", np.int32),
        ("lag", np.float32),  # how much better that word of the text fits another name's word
        ("name_ending", np.uint8),  # characters of each that the match leaves over
        ("text_ending", np.uint8),
    ],
    align=True,
)
NAME_FEATURES = 14
COVERAGE, _WORST, _COUNT, _EARLINESS, _LAG, _NAME_ENDING, _TEXT_ENDING = range(7)
_BREVITY, _IN_ORDER, _FOUND, _MISSING, PREFERRED, FIRST_PLACE, _NAMES = range(7, NAME_FEATURES)


class NameIndex(NamedTuple):
    beginnings: KeywordTable
    begun_starts: NDArray[np.int32]  # by row of `beginnings`, into `begun`
    begun: NDArray[np.int32]  # the words that begin so
    lengths: NDArray[np.uint8]  # by word
    weights: NDArray[np.float32]
    anchored_starts: NDArray[np.int32]  # by word, into `anchored`
    anchored: NDArray[np.int32]  # the subjects that have a name whose rarest word it is
    spelt_starts: NDArray[np.int32]  # by subject, into `spelt`
    spelt: NDArray[np.int32]  # each name's words and then _END, the preferred name first


class Sightings(NamedTuple):
    """Working memory, blank between texts."""

    words: NDArray[np.void]  # a SIGHTING for each word of the index
    sighted: NDArray[np.int32]  # those that the text has shown
    fresh: NDArray[np.int32]  # (word, shared characters) for one word of the text, end to end
    stops: NDArray[np.int64]  # where that word's first n characters end


def blank_sightings(index: NameIndex) -> Sightings:
    words = len(index.lengths)
    return Sightings(
        np.zeros(words, SIGHTING),
        np.empty(words, np.int32),
        np.empty(2 * words, np.int32),
        np.empty(LONGEST + 1, np.int64),
    )


@inline
def find_stops(spellings: Bytes, start: int, end: int, stops: NDArray[np.int64]) -> int:
    """Fill `stops` for one word, and return its length in characters."""
    length, stops[0] = 0, start
    while start < end and length < LONGEST:
        start += character_size(spellings, start)
        length += 1
        stops[U(length)] = start
    return length


@inline
def _least_shared(length: int) -> int:
    return max(min(length, _SHORTEST), (length - 1) // 2)


@inline
def expect_word(index: NameIndex, stops: NDArray[np.int64], page: Bytes, length: int) -> None:
    """Start fetching what `sight_word` will look up. Done for a whole page, the cache misses overlap."""
    for shared in range(_least_shared(length), length + 1):
        prefetch(index.beginnings, bucket_of(index.beginnings, hash_span(page, stops[0], stops[U(shared)])))


@inline
def sight_word(index: NameIndex, seen: Sightings, page: Bytes, length: int, place: int, sighted: int) -> int:
    """Match the word that `seen.stops` holds, at this `place` from 1. Returns the new count of `sighted`."""
    fresh, best = 0, F(0)
    for shared in range(length, _least_shared(length) - 1, -1):
        row = find(index.beginnings, hash_span(page, seen.stops[0], seen.stops[U(shared)]))
        if row < 0:
            continue
        for entry in range(index.begun_starts[U(row)], index.begun_starts[U(row + 1)]):
            word = index.begun[U(entry)]
            likeness = F(2 * shared) / F(length + index.lengths[U(word)])
            if likeness >= _LEAST_LIKENESS and seen.words[U(word)].last != place:
                seen.words[U(word)].last = place
                seen.fresh[U(fresh)], seen.fresh[U(fresh + 1)] = word, shared
                fresh, best = fresh + 2, max(best, likeness)
    for entry in range(0, fresh, 2):
        word, shared = seen.fresh[U(entry)], seen.fresh[U(entry + 1)]
        sighting, likeness = seen.words[U(word)], F(2 * shared) / F(length + index.lengths[U(word)])
        if sighting.likeness == 0:
            prefetch(index.anchored, index.anchored_starts[U(word)])
            seen.sighted[U(sighted)], sighting.first = word, place
            sighted += 1
        if likeness > sighting.likeness:
            sighting.likeness, sighting.lag = likeness, best - likeness
            sighting.name_ending, sighting.text_ending = index.lengths[U(word)] - shared, length - shared
        sighting.count += likeness * likeness * likeness * likeness
        sighting.places |= U(1) << U(place & 63)
    return sighted


@inline
def forget_sightings(seen: Sightings, sighted: int) -> None:
    for place in range(sighted):
        sighting = seen.words[U(seen.sighted[U(place)])]
        sighting.places = sighting.last = sighting.likeness = sighting.count = 0


@inline
def _describe(index: NameIndex, seen: Sightings, start: int, end: int, features: NDArray[np.float32]) -> None:
    worst, count, first, lag, name_ending, text_ending = F(1), F(1e9), 0, F(0), 0, 0
    run = ~U(0)  # the places at which the words so far end, in order
    for entry in range(start, end):
        sighting = seen.words[U(index.spelt[U(entry)])]
        worst, run = min(worst, sighting.likeness), (run << U(1) | run >> U(63)) & sighting.places
        if sighting.likeness > 0:
            count, first, lag = min(count, sighting.count), max(first, sighting.first), max(lag, sighting.lag)
            name_ending = max(name_ending, whole(sighting.name_ending))
            text_ending = max(text_ending, whole(sighting.text_ending))
    features[_WORST], features[_COUNT], features[_LAG] = worst, np.log(F(1) + count), lag
    features[FIRST_PLACE], features[_EARLINESS] = first, F(1) / np.sqrt(F(first))
    features[_NAME_ENDING], features[_TEXT_ENDING] = name_ending, text_ending
    features[_BREVITY], features[_IN_ORDER] = F(1) / F(end - start), run != 0 and end - start > 1


@inline
def name_features(
    index: NameIndex, seen: Sightings, subject: int, features: NDArray[np.float32], least: float
) -> None:
    """Fill NAME_FEATURES from the subject's best name, if the text covers over `least` of it."""
    for feature in range(NAME_FEATURES):
        features[U(feature)] = 0
    first = start = whole(index.spelt_starts[U(subject)])
    best_start, best_end, total, found = 0, 0, F(0), F(0)
    for entry in range(first, index.spelt_starts[U(subject + 1)]):
        word = index.spelt[U(entry)]
        if word != _END:
            total += index.weights[U(word)]
            found += index.weights[U(word)] * seen.words[U(word)].likeness
            continue
        features[_NAMES] += found > F(0.8) * total and features[_NAMES] < 3
        if found > features[COVERAGE] * total:
            features[COVERAGE], features[_FOUND], features[_MISSING] = found / total, found, total - found
            best_start, best_end, features[PREFERRED] = start, entry, start == first
        start, total, found = entry + 1, F(0), F(0)
    if features[COVERAGE] > least:
        _describe(index, seen, best_start, best_end, features)


@inline
def name_strength(features: NDArray[np.float32]) -> np.float32:
    """Near 1 for a name that a text holds once, and 0 or less for one that it holds only half of."""
    form = F(1) if features[_BREVITY] == 1 else F(1.3) if features[_IN_ORDER] else F(0.7)
    return F((F(2) * features[COVERAGE] - F(1)) * (F(0.65) + F(0.5) * features[_COUNT]) * form)


@kernel
def _beginnings(words: Vocabulary) -> Any:
    """The key of each beginning by which a word may be matched, whose it is, and the words' lengths."""
    lengths, stops = empty(len(words.hashes), np.uint8), empty(LONGEST + 1, np.int64)
    keys = empty(len(lengths) * (_LONGEST_ENDING + 1), np.uint64)
    owners, count = empty(len(keys), np.int32), 0
    for word in range(len(lengths)):
        lengths[word] = length = find_stops(words.spellings, words.edges[word], words.edges[word + 1], stops)
        least = max(min(length, _SHORTEST), length - _LONGEST_ENDING, (3 * length + 4) // 5)
        for shared in range(least, length + 1):
            keys[count], owners[count] = hash_span(words.spellings, stops[0], stops[shared]), word
            count += 1
    return keys[:count], owners[:count], lengths


def starts_of(sizes: NDArray[np.integer]) -> NDArray[np.int32]:
    """Where each of some runs of these sizes starts, and where the last one ends."""
    return np.append(0, np.cumsum(sizes)).astype(np.int32)


def index_names(names: Sequence[Sequence[str]]) -> NameIndex:
    """`names` has each subject's, the preferred one first. One that needs a qualifier is not preferred."""
    names = [["", *some] if _QUALIFIER.search(some[0]) else some for some in names]
    words = read_vocabulary(_QUALIFIER.sub("", name) for some in names for name in some)
    keys, owners, lengths = _beginnings(handle_on(words))
    distinct, rows, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    uses, per_name = np.bincount(words.numbers), np.diff(words.starts)
    weights = (np.log1p(len(per_name) / uses) * np.minimum(lengths, 6) / 50).astype(np.float32)

    first_names = starts_of(np.array(list(map(len, names))))
    subjects = np.repeat(np.arange(len(names)), np.diff(first_names))[per_name > 0]
    by_weight = np.lexsort((-weights[words.numbers], np.repeat(np.arange(len(per_name)), per_name)))
    rarest = words.numbers[by_weight[words.starts[:-1][per_name > 0]]]
    anchors, anchored = np.divmod(np.unique(rarest.astype(np.int64) * len(names) + subjects), len(names))
    return NameIndex(
        build_table(distinct),
        starts_of(sizes),
        owners[np.argsort(rows, kind="stable")],
        lengths,
        weights,
        starts_of(np.bincount(anchors, minlength=len(lengths))),
        anchored.astype(np.int32),
        (words.starts[first_names] + first_names).astype(np.int32),
        np.insert(words.numbers, words.starts[1:], _END),
    )
