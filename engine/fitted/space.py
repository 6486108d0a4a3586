"""The vector space that is fitted in: training texts as a matrix of keywords, chosen and weighted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from classmark.engine.arrays import empty, handle_on, zeros
from classmark.engine.compiled import in_python, kernel
from classmark.engine.errors import ClassmarkError
from classmark.engine.fitted.features import (
    MOST_COUNTED,
    MOST_PIECES,
    PIECE_SHARES,
    SHORT,
    WORTH,
    is_unspaced,
    pair_key,
    piece_keys,
    title_key,
)
from classmark.engine.text.keyword_table import KeywordTable, build_table, find
from classmark.engine.text.tokeniser import grown
from classmark.engine.text.vocabulary import Vocabulary

MOST_PAIRS = 300_000
MOST_OCCURRENCES = 2**31 - 1

TITLE_WEIGHT, PAIR_WEIGHT, UNSPACED_WEIGHT = 0.7, 0.8, 1.0
MOST_FEATURES = 500_000
SMALL_CLASS = 20  # texts
# Pieces help rare words most, and cost most for common ones: the rarest words get them, up to this many uses.
MOST_PIECE_USES = 16_000_000


@dataclass(frozen=True)
class KeywordCounts:
    """Keywords are numbered in four runs: words, title words, pairs, pieces."""

    vocabulary: Vocabulary  # text i is entry 2i + 1, and its title entry 2i
    pairs: NDArray[np.int32]  # (pairs, 2) word numbers
    unspaced: NDArray[np.bool_]  # (pairs,)
    keys: NDArray[np.uint64]
    worth: sparse.csr_array  # (texts, keywords): what each keyword counts for in each text
    pieces: sparse.csr_array  # (keywords, keywords): each word's share in its pieces

    @property
    def first_title_word(self) -> int:
        return len(self.vocabulary.hashes)

    @property
    def first_pair(self) -> int:
        return 2 * self.first_title_word

    @property
    def first_piece(self) -> int:
        return self.first_pair + len(self.pairs)

    def spell(self, keyword: int) -> str:
        """A word or a pair, as people would write it."""
        if keyword < self.first_title_word:
            return self.vocabulary.spell(keyword)
        pair = keyword - self.first_pair
        return ("" if self.unspaced[pair] else " ").join(map(self.vocabulary.spell, self.pairs[pair]))


def _ends_pair(words: Vocabulary, unspaced: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """For each word of each text: whether it makes a pair with the word before."""
    sizes = np.diff(words.starts)
    paired = np.repeat(words.lengths <= SHORT, sizes)
    if unspaced.any():
        alone = unspaced[words.numbers]
        paired[1:] |= alone[:-1] & alone[1:]
    paired[words.starts[:-1][sizes > 0]] = False
    return paired


def _useful_pairs(
    words: Vocabulary, paired: NDArray[np.bool_], unspaced: NDArray[np.bool_]
) -> NDArray[np.int32]:
    """Those that recur, and all in unspaced scripts, where a pair is what a word is elsewhere."""
    joined = words.numbers[:-1][paired[1:]].astype(np.int64) << 32 | words.numbers[paired]
    distinct, counts = np.unique(joined, return_counts=True)
    useful = (counts > 1) | unspaced[distinct >> 32] & unspaced[distinct & 0xFFFFFFFF]
    distinct, counts = distinct[useful], counts[useful]
    commonest = distinct[np.argsort(-counts, kind="stable")[:MOST_PAIRS]]
    return np.stack([commonest >> 32, commonest & 0xFFFFFFFF], axis=1).astype(np.int32)


@kernel
def _keys(words: Vocabulary, pairs: NDArray[np.int32]) -> Any:
    """The keys of words, title words and pairs; then each word's pieces, as the parts of a sparse matrix."""
    size = len(words.hashes)
    keys = empty(2 * size + len(pairs), np.uint64)
    for pair in range(len(pairs)):
        keys[2 * size + pair] = pair_key(words.hashes[pairs[pair, 0]], words.hashes[pairs[pair, 1]])
    pieces, starts, count = empty(0, np.uint64), zeros(size + 1, np.int32), 0
    for word in range(size):
        keys[word], keys[size + word] = words.hashes[word], title_key(words.hashes[word])
        pieces = grown(pieces, count + MOST_PIECES)
        count = starts[word + 1] = piece_keys(
            words.spellings, words.edges[word], words.edges[word + 1], pieces, count
        )
    return keys, pieces[:count], starts


@kernel
def _worth(
    words: Vocabulary, paired: NDArray[np.bool_], pairs: KeywordTable, keywords: int, room: int
) -> Any:
    size, texts = len(words.hashes), len(words.starts) // 2
    columns, values = empty(room, np.int32), empty(room, np.float32)
    starts, seen = zeros(texts + 1, np.int32), zeros(keywords, np.int32)
    end = 0
    for text in range(texts):
        for at in range(words.starts[2 * text], words.starts[2 * text + 2]):
            word = np.int64(words.numbers[at])
            pair = (
                find(pairs, pair_key(words.hashes[words.numbers[at - 1]], words.hashes[word]))
                if paired[at]
                else -1
            )
            in_title = at < words.starts[2 * text + 1]
            for keyword in (word, size + word if in_title else -1, 2 * size + pair if pair >= 0 else -1):
                if keyword >= 0:
                    columns[end] = keyword
                    end += seen[keyword] == 0
                    seen[keyword] += 1
        for entry in range(starts[text], end):
            values[entry] = WORTH[min(seen[columns[entry]], MOST_COUNTED)]
            seen[columns[entry]] = 0
        starts[text + 1] = end
    return values[:end], columns[:end], starts


def count_keywords(words: Vocabulary) -> KeywordCounts:
    unspaced = in_python(is_unspaced)(words.spellings, words.edges[:-1], words.edges[1:])
    paired = _ends_pair(words, unspaced)
    room = len(words.numbers) + int(np.diff(words.starts)[::2].sum()) + int(np.count_nonzero(paired))
    if room > MOST_OCCURRENCES:
        raise ClassmarkError(f"The texts hold over {MOST_OCCURRENCES:,} keywords in all. Train on a sample.")
    pairs = _useful_pairs(words, paired, unspaced)
    whole, pieces, starts = _keys(handle_on(words), pairs)
    sizes = np.diff(starts)
    distinct, columns = np.unique(pieces, return_inverse=True)
    keys = np.concatenate([whole, distinct])
    pair_table = build_table(whole[2 * len(words.hashes) :])
    worth = sparse.csr_array(
        _worth(handle_on(words), paired, pair_table, len(keys), room), (len(words.starts) // 2, len(keys))
    )
    shared = sparse.csr_array(
        (np.repeat(PIECE_SHARES[sizes], sizes), (columns + len(whole)).astype(np.int32), starts),
        (len(words.hashes), len(keys)),
    )
    shared.resize(len(keys), len(keys))
    return KeywordCounts(words, pairs, np.asarray(unspaced[pairs].all(axis=1)), keys, worth, shared)


@dataclass(frozen=True)
class Space:
    keywords: NDArray[np.intp]  # those that are features, commonest first
    frequency: NDArray[np.float64]  # (keywords,) the texts that hold each
    claims: NDArray[np.float64]  # (keywords,) to a place in the model
    features: sparse.csr_array  # (keywords, features): a keyword's own weight, and its pieces'
    squares: NDArray[np.float32]  # (keywords,) what each adds to a text's squared length
    unknown_square: float
    texts: sparse.csr_array  # (texts, features), each divided by its length
    lengths: NDArray[np.float32]

    def known_shares(self, worth: sparse.csr_array) -> NDArray[np.float32]:
        """Of each text's squared length, the share that comes from keywords that are features."""
        squares = worth.power(2)
        known = squares[:, self.keywords] @ self.squares[self.keywords]
        return np.asarray(known / np.maximum(squares @ self.squares, 1e-9), np.float32)


@kernel
def _class_frequencies(
    starts: Any, columns: Any, by_class: Any, primary: Any, prior: Any, keywords: int
) -> Any:
    """For each keyword: the texts that hold it, and two sums over classes that give its power."""
    frequency, within = zeros(keywords, np.float64), zeros(keywords, np.int32)
    surprise, covered = zeros(keywords, np.float64), zeros(keywords, np.float64)
    met, count = empty(keywords + 1, np.int32), 0
    for place, text in enumerate(by_class):
        for entry in range(starts[text], starts[text + 1]):
            met[count] = columns[entry]
            count += within[columns[entry]] == 0
            within[columns[entry]] += 1
        if place + 1 == len(by_class) or primary[by_class[place + 1]] != primary[text]:
            share = prior[primary[text] + 1]
            for keyword in met[:count]:
                smoothed = within[keyword] + 2 * share
                frequency[keyword] += within[keyword]
                surprise[keyword] += smoothed * np.log(smoothed / share)
                covered[keyword] += share
                within[keyword] = 0
            count = 0
    return frequency, surprise, covered


def _frequency_and_power(counts: KeywordCounts, primary: NDArray[np.int32], rows: NDArray[np.intp]) -> Any:
    """Power is how far a keyword's classes diverge from all texts': near 1 if it has one class alone."""
    prior = np.bincount(primary[rows] + 1, minlength=2) / len(rows)
    by_class = rows[np.argsort(primary[rows], kind="stable")]
    worth = counts.worth
    frequency, surprise, covered = _class_frequencies(
        worth.indptr, worth.indices, by_class, primary, prior, len(counts.keys)
    )
    divergence = (surprise + (1 - covered) * 2 * np.log(2)) / (frequency + 2) - np.log(frequency + 2)
    power = np.maximum(divergence, 0) / max(-(prior * np.log(prior + 1e-12)).sum(), 1e-3)
    holds = counts.pieces.sign().T
    piece_frequency = holds @ frequency
    power += holds @ (frequency * power) / np.maximum(piece_frequency, 1)
    return np.minimum(frequency + piece_frequency, len(rows)), power


def _claims_of_small_classes(
    counts: KeywordCounts, primary: NDArray[np.int32], rows: NDArray[np.intp]
) -> Any:
    """All the keywords of a small class are rare, and would be the first to be dropped for room."""
    sizes = np.bincount(primary[rows] + 1)[primary[rows] + 1]
    small = sizes < SMALL_CLASS
    return counts.worth[rows[small]].sign().T @ (SMALL_CLASS / sizes[small] - 1)


def _with_pieces(counts: KeywordCounts, frequency: NDArray[np.float64]) -> NDArray[np.bool_]:
    rarest = np.argsort(frequency, kind="stable")
    affordable = np.zeros(len(frequency), np.bool_)
    affordable[rarest] = np.cumsum((frequency * np.diff(counts.pieces.indptr))[rarest]) <= MOST_PIECE_USES
    return affordable


def _lengths(worth: sparse.csr_array, squares: NDArray[np.float32]) -> NDArray[np.float32]:
    totals = sparse.csr_array((worth.data**2, worth.indices, worth.indptr), worth.shape) @ squares
    return np.where(totals > 0, np.sqrt(totals), np.float32(1))


def span_space(counts: KeywordCounts, primary: NDArray[np.int32], rows: NDArray[np.intp]) -> Space:
    """The space that the texts `rows` give, with every text placed in it."""
    frequency, power = _frequency_and_power(counts, primary, rows)
    weights = (np.log((len(rows) + 1) / (frequency + 1)) + 1) * 2 * (power + 0.05) ** 0.3
    unknown_square = float(np.log(len(rows) + 1) + 1) ** 2
    weights[counts.first_title_word : counts.first_pair] *= TITLE_WEIGHT
    pairs = slice(counts.first_pair, counts.first_piece)
    weights[pairs] *= np.where(counts.unspaced, UNSPACED_WEIGHT, PAIR_WEIGHT)

    pieces = sparse.diags_array(_with_pieces(counts, frequency), dtype=np.float32) @ counts.pieces
    usable = frequency > 0
    usable[pairs] &= (frequency[pairs] > 1) | counts.unspaced
    usable[counts.first_piece :] &= (pieces.T @ frequency)[counts.first_piece :] > 0
    keywords = np.flatnonzero(usable)
    claims = frequency + _claims_of_small_classes(counts, primary, rows)
    keywords = keywords[np.argsort(-claims[keywords], kind="stable")[:MOST_FEATURES]]

    own = sparse.diags_array(weights.astype(np.float32), format="csr")[:, keywords]
    features = own + pieces @ own
    squares = features.power(2).sum(axis=1).astype(np.float32)
    words = slice(counts.first_title_word)
    squares[words] = np.where(np.diff(own.indptr)[words], squares[words], unknown_square)
    worth = counts.worth
    lengths = _lengths(worth, squares)
    texts = worth @ features
    texts.data /= np.repeat(lengths, np.diff(texts.indptr))
    return Space(keywords, frequency, claims, features, squares, unknown_square, texts, lengths)
