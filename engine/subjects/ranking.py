"""The kernel: add up a text's keyword vectors, take the best subjects as candidates, and weigh each one.

The sums say which subjects are worth a look. What they are worth beside a name, a subject's size or its
company differs between collections, so a small ranker, fitted on held-out texts, has the last word.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.engine.compiled import Handle, inline, kernel, whole
from classmark.engine.distance import direction, largest
from classmark.engine.fitted.features import WORTH
from classmark.engine.intrinsics import add_narrow, add_wide, prefetch, text_at
from classmark.engine.result import CLASSIFIED, LOW_CONFIDENCE, MOST_OTHERS, MOST_RANKED, Decisions
from classmark.engine.subjects import tables as t
from classmark.engine.subjects.names import COVERAGE, FIRST_PLACE, NAME_SIGNS, NameIndex, name_signs
from classmark.engine.subjects.scanning import (
    MOST_KEYS,
    Scanned,
    Scanner,
    counted_again,
    forget_scan,
    new_scanner,
    scan,
)
from classmark.engine.subjects.tables import HIDDEN, SIGNS, TOPICS, Floats, Ranker, Tables, read_entry
from classmark.engine.text.keyword_table import bucket_of, find
from classmark.engine.text.tokens import Text

F, U = np.float32, np.uint64

CANDIDATES = MOST_RANKED
NEGATIVES_POWER = 0.75  # training draws wrong subjects by their size to this power, which topic scores undo
_CENTROID_WEIGHT = 3.0  # in choosing candidates
_LEADERS = 8  # the candidates whose company counts
_BINS, _BINS_A_UNIT = 384, 24  # of the histogram that sorts scores

# A subject's sums, which are its first signs: fitted weights, the share of each keyword's texts that have
# the subject, that share squared, and the cosine with the subject's centroid.
_SUMS = 4
FITTED, _SHARE, _SQUARE, CENTROID = range(_SUMS)
NAMED, _TRUSTED_NAME, _COMPANY, _STANDING, _RANK, _MASS, _LENGTH, _IN_TITLE = range(_SUMS, 12)
_TOPIC, _TOPIC_COSINE = 12, 13
_FACTS = 14  # the first five of the subject's
_COMPARED = (_SHARE, _SQUARE, CENTROID)
_RATIOS = 19  # of those to the best candidate's
_LAGGED = (FITTED, _TOPIC, _TOPIC_COSINE, NAMED)
_LAGS = 22  # of those behind the best candidate's
_NAME = SIGNS - NAME_SIGNS


class Thresholds(NamedTuple):
    """Probabilities. One over 1 is never reached."""

    classified: float  # of the likeliest subject
    further: float  # of any other, to be among the codes


class Weigher(NamedTuple):
    tables: Tables
    ranker: Ranker
    thresholds: Thresholds
    scanner: Scanner

    counts: NDArray[np.uint8]  # by keyword; all zero between texts, as `sums` and `seats` are
    met: NDArray[np.int32]  # the keywords that the text holds
    amounts: Floats  # beside `met`
    topic_starts: NDArray[np.int64]  # of those that have a dense part
    topic_amounts: Floats
    topics: Floats  # the text's
    sums: Floats  # (subjects, _SUMS)
    seats: NDArray[np.uint8]  # by subject: 1 once it is touched, and 2 + i once it is candidate i
    touched: NDArray[np.int32]
    scores: Floats  # beside `touched`
    binned: NDArray[np.int32]  # beside `scores`
    bins: NDArray[np.int32]
    candidates: NDArray[np.int32]
    signs: Floats  # (CANDIDATES, SIGNS)
    odds: Floats  # beside `candidates`, in logarithms
    inner_starts: NDArray[np.int64]  # of the rows of `ranker.inner`
    hidden: Floats


def new_weigher(tables: Tables, names: NameIndex, ranker: Ranker, thresholds: Thresholds) -> Weigher:
    keywords, subjects = len(tables.keyword_facts), len(tables.places)
    most = min(keywords, MOST_KEYS) + 1
    return Weigher(
        t.frozen(tables),
        t.frozen(ranker),
        thresholds,
        new_scanner(t.frozen(names)),
        counts=np.zeros(keywords, np.uint8),
        met=np.empty(most, np.int32),
        amounts=np.empty(most, np.float32),
        topic_starts=np.empty(most, np.int64),
        topic_amounts=np.empty(most, np.float32),
        topics=np.empty(TOPICS, np.float32),
        sums=np.zeros((subjects, _SUMS), np.float32),
        seats=np.zeros(subjects, np.uint8),
        touched=np.empty(subjects + 1, np.int32),
        scores=np.empty(subjects, np.float32),
        binned=np.empty(subjects, np.int32),
        bins=np.empty(_BINS, np.int32),
        candidates=np.empty(CANDIDATES, np.int32),
        signs=np.empty((CANDIDATES, SIGNS), np.float32),
        odds=np.empty(CANDIDATES, np.float32),
        inner_starts=np.arange(SIGNS) * HIDDEN,
        hidden=np.empty(HIDDEN, np.float32),
    )


@inline
def _meet_keywords(weigher: Weigher, scanned: Scanned) -> int:
    """Fill `met`, and `amounts` so that their squares add up to 1. Returns how many there are."""
    tables, keys, met, square = weigher.tables, weigher.scanner.keys, 0, F(0)
    for key in range(scanned.keys):
        prefetch(tables.table, bucket_of(tables.table, keys[U(key)]))
    for key in range(scanned.keys):
        row = find(tables.table, keys[U(key)])
        if row >= 0:
            prefetch(tables.starts, row)
            prefetch(tables.keyword_facts, row * t.KEYWORD_FACTS)
            weigher.met[U(met)] = row
            met += weigher.counts[U(row)] == 0
            weigher.counts[U(row)] = counted_again(weigher.counts[U(row)], key, scanned)
    for place in range(met):
        row = whole(weigher.met[U(place)])
        for entry in range(tables.starts[U(row)], tables.starts[U(row + 1)], 16):
            prefetch(tables.entries, entry)
        prefetch(tables.keyword_topics, row * TOPICS)
        amount = WORTH[weigher.counts[U(row)]] * tables.keyword_facts[U(row), t.RARITY]
        weigher.amounts[U(place)], weigher.counts[U(row)] = amount, 0
        square += amount * amount
    for place in range(met):
        weigher.amounts[U(place)] /= np.sqrt(square)
    return met


@inline
def _add_sparse(weigher: Weigher, met: int, named: int) -> int:
    """Fill `sums`, and return how many subjects the keywords and names have `touched`."""
    tables, sums, seats, touched = weigher.tables, weigher.sums, weigher.seats, named
    for place in range(named):
        weigher.touched[U(place)] = weigher.scanner.named[U(place)]
        seats[U(weigher.touched[U(place)])] = 1
    for place in range(met):
        row, amount = U(weigher.met[U(place)]), weigher.amounts[U(place)]
        fitted, per_text = amount * tables.keyword_facts[row, t.UNIT], tables.keyword_facts[row, t.PER_TEXT]
        central = amount * tables.keyword_facts[row, t.RARITY]
        for entry in range(tables.starts[row], tables.starts[row + U(1)]):
            subject, weight, count = read_entry(tables.entries[U(entry)])
            weigher.touched[U(touched)] = subject
            touched += seats[subject] == 0
            seats[subject], share = 1, count * per_text
            sums[subject, FITTED] += fitted * weight
            sums[subject, _SHARE] += amount * share
            sums[subject, _SQUARE] += amount * share * share
            sums[subject, CENTROID] += central * count
    return touched


@inline
def _add_dense(weigher: Weigher, met: int) -> np.float32:
    """Fill `topics`, and return their length."""
    tables, count = weigher.tables, 0
    for place in range(met):
        row = whole(weigher.met[U(place)])
        weigher.topic_starts[U(count)] = row * TOPICS
        weigher.topic_amounts[U(count)] = (
            weigher.amounts[U(place)] * tables.keyword_facts[U(row), t.TOPIC_UNIT]
        )
        count += row * TOPICS < len(tables.keyword_topics)
    for topic in range(TOPICS):
        weigher.topics[U(topic)] = 0
    add_wide(weigher.topics, 0, tables.keyword_topics, weigher.topic_starts, weigher.topic_amounts, count)
    return F(np.sqrt(t.dot(weigher.topics, weigher.topics) + F(1e-12)))


@inline
def _choose_candidates(weigher: Weigher, touched: int) -> int:
    """Seat the best subjects by a counting sort, with their scores in `odds`. Returns how many."""
    sums, facts, scores, bins = weigher.sums, weigher.tables.quick_facts, weigher.scores, weigher.bins
    for place in range(touched):
        subject = U(weigher.touched[U(place)])
        named = weigher.scanner.strengths[subject] * facts[subject, t.NAME_WEIGHT]
        central = F(_CENTROID_WEIGHT) * sums[subject, CENTROID] * facts[subject, t.PER_LENGTH]
        scores[U(place)] = sums[subject, FITTED] + facts[subject, t.BIAS] + named + central
    best, count, seated, last = largest(scores[:touched]), min(touched, CANDIDATES), 0, -1
    binned, bins[:] = weigher.binned, 0
    for place in range(touched):
        lag = (best - scores[U(place)]) * F(_BINS_A_UNIT)
        binned[U(place)] = np.int32(lag if (lag >= F(0)) & (lag < F(_BINS - 1)) else F(_BINS - 1))
    for place in range(touched):
        bins[U(binned[U(place)])] += 1
    while seated < count:
        last += 1
        bins[U(last)], seated = seated, seated + bins[U(last)]
    for place in range(touched):
        index = binned[U(place)]
        if index <= last and bins[U(index)] < count:
            seat = bins[U(index)]
            weigher.candidates[U(seat)], weigher.odds[U(seat)] = weigher.touched[U(place)], scores[U(place)]
            weigher.seats[U(weigher.touched[U(place)])], bins[U(index)] = 2 + seat, seat + 1
    return count


@inline
def _own_signs(weigher: Weigher, seat: int, scanned: Scanned, topic_length: np.float32) -> None:
    tables, scanner, signs = weigher.tables, weigher.scanner, weigher.signs[seat]
    subject = U(weigher.candidates[U(seat)])
    sums, facts = weigher.sums[subject], tables.subject_facts[subject]
    signs[FITTED], signs[_SHARE], signs[_SQUARE] = sums[FITTED], np.sqrt(sums[_SHARE]), np.sqrt(sums[_SQUARE])
    signs[CENTROID] = np.sqrt(sums[CENTROID] * tables.quick_facts[subject, t.PER_LENGTH])
    signs[NAMED], signs[_COMPANY], signs[_RANK] = scanner.strengths[subject], 0, F(1) / np.sqrt(F(seat + 1))
    signs[_TRUSTED_NAME] = signs[NAMED] * facts[t.RELIABILITY]
    product = t.dot(weigher.topics, tables.subject_topics[subject])
    signs[_TOPIC] = product * facts[t.TOPIC_SCALE] + F(NEGATIVES_POWER) * facts[t.LOG_SIZE]
    signs[_TOPIC_COSINE] = product * facts[t.PER_TOPIC_LENGTH] / topic_length
    for fact in range(_RATIOS - _FACTS):
        signs[U(_FACTS + fact)] = facts[U(fact)]
    name_signs(scanner.names, scanner.seen, whole(subject), signs[_NAME:], 0.0)
    signs[_IN_TITLE] = signs[_NAME + COVERAGE] * (signs[_NAME + FIRST_PLACE] <= scanned.title_words)
    signs[_NAME + FIRST_PLACE] /= F(scanned.words)


@inline
def _best_sign(weigher: Weigher, count: int, sign: int) -> np.float32:
    best = weigher.signs[0, sign]
    for seat in range(count):
        best = max(best, weigher.signs[U(seat), sign])
    return F(best)


@inline
def _shared_signs(weigher: Weigher, count: int, words: int) -> None:
    """The signs that set a candidate beside the others."""
    tables, signs, odds, total = weigher.tables, weigher.signs, weigher.odds, F(0)
    for seat in range(count):
        total += np.exp(odds[U(seat)] - odds[0])
    mass, length = odds[0] + np.log(total), np.log(F(words + 1))
    for seat in range(min(count, _LEADERS)):
        leader = U(weigher.candidates[U(seat)])
        pull = np.exp(odds[U(seat)] - mass) * tables.subject_facts[leader, t.PER_SIZE]
        for entry in range(tables.related_starts[leader], tables.related_starts[leader + U(1)]):
            subject, _, together = read_entry(tables.related[U(entry)])
            if weigher.seats[subject] > 1 and subject != leader:
                signs[U(weigher.seats[subject] - 2), _COMPANY] += pull * together
    for seat in range(count):
        signs[U(seat), _COMPANY] = np.sqrt(signs[U(seat), _COMPANY])
        signs[U(seat), _STANDING], signs[U(seat), _MASS] = odds[U(seat)] - mass, mass
        signs[U(seat), _LENGTH] = length
    for number, sign in enumerate(_COMPARED):
        best = _best_sign(weigher, count, sign) + F(1e-6)
        for seat in range(count):
            signs[U(seat), U(_RATIOS + number)] = signs[U(seat), U(sign)] / best
    for number, sign in enumerate(_LAGGED):
        best = _best_sign(weigher, count, sign)
        for seat in range(count):
            signs[U(seat), U(_LAGS + number)] = best - signs[U(seat), U(sign)]


@inline
def _probability(weigher: Weigher, signs: Floats) -> np.float32:
    ranker, hidden = weigher.ranker, weigher.hidden
    for unit in range(HIDDEN):
        hidden[U(unit)] = ranker.offsets[U(unit)]
    add_narrow(hidden, 0, ranker.inner, weigher.inner_starts, signs, SIGNS)
    odds = ranker.offsets[HIDDEN]
    for unit in range(HIDDEN):
        odds += ranker.outer[U(unit)] * (hidden[U(unit)] if hidden[U(unit)] > F(0) else F(0))
    return F(F(1) / (F(1) + np.exp(ranker.doubt[0] * max(odds, F(0)) - odds)))


@inline
def _weigh(weigher: Weigher, scanned: Scanned) -> int:
    """Leave the candidates in the weigher, with their probabilities in `odds`. Returns how many."""
    met = _meet_keywords(weigher, scanned)
    touched = _add_sparse(weigher, met, scanned.named)
    if not touched:
        return 0
    count = _choose_candidates(weigher, touched)
    for subject in weigher.candidates[:count]:
        prefetch(weigher.tables.subject_topics, whole(subject) * TOPICS)
        prefetch(weigher.tables.subject_facts, whole(subject) * t.SUBJECT_FACTS)
        prefetch(weigher.scanner.names.spelt, weigher.scanner.names.spelt_starts[U(subject)])
    topic_length = _add_dense(weigher, met)
    for seat in range(count):
        _own_signs(weigher, seat, scanned, topic_length)
    _shared_signs(weigher, count, scanned.words)
    for seat in range(count):
        weigher.odds[U(seat)] = _probability(weigher, weigher.signs[seat])
    for place in range(touched):
        subject = U(weigher.touched[U(place)])
        weigher.seats[subject] = 0
        for index in range(_SUMS):
            weigher.sums[subject, U(index)] = 0
    return count


@inline
def _magnitude(probabilities: Floats) -> np.float32:
    """Several subjects may apply at once. Scaled so, it is still at most the best one's probability."""
    total, square = F(0), F(0)
    for probability in probabilities:
        total, square = total + probability, square + probability * probability
    return F(square / max(total, F(1)))


@inline
def _record(decision: Any, rank: int, code: int, probability: np.float32, applies: bool) -> None:
    if rank == 0:
        decision.primary, decision.confidence = code, probability
        decision.status = CLASSIFIED if applies else LOW_CONFIDENCE
    elif rank == 1:
        decision.runner_up = code
        if applies:
            decision.secondary = code
    elif applies and decision.other_count < MOST_OTHERS:
        decision.others[decision.other_count] = code
        decision.other_count += 1


@inline
def _answer(
    weigher: Weigher, fields: tuple[Text, Text], text: int, decision: Any, ranking: Any, signs: Any
) -> None:
    scanned, top = scan(weigher.scanner, fields[0], fields[1]), ranking.classes.shape[1]
    probabilities = weigher.odds[: _weigh(weigher, scanned)]
    forget_scan(weigher.scanner, scanned)
    decision.read, decision.magnitude = scanned.read, _magnitude(probabilities)
    for rank in range(len(probabilities)):
        seat = direction(probabilities)
        code, probability = weigher.tables.places[weigher.candidates[seat]], probabilities[seat]
        least = weigher.thresholds.further if rank else weigher.thresholds.classified
        applies, probabilities[seat] = probability >= least, -1
        _record(decision, rank, code, probability, applies)
        if rank < top:
            ranking.classes[text, rank], ranking.probabilities[text, rank] = code, probability
            for sign in range(SIGNS if len(signs) else 0):
                signs[text, rank, sign] = weigher.signs[seat, sign]
        if rank + 1 >= max(top, 2) and not applies:
            break


@kernel
def rank_texts(
    handle: Handle, texts: int, titles: int, decisions: Decisions, ranking: Any, signs: Any
) -> None:
    """Fill `undecided` records and a blank ranking; and `signs`, (texts, top, SIGNS), unless it is empty.

    `texts` and `titles` are ids of tuples that are free of markup. `titles` may be 0.
    """
    weigher = handle.held
    for text in range(len(decisions)):
        fields = text_at(titles, text) if titles else (0, 0, 0), text_at(texts, text)
        _answer(weigher, fields, text, decisions[text], ranking, signs)
