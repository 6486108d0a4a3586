"""From a page of words to a posterior: the arrays that a kernel reads with, and its stages.

Each stage is a short loop of its own over the page. That lets the processor overlap the cache misses of many
keywords, which a single loop that took each word to the end would meet one after another.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.engine.compiled import inline, outlined, whole
from classmark.engine.distance import largest, posterior
from classmark.engine.fitted.features import (
    MOST_COUNTED,
    MOST_PIECES,
    PIECE_SHARES,
    SHORT,
    WORTH,
    is_unspaced,
    pair_key,
    piece_keys,
    stem_key,
    title_key,
)
from classmark.engine.intrinsics import LANES, WIDE_LANES, add_double, add_narrow, add_wide, prefetch
from classmark.engine.text.alphabet import Alphabet, alphabet
from classmark.engine.text.keyword_table import KeywordTable, bucket_of, find, find_from
from classmark.engine.text.tokens import PAGE_BYTES, Text, word_span

MOST_UNKNOWN = 256  # unknown words whose repeats a text keeps count of
_CACHED_SLOTS = 2**17  # a smaller table stays near the processor by itself

Floats = NDArray[np.float32]

F, U = np.float32, np.uint64

Before = tuple[
    int, np.uint64, bool
]  # of a field so far: its words, the last one's hash, whether that is unspaced


class Scales(NamedTuple):
    unknown_square: float  # what an unknown word adds to a text's squared length
    heat: float  # this and the next two shape the posterior; see `PosteriorFit`
    power: float
    doubt: float
    threshold: float  # the confidence that `classified` takes
    rivalry: float = 0.0  # how far a further class competes with the primary one; see `standings`
    safe_magnitude: float = 0.9  # at which reading stops
    floor: float = -1e9  # the `support` at which a text is as likely to be in none of the classes
    steepness: float = 1.0


class ReadSoFar(NamedTuple):
    """How far the reading of one text has come."""

    rows: int  # entries of `Reader.met`
    unknown: int  # entries of `Reader.unknown`
    unknown_square: float  # what unknown words add to the text's squared length
    has_stem: bool  # whether an unknown word began like a known one


class Squared(NamedTuple):
    """A text's squared length."""

    total: float
    known: float  # the part that known keywords give


class Reader(NamedTuple):
    letters: Alphabet
    table: KeywordTable
    values: NDArray[np.int8]  # the vectors' rows, end to end
    classes: NDArray[np.int16]
    factors: Floats
    width: int
    class_count: int
    rest: int  # the last class, if it stands for "none of these" and is never given; or else NO_CLASS
    bias: Floats  # this, and all else that is by class, is `padded`
    thresholds: Floats
    ancestry: NDArray[np.int16]  # rows of a class and one of its ancestors, by position in the codes
    scales: Scales

    page: NDArray[np.uint8]
    edges: NDArray[np.uint32]
    keys: NDArray[np.uint64]  # a page's words, then its other keywords
    found: NDArray[np.uint32]  # the rows of `keys`, or of `pieces`
    counts: NDArray[np.uint8]  # by row; all zero between texts
    met: NDArray[np.uint32]  # the rows that the text has touched
    squares: Floats  # beside `met`: what each adds to the squared length
    unknown: NDArray[np.uint64]
    unknown_counts: NDArray[np.uint8]
    pieces: NDArray[np.uint64]  # of a page's unknown words
    starts: NDArray[np.int64]  # in `values`, of the rows that are about to be added
    amounts: Floats  # beside `starts`
    borrowed: Floats  # the sums of the pieces' vectors
    sums: Floats  # of those, and of the keywords' vectors
    scores: Floats
    posterior: Floats
    masses: Floats  # by position in the taxonomy's codes


@inline
def support(lead: Any, known: Any, posterior: Any) -> Any:
    """How well a text belongs to its class, by its lead over the mean class, its known share and posterior.

    A posterior takes for granted that the text has one of the classes, and so is high for want of rivals.
    """
    return lead * known * known + 0.5 * np.log(posterior / (1.001 - posterior))


def padded(by_class: Floats, filler: float) -> Floats:
    """With classes that can never win, up to a length at which vectorised loops leave no remainder."""
    step = 8 if len(by_class) <= 24 else 32
    return np.pad(by_class, (0, -len(by_class) % step), constant_values=filler)


def working_memory(rows: int, classes: int, codes: int) -> dict[str, object]:
    return {
        "letters": alphabet(),
        "page": np.empty(PAGE_BYTES, np.uint8),
        "edges": np.empty(PAGE_BYTES, np.uint32),
        "keys": np.empty(2 * PAGE_BYTES, np.uint64),
        "found": np.empty(2 * PAGE_BYTES, np.uint32),
        "counts": np.zeros(rows, np.uint8),
        "met": np.empty(rows + 1, np.uint32),
        "squares": np.empty(rows + 1, np.float32),
        "unknown": np.empty(MOST_UNKNOWN + 1, np.uint64),
        "unknown_counts": np.empty(MOST_UNKNOWN + 1, np.uint8),
        "pieces": np.empty(2 * PAGE_BYTES, np.uint64),  # a word has fewer than twice as many as bytes
        "starts": np.empty(rows + 2 * PAGE_BYTES, np.int64),
        "amounts": np.empty(rows + 2 * PAGE_BYTES, np.float32),
        "borrowed": np.zeros(classes + LANES, np.float32),
        "sums": np.empty(classes + LANES, np.float32),
        "scores": np.empty(classes, np.float32),
        "posterior": np.empty(classes, np.float32),
        "masses": np.empty(codes, np.float32),
    }


@inline
def add_keys(reader: Reader, words: int, field: Text, in_title: bool, before: Before) -> tuple[int, Before]:
    """Put title and pair keys after the page's `words` in `keys`, and return how many keys there are."""
    keys, count = reader.keys, words
    passed, last, last_unspaced = before
    if in_title:
        for word in range(words):
            keys[U(words + word)] = title_key(keys[U(word)])
        count += words
    is_short, is_wide = field[1] <= SHORT, field[2] > 1
    for word in range(words if is_short or is_wide else 0):
        start, end = word_span(reader.edges, word)
        unspaced = is_wide and is_unspaced(reader.page, start, end)
        keys[U(count)] = pair_key(last, keys[U(word)])
        count += (is_short & (passed + word > 0)) | (unspaced & last_unspaced)
        last, last_unspaced = keys[U(word)], unspaced
    return count, (passed + words, last, last_unspaced)


@inline
def queue_row(reader: Reader, place: int, row: int, amount: np.float32) -> None:
    reader.starts[U(place)] = row * reader.width
    reader.amounts[U(place)] = amount * reader.factors[U(2 * row)]


@outlined
def add_queued(reader: Reader, count: int, sums: Floats) -> None:
    values, starts, amounts = reader.values, reader.starts, reader.amounts
    if len(reader.classes):
        for place in range(count):
            for entry in range(starts[place], starts[place] + reader.width):
                sums[U(reader.classes[U(entry)])] += amounts[place] * F(values[U(entry)])
        return
    lane = 0
    while lane + WIDE_LANES <= reader.width:
        add_wide(sums, lane, values, starts, amounts, count)
        lane += WIDE_LANES
    if reader.width & 2 * LANES:
        add_double(sums, lane, values, starts, amounts, count)
    if reader.width & LANES:
        add_narrow(sums, reader.width - LANES, values, starts, amounts, count)


@outlined
def _find_rows(reader: Reader, keys: NDArray[np.uint64], count: int) -> None:
    """Look up the first `count` keys, and leave their rows in `found`."""
    table, found = reader.table, reader.found
    for key in range(count):
        found[U(key)] = bucket_of(table, keys[U(key)])
    for key in range(count if len(table) > _CACHED_SLOTS else 0):
        prefetch(table, found[U(key)])
    for key in range(count):
        found[U(key)] = find_from(table, U(found[U(key)]), keys[U(key)]) + 1


@inline
def _repeat_unknown(reader: Reader, key: np.uint64, known: int) -> tuple[int, np.float32, np.float32]:
    """The word's place among the unknown ones, and its worth before and after this occurrence."""
    reader.unknown[known], reader.unknown_counts[known] = key, 0
    place = 0
    while reader.unknown[U(place)] != key:
        place += 1
    count = reader.unknown_counts[place]
    reader.unknown_counts[place] = count + (count < MOST_COUNTED)
    return place, WORTH[count], WORTH[reader.unknown_counts[place]]


@outlined
def _borrow(reader: Reader, words: int, tally: ReadSoFar) -> ReadSoFar:
    """Add the vectors of the known pieces of the page's unknown words."""
    rows, unknown, square, has_stem = tally
    pieces = 0
    for word in range(words):
        if reader.found[U(word)]:
            continue
        place, old, new = _repeat_unknown(reader, reader.keys[word], unknown)
        unknown = min(max(unknown, place + 1), MOST_UNKNOWN)
        square += float(new * new - old * old) * reader.scales.unknown_square
        start, end = word_span(reader.edges, word)
        first, pieces = pieces, piece_keys(reader.page, start, end, reader.pieces, pieces)
        amount = (new - old) * PIECE_SHARES[U(pieces - first)]
        for piece in range(MOST_PIECES):  # the spare ones are overwritten
            reader.amounts[U(first + piece)] = amount
        if rows == 0 and find(reader.table, stem_key(reader.page, start, end)) >= 0:
            has_stem = True
    _find_rows(reader, reader.pieces, pieces)
    queued = 0
    for piece in range(pieces):
        queue_row(reader, queued, whole(reader.found[U(piece)]), reader.amounts[U(piece)])
        queued += reader.found[U(piece)] != 0
    add_queued(reader, queued, reader.borrowed)
    return ReadSoFar(rows, unknown, square, has_stem)


@outlined
def count_keys(reader: Reader, words: int, keys: int, tally: ReadSoFar) -> tuple[ReadSoFar, int]:
    """Count the rows of the first `keys` keys. Also returns how many of the first `words` have none."""
    _find_rows(reader, reader.keys, keys)
    rows, missed = tally.rows, 0
    reader.counts[0] = 1  # so that the empty row is never met for the first time
    for key in range(keys):
        row = reader.found[U(key)]
        prefetch(reader.factors, 2 * whole(row))  # for `settle`. They arrive while we count.
        prefetch(reader.values, reader.width * whole(row))
        count = reader.counts[row]
        reader.counts[row] = count + (count < MOST_COUNTED)
        reader.met[U(rows)] = row
        rows += count == 0
    for word in range(words):
        missed += reader.found[U(word)] == 0
    return ReadSoFar(rows, tally.unknown, tally.unknown_square, tally.has_stem), missed


@inline
def unknown_words_matter(missed: int, words: int) -> bool:
    """A page's stray unknown word cannot sway it, and its pieces would cost as much as ten known words."""
    return missed * 16 >= words


@inline
def count_unknown(reader: Reader, words: int, missed: int, tally: ReadSoFar, borrow: bool) -> ReadSoFar:
    if missed and borrow:
        return _borrow(reader, words, tally)
    square = tally.unknown_square + missed * reader.scales.unknown_square
    return ReadSoFar(tally.rows, tally.unknown, square, tally.has_stem)


@inline
def score(reader: Reader, length: np.float32) -> None:
    scale = F(1) / length
    for index in range(len(reader.scores)):
        reader.scores[U(index)] = reader.sums[U(index)] * scale + reader.bias[U(index)]


@outlined
def settle(reader: Reader, tally: ReadSoFar) -> Squared:
    """Work out the sums, the scores and the posterior from the counts. The rows of `met` stay queued."""
    known = F(0)
    for place in range(tally.rows):
        row = whole(reader.met[U(place)])
        prefetch(reader.values, row * reader.width + reader.width - 1)  # a wide row's other end
        worth = WORTH[reader.counts[U(row)]]
        queue_row(reader, place, row, worth)
        reader.squares[U(place)] = square = worth * worth * reader.factors[U(2 * row + 1)]
        known += square
    for index in range(len(reader.sums)):
        reader.sums[U(index)] = reader.borrowed[U(index)]
    add_queued(reader, tally.rows, reader.sums)
    total = tally.unknown_square + float(known)
    length = F(np.sqrt(total)) if total > 0 else F(1)
    heat = F(reader.scales.heat) * length ** F(reader.scales.power)
    score(reader, length)
    best, doubt = largest(reader.scores), F(reader.scales.doubt)
    for index in range(len(reader.scores)):
        gap = (best - reader.scores[U(index)]) * heat
        reader.posterior[U(index)] = -gap / (F(1) + doubt * gap) if gap < F(np.inf) else F(-np.inf)
    posterior(reader.posterior, reader.posterior)
    return Squared(total, np.float64(known))


@inline
def forget(reader: Reader, tally: ReadSoFar) -> None:
    for place in range(tally.rows):
        reader.counts[U(reader.met[U(place)])] = 0
    for index in range(len(reader.borrowed)):
        reader.borrowed[U(index)] = 0
