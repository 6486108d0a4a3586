"""From a page of words to a posterior: the arrays that a kernel reads with, and its stages.

Each stage is a short loop of its own over the page. That lets the processor overlap the cache misses of many
keywords, which a single loop that took each word to the end would meet one after another.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.engine.compiled import inline, whole
from classmark.engine.distance import largest, posterior
from classmark.engine.fitted.features import (
    MOST_COUNTED,
    SHORT,
    WORTH,
    is_unspaced,
    pair_key,
    piece_keys,
    piece_share,
    stem_key,
    title_key,
)
from classmark.engine.intrinsics import LANES, WIDE_LANES, add_narrow, add_wide, prefetch
from classmark.engine.text.alphabet import Alphabet, alphabet
from classmark.engine.text.keyword_table import KeywordTable, bucket_of, find
from classmark.engine.text.tokens import PAGE_BYTES, Text, word_span

MOST_UNKNOWN = 256  # unknown words whose repeats a text keeps count of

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
    square: float  # the text's squared length
    has_stem: bool  # whether an unknown word began like a known one
    known: float  # the part of `square` that known keywords give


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
    added: Floats  # beside `met`: the worth that is in `sums` already
    noisy: NDArray[np.uint32]  # places in `met`
    unknown: NDArray[np.uint64]
    unknown_counts: NDArray[np.uint8]
    pieces: NDArray[np.uint64]  # of a page's unknown words
    starts: NDArray[np.int64]  # in `values`, of the rows that are about to be added
    amounts: Floats  # beside `starts`
    sums: Floats  # of the keywords' vectors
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
        "added": np.zeros(rows + 1, np.float32),
        "noisy": np.empty(rows + 1, np.uint32),
        "unknown": np.empty(MOST_UNKNOWN + 1, np.uint64),
        "unknown_counts": np.empty(MOST_UNKNOWN + 1, np.uint8),
        "pieces": np.empty(2 * PAGE_BYTES, np.uint64),  # a word has fewer than twice as many as bytes
        "starts": np.empty(rows + 2 * PAGE_BYTES, np.int64),
        "amounts": np.empty(rows + 2 * PAGE_BYTES, np.float32),
        "sums": np.zeros(classes + LANES, np.float32),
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


@inline
def add_queued(reader: Reader, count: int) -> None:
    sums, values, starts, amounts = reader.sums, reader.values, reader.starts, reader.amounts
    if len(reader.classes):
        for place in range(count):
            for entry in range(starts[place], starts[place] + reader.width):
                sums[U(reader.classes[U(entry)])] += amounts[place] * F(values[U(entry)])
        return
    wide = reader.width - reader.width % WIDE_LANES
    for lane in range(0, wide, WIDE_LANES):
        add_wide(sums, lane, values, starts, amounts, count)
    for lane in range(wide, reader.width, LANES):
        add_narrow(sums, lane, values, starts, amounts, count)


@inline
def _find_rows(reader: Reader, keys: NDArray[np.uint64], count: int) -> None:
    """Look up the first `count` keys, and leave their rows in `found`."""
    for key in range(count):
        prefetch(reader.table, bucket_of(reader.table, keys[U(key)]))
    for key in range(count):
        reader.found[U(key)] = find(reader.table, keys[U(key)]) + 1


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


@inline
def _borrow(reader: Reader, words: int, tally: ReadSoFar) -> ReadSoFar:
    """Add the vectors of the known pieces of the page's unknown words."""
    rows, unknown, square, has_stem, known = tally
    pieces = 0
    for word in range(words):
        if reader.found[U(word)]:
            continue
        place, old, new = _repeat_unknown(reader, reader.keys[word], unknown)
        unknown = min(max(unknown, place + 1), MOST_UNKNOWN)
        square += float(new * new - old * old) * reader.scales.unknown_square
        start, end = word_span(reader.edges, word)
        count = piece_keys(reader.page, start, end, reader.pieces[pieces:])
        amount = (new - old) * piece_share(count)
        for piece in range(pieces, pieces + count):
            reader.amounts[U(piece)] = amount
        pieces += count
        if rows == 0 and find(reader.table, stem_key(reader.page, start, end)) >= 0:
            has_stem = True
    _find_rows(reader, reader.pieces, pieces)
    queued = 0
    for piece in range(pieces):
        queue_row(reader, queued, whole(reader.found[U(piece)]), reader.amounts[U(piece)])
        queued += reader.found[U(piece)] != 0
    add_queued(reader, queued)
    return ReadSoFar(rows, unknown, square, has_stem, known)


@inline
def count_keys(reader: Reader, words: int, keys: int, tally: ReadSoFar) -> tuple[ReadSoFar, int]:
    """Count the rows of the first `keys` keys. Also returns how many of the first `words` have none."""
    _find_rows(reader, reader.keys, keys)
    rows, missed = tally.rows, 0
    reader.counts[0] = 1  # so that the empty row is never met for the first time
    for key in range(keys):
        row = reader.found[U(key)]
        count = reader.counts[row]
        reader.counts[row] = count + (count < MOST_COUNTED)
        reader.met[U(rows)] = row
        rows += count == 0
    for place in range(tally.rows, rows):
        start = whole(reader.met[U(place)]) * reader.width
        prefetch(reader.factors, 2 * whole(reader.met[U(place)]))
        prefetch(reader.values, start)
        prefetch(reader.values, start + reader.width - 1)
    for word in range(words):
        missed += reader.found[U(word)] == 0
    return ReadSoFar(rows, tally.unknown, tally.square, tally.has_stem, tally.known), missed


@inline
def unknown_words_matter(missed: int, words: int) -> bool:
    """A page's stray unknown word cannot sway it, and its pieces would cost as much as ten known words."""
    return missed * 16 >= words


@inline
def count_unknown(reader: Reader, words: int, missed: int, tally: ReadSoFar, borrow: bool) -> ReadSoFar:
    if missed and borrow:
        return _borrow(reader, words, tally)
    square = tally.square + missed * reader.scales.unknown_square
    return ReadSoFar(tally.rows, tally.unknown, square, tally.has_stem, tally.known)


@inline
def settle(reader: Reader, tally: ReadSoFar) -> ReadSoFar:
    """Bring the sums up to date with the counts, and work out the scores and the posterior."""
    gained, queued = F(0), 0
    for place in range(tally.rows):
        row = whole(reader.met[U(place)])
        old, new = reader.added[U(place)], WORTH[reader.counts[U(row)]]
        queue_row(reader, queued, row, new - old)
        queued += new != old
        gained += (new * new - old * old) * reader.factors[U(2 * row + 1)]
        reader.added[U(place)] = new
    add_queued(reader, queued)
    square = tally.square + float(gained)
    length = F(np.sqrt(square)) if square > 0 else F(1)
    for index in range(len(reader.scores)):
        reader.scores[U(index)] = reader.sums[U(index)] / length + reader.bias[U(index)]
    best, doubt = largest(reader.scores), F(reader.scales.doubt)
    heat = F(reader.scales.heat) * length ** F(reader.scales.power)
    for index in range(len(reader.scores)):
        gap = (best - reader.scores[U(index)]) * heat
        reader.posterior[U(index)] = -gap / (F(1) + doubt * gap) if gap < F(np.inf) else F(-np.inf)
    posterior(reader.posterior, reader.posterior)
    return ReadSoFar(tally.rows, tally.unknown, square, tally.has_stem, tally.known + float(gained))


@inline
def forget(reader: Reader, tally: ReadSoFar) -> None:
    for place in range(tally.rows):
        reader.counts[U(reader.met[U(place)])] = 0
    for place in range(tally.rows):
        reader.added[U(place)] = 0
    for index in range(len(reader.sums)):
        reader.sums[U(index)] = 0
