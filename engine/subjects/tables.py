"""The arrays of a subjects model, and the check that kernels can read them safely.

A keyword's vector has two parts. The sparse one lists the subjects that it was seen with. The short, dense
one places it among topics, and so also speaks for and against subjects that it was never seen with.
"""

from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from classmark.engine.compiled import inline
from classmark.engine.intrinsics import LANES, WIDE_LANES
from classmark.engine.subjects.names import NameIndex
from classmark.engine.text.keyword_table import KeywordTable, check_table

Floats = NDArray[np.float32]
Arrays = TypeVar("Arrays", bound=tuple[Any, ...])
F, U = np.float32, np.uint64

TOPICS = WIDE_LANES  # the length of the dense part
FEATURES, HIDDEN = 40, LANES  # the ranker's inputs, and its units

# An entry is a subject (17 bits), a fitted weight (8, signed), and a place in COUNTS (7).
_SUBJECT_BITS, _COUNT_BITS = 17, 7
COUNTS = np.append(np.arange(32), 32 * 1.12 ** np.arange(96)).astype(np.float32)

KEYWORD_FACTS = 4
RARITY, UNIT, PER_TEXT, TOPIC_UNIT = range(KEYWORD_FACTS)
# The first three are read for every subject that a text touches, and the rest only for its candidates.
QUICK_FACTS, SUBJECT_FACTS = 3, 8
BIAS, NAME_WEIGHT, PER_LENGTH = range(QUICK_FACTS)
LOG_SIZE, IS_UNSEEN, LOG_NAMED, RELIABILITY, NAMED_SHARE, PER_SIZE, TOPIC_SCALE, PER_TOPIC_LENGTH = range(8)


class Tables(NamedTuple):
    """Subjects are numbered from the commonest, so that those which most texts touch lie together."""

    table: KeywordTable
    starts: NDArray[np.int32]  # by keyword, into `entries`
    entries: NDArray[np.uint32]
    keyword_facts: Floats  # (keywords, KEYWORD_FACTS)
    keyword_topics: NDArray[np.int8]  # TOPICS for each of the first keywords, end to end
    quick_facts: Floats  # (subjects, QUICK_FACTS)
    subject_facts: Floats  # (subjects, SUBJECT_FACTS)
    subject_topics: NDArray[np.int8]  # (subjects, TOPICS)
    related_starts: NDArray[np.int32]  # by subject, into `related`
    related: NDArray[np.uint32]  # entries for the subjects that it was seen with
    places: NDArray[np.int32]  # by subject: its position in the taxonomy


class Ranker(NamedTuple):
    """From a candidate's features to the log odds that it applies, through one hidden layer."""

    inner: Floats  # (FEATURES, HIDDEN)
    offsets: Floats  # (HIDDEN + 1,) the last is the output's
    outer: Floats  # (HIDDEN,)
    doubt: Floats  # (1,) the share of positive log odds that held-out texts did not bear out


def packed_entries(subjects: NDArray[np.int32], counts: Floats, weights: NDArray[np.int8]) -> Any:
    steps = np.searchsorted((COUNTS[1:] + COUNTS[:-1]) / 2, counts).astype(np.uint32)
    high = weights.view(np.uint8).astype(np.uint32) << _COUNT_BITS | steps
    return high << _SUBJECT_BITS | subjects.astype(np.uint32)


def unpacked_entries(entries: NDArray[np.uint32]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Their subjects and weights."""
    return entries & (1 << _SUBJECT_BITS) - 1, entries.view(np.int32) >> _SUBJECT_BITS + _COUNT_BITS


@inline
def read_entry(entry: np.uint32) -> tuple[np.uint64, np.float32, np.float32]:
    """Its subject, its weight, and the texts that hold both the keyword and the subject."""
    count = COUNTS[U(entry) >> U(_SUBJECT_BITS) & U((1 << _COUNT_BITS) - 1)]
    return U(entry) & U((1 << _SUBJECT_BITS) - 1), F(np.int32(entry) >> _SUBJECT_BITS + _COUNT_BITS), count


@inline
def dot(floats: Floats, vector: NDArray[Any]) -> np.float32:
    """Over the length of `vector`. With a constant length, the loop would be unrolled and not vectorised."""
    total = F(0)
    for index in range(len(vector)):
        total += floats[U(index)] * F(vector[U(index)])
    return total


def frozen(arrays: Arrays) -> Arrays:
    """Read-only, as a loaded model's arrays are, so that one compiled kernel serves both."""
    views = [array.view() for array in arrays]
    for view in views:
        view.flags.writeable = False
    return type(arrays)(*views)


def _are_within(numbers: NDArray[Any], least: int, limit: int) -> bool:
    return numbers.ndim == 1 and (not len(numbers) or bool(least <= numbers.min() <= numbers.max() < limit))


def _are_runs(starts: NDArray[Any], runs: int, items: NDArray[Any], limit: int, least: int = 0) -> bool:
    in_order = starts.shape == (runs + 1,) and starts[0] == 0 and bool((np.diff(starts) >= 0).all())
    return in_order and starts[-1] == len(items) and _are_within(items, least, limit)


def check_tables(tables: Tables, names: NameIndex, ranker: Ranker, subjects: int) -> None:
    """Raise ValueError unless a kernel can read them without leaving its buffers."""
    kinds = [" ".join(array.dtype.str[1:] for array in arrays) for arrays in (tables, names, ranker)]
    if kinds != ["u8 i4 u4 f4 i1 f4 f4 i1 i4 u4 i4", "u8 i4 i4 u1 f4 i4 i4 i4 i4", "f4 f4 f4 f4"]:
        raise ValueError("the subjects' arrays have the wrong types")
    keywords, beginnings, words = len(tables.starts) - 1, len(names.begun_starts) - 1, len(names.lengths)
    check_table(tables.table, keywords)
    check_table(names.beginnings, beginnings)
    shapes: list[tuple[NDArray[Any], tuple[int, ...]]] = [
        (tables.keyword_facts, (keywords, KEYWORD_FACTS)),
        (tables.keyword_topics, (len(tables.keyword_topics) // TOPICS * TOPICS,)),
        (tables.quick_facts, (subjects, QUICK_FACTS)),
        (tables.subject_facts, (subjects, SUBJECT_FACTS)),
        (tables.subject_topics, (subjects, TOPICS)),
        (tables.places, (subjects,)),
        (names.lengths, (words,)),
        (names.weights, (words,)),
        *zip(ranker, [(FEATURES, HIDDEN), (HIDDEN + 1,), (HIDDEN,), (1,)], strict=True),
    ]
    if not (
        all(array.shape == shape and np.isfinite(array).all() for array, shape in shapes)
        and _are_within(tables.places, 0, subjects)
        and _are_runs(tables.starts, keywords, unpacked_entries(tables.entries)[0], subjects)
        and _are_runs(tables.related_starts, subjects, unpacked_entries(tables.related)[0], subjects)
        and _are_runs(names.begun_starts, beginnings, names.begun, words)
        and _are_runs(names.anchored_starts, words, names.anchored, subjects)
        and _are_runs(names.spelt_starts, subjects, names.spelt, words, least=-1)
    ):
        raise ValueError("the subjects' arrays have the wrong shape")
