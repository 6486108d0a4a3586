"""The kernel: add up a text's keyword vectors, take the best subjects as candidates, and weigh each one.

The sums say which subjects are worth a look. What they are worth beside a name, a subject's size or its
co-occurrences differs between collections, so a small ranker, fitted on held-out texts, has the last word.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.engine.arrays import handle_on
from classmark.engine.compiled import inline, kernel, whole
from classmark.engine.distance import direction, largest
from classmark.engine.fitted.features import WORTH
from classmark.engine.intrinsics import add_narrow, add_wide, prefetch, text_at
from classmark.engine.result import CLASSIFIED, LOW_CONFIDENCE, MOST_OTHERS, MOST_RANKED, Decisions
from classmark.engine.subjects import tables as t
from classmark.engine.subjects.names import (
    COVERAGE,
    FIRST_PLACE,
    NAME_FEATURES,
    PREFERRED,
    NameIndex,
    name_features,
)
from classmark.engine.subjects.scanning import (
    IS_PAIR,
    MOST_KEYS,
    Scanned,
    Scanner,
    counted_again,
    forget_scan,
    new_scanner,
    scan,
)
from classmark.engine.subjects.tables import FEATURES, HIDDEN, TOPICS, Floats, Ranker, Tables, read_entry
from classmark.engine.text.keyword_table import bucket_of, find
from classmark.engine.text.tokens import Text

F, U = np.float32, np.uint64

CANDIDATES = MOST_RANKED
NEGATIVES_POWER = 0.75  # training draws wrong subjects by their size to this power, which topic scores undo
_CENTROID_WEIGHT = 3.0  # in choosing candidates
_UNKNOWN_SQUARE = 25.0  # that of a fairly rare keyword
_LEADERS = 8  # the candidates whose co-occurrences count
_BINS, _BINS_A_UNIT = 384, 24  # of the histogram that sorts scores

# A subject's sums, which are its first features: fitted weights, the share of each keyword's texts that have
# the subject, that share squared, and the cosine with the subject's centroid.
_SUMS = 4
FITTED, _SHARE, _SQUARE, CENTROID = range(_SUMS)
NAMED, _TRUSTED_NAME, _CO_OCCURRENCE, _STANDING, _RANK, _MASS, _LENGTH, _IN_TITLE = range(_SUMS, 12)
_TOPIC, _TOPIC_COSINE = 12, 13
_FACTS = 14  # the first five of the subject's
_COMPARED = (_SHARE, _SQUARE, CENTROID)
_RATIOS = 19  # of those to the best candidate's
_LAGGED = (FITTED, _TOPIC, _TOPIC_COSINE, NAMED)
_LAGS = 22  # of those behind the best candidate's
_NAME = FEATURES - NAME_FEATURES
IS_PREFERRED = _NAME + PREFERRED


class Thresholds(NamedTuple):
    """Probabilities. One over 1 is never reached."""

    classified: float  # of the likeliest subject
    further: float  # of any other, to be among the codes


class Workspace(NamedTuple):
    tables: Tables
    ranker: Ranker
    thresholds: Thresholds
    scanner: Scanner

    counts: NDArray[np.uint8]  # by keyword; all zero between texts, as `sums` and `slots` are
    met: NDArray[np.int32]  # the keywords that the text holds
    amounts: Floats  # beside `met`
    topic_starts: NDArray[np.int64]  # of those that have a dense part
    topic_amounts: Floats
    topics: Floats  # the text's
    sums: Floats  # (subjects, _SUMS)
    slots: NDArray[np.uint8]  # by subject: 1 once it is touched, and 2 + i once it is candidate i
    touched: NDArray[np.int32]
    scores: Floats  # beside `touched`
    binned: NDArray[np.int32]  # beside `scores`
    bins: NDArray[np.int32]
    candidates: NDArray[np.int32]
    features: Floats  # (CANDIDATES, FEATURES)
    odds: Floats  # beside `candidates`, in logarithms
    inner_starts: NDArray[np.int64]  # of the rows of `ranker.inner`
    hidden: Floats


def new_workspace(tables: Tables, names: NameIndex, ranker: Ranker, thresholds: Thresholds) -> Workspace:
    keywords, subjects = len(tables.keyword_facts), len(tables.places)
    most = min(keywords, MOST_KEYS) + 1
    return Workspace(
        handle_on(t.frozen(tables)),
        handle_on(t.frozen(ranker)),
        thresholds,
        new_scanner(t.frozen(names)),
        counts=np.zeros(keywords, np.uint8),
        met=np.empty(most, np.int32),
        amounts=np.empty(most, np.float32),
        topic_starts=np.empty(most, np.int64),
        topic_amounts=np.empty(most, np.float32),
        topics=np.empty(TOPICS, np.float32),
        sums=np.zeros((subjects, _SUMS), np.float32),
        slots=np.zeros(subjects, np.uint8),
        touched=np.empty(subjects + 1, np.int32),
        scores=np.empty(subjects, np.float32),
        binned=np.empty(subjects, np.int32),
        bins=np.empty(_BINS, np.int32),
        candidates=np.empty(CANDIDATES, np.int32),
        features=np.empty((CANDIDATES, FEATURES), np.float32),
        odds=np.empty(CANDIDATES, np.float32),
        inner_starts=np.arange(FEATURES) * HIDDEN,
        hidden=np.empty(HIDDEN, np.float32),
    )


@inline
def _meet_keywords(space: Workspace, scanned: Scanned) -> int:
    """Fill `met`, and `amounts` as shares of the text's length. Returns how many there are.

    Unknown words add to that length, or one chance match would speak for a text in another language.
    """
    tables, keys, met, square = space.tables, space.scanner.keys, 0, F(0)
    for key in range(scanned.keys):
        prefetch(tables.table, bucket_of(tables.table, keys[U(key)]))
    for key in range(scanned.keys):
        row = find(tables.table, keys[U(key)])
        if row >= 0:
            prefetch(tables.starts, row)
            prefetch(tables.keyword_facts, row * t.KEYWORD_FACTS)
            space.met[U(met)] = row
            met += space.counts[U(row)] == 0
            space.counts[U(row)] = counted_again(space.counts[U(row)], key, scanned)
        elif not keys[U(key)] & IS_PAIR:
            square += F(_UNKNOWN_SQUARE)
    for place in range(met):
        row = whole(space.met[U(place)])
        for entry in range(tables.starts[U(row)], tables.starts[U(row + 1)], 16):
            prefetch(tables.entries, entry)
        prefetch(tables.keyword_topics, row * TOPICS)
        amount = WORTH[space.counts[U(row)]] * tables.keyword_facts[U(row), t.RARITY]
        space.amounts[U(place)], space.counts[U(row)] = amount, 0
        square += amount * amount
    for place in range(met):
        space.amounts[U(place)] /= np.sqrt(square)
    return met


@inline
def _add_sparse(space: Workspace, met: int, named: int) -> int:
    """Fill `sums`, and return how many subjects the keywords and names have `touched`."""
    tables, sums, slots, touched = space.tables, space.sums, space.slots, named
    for place in range(named):
        space.touched[U(place)] = space.scanner.named[U(place)]
        slots[U(space.touched[U(place)])] = 1
    for place in range(met):
        row, amount = U(space.met[U(place)]), space.amounts[U(place)]
        fitted, per_text = amount * tables.keyword_facts[row, t.UNIT], tables.keyword_facts[row, t.PER_TEXT]
        central = amount * tables.keyword_facts[row, t.RARITY]
        for entry in range(tables.starts[row], tables.starts[row + U(1)]):
            subject, weight, count = read_entry(tables.entries[U(entry)])
            space.touched[U(touched)] = subject
            touched += slots[subject] == 0
            slots[subject], share = 1, count * per_text
            sums[subject, FITTED] += fitted * weight
            sums[subject, _SHARE] += amount * share
            sums[subject, _SQUARE] += amount * share * share
            sums[subject, CENTROID] += central * count
    return touched


@inline
def _add_dense(space: Workspace, met: int) -> np.float32:
    """Fill `topics`, and return their length."""
    tables, count = space.tables, 0
    for place in range(met):
        row = whole(space.met[U(place)])
        space.topic_starts[U(count)] = row * TOPICS
        space.topic_amounts[U(count)] = space.amounts[U(place)] * tables.keyword_facts[U(row), t.TOPIC_UNIT]
        count += row * TOPICS < len(tables.keyword_topics)
    for topic in range(TOPICS):
        space.topics[U(topic)] = 0
    add_wide(space.topics, 0, tables.keyword_topics, space.topic_starts, space.topic_amounts, count)
    return F(np.sqrt(t.dot(space.topics, space.topics) + F(1e-12)))


@inline
def _choose_candidates(space: Workspace, touched: int) -> int:
    """Take the best subjects by a counting sort, with their scores in `odds`. Returns how many."""
    sums, facts, scores, bins = space.sums, space.tables.quick_facts, space.scores, space.bins
    for place in range(touched):
        subject = U(space.touched[U(place)])
        named = space.scanner.strengths[subject] * facts[subject, t.NAME_WEIGHT]
        central = F(_CENTROID_WEIGHT) * sums[subject, CENTROID] * facts[subject, t.PER_LENGTH]
        scores[U(place)] = sums[subject, FITTED] + facts[subject, t.BIAS] + named + central
    best, count, placed, last = largest(scores[:touched]), min(touched, CANDIDATES), 0, -1
    binned, bins[:] = space.binned, 0
    for place in range(touched):
        lag = (best - scores[U(place)]) * F(_BINS_A_UNIT)
        binned[U(place)] = np.int32(lag if (lag >= F(0)) & (lag < F(_BINS - 1)) else F(_BINS - 1))
    for place in range(touched):
        bins[U(binned[U(place)])] += 1
    while placed < count:
        last += 1
        bins[U(last)], placed = placed, placed + bins[U(last)]
    for place in range(touched):
        index = binned[U(place)]
        if index <= last and bins[U(index)] < count:
            slot = bins[U(index)]
            space.candidates[U(slot)], space.odds[U(slot)] = space.touched[U(place)], scores[U(place)]
            space.slots[U(space.touched[U(place)])], bins[U(index)] = 2 + slot, slot + 1
    return count


@inline
def _own_features(space: Workspace, slot: int, scanned: Scanned, topic_length: np.float32) -> None:
    tables, scanner, features = space.tables, space.scanner, space.features[slot]
    subject = U(space.candidates[U(slot)])
    sums, facts = space.sums[subject], tables.subject_facts[subject]
    features[FITTED], features[_SHARE], features[_SQUARE] = (
        sums[FITTED],
        np.sqrt(sums[_SHARE]),
        np.sqrt(sums[_SQUARE]),
    )
    features[CENTROID] = np.sqrt(sums[CENTROID] * tables.quick_facts[subject, t.PER_LENGTH])
    features[NAMED], features[_CO_OCCURRENCE], features[_RANK] = (
        scanner.strengths[subject],
        0,
        F(1) / np.sqrt(F(slot + 1)),
    )
    features[_TRUSTED_NAME] = features[NAMED] * facts[t.RELIABILITY]
    product = t.dot(space.topics, tables.subject_topics[subject])
    features[_TOPIC] = product * facts[t.TOPIC_SCALE] + F(NEGATIVES_POWER) * facts[t.LOG_SIZE]
    features[_TOPIC_COSINE] = product * facts[t.PER_TOPIC_LENGTH] / topic_length
    for fact in range(_RATIOS - _FACTS):
        features[U(_FACTS + fact)] = facts[U(fact)]
    name_features(scanner.names, scanner.seen, whole(subject), features[_NAME:], 0.0)
    features[_IN_TITLE] = features[_NAME + COVERAGE] * (features[_NAME + FIRST_PLACE] <= scanned.title_words)
    features[_NAME + FIRST_PLACE] /= F(scanned.words)


@inline
def _best_feature(space: Workspace, count: int, feature: int) -> np.float32:
    best = space.features[0, feature]
    for slot in range(count):
        best = max(best, space.features[U(slot), feature])
    return F(best)


@inline
def _shared_features(space: Workspace, count: int, words: int) -> None:
    """The features that set a candidate beside the others."""
    tables, features, odds, total = space.tables, space.features, space.odds, F(0)
    for slot in range(count):
        total += np.exp(odds[U(slot)] - odds[0])
    mass, length = odds[0] + np.log(total), np.log(F(words + 1))
    for slot in range(min(count, _LEADERS)):
        leader = U(space.candidates[U(slot)])
        pull = np.exp(odds[U(slot)] - mass) * tables.subject_facts[leader, t.PER_SIZE]
        for entry in range(tables.related_starts[leader], tables.related_starts[leader + U(1)]):
            subject, _, together = read_entry(tables.related[U(entry)])
            if space.slots[subject] > 1 and subject != leader:
                features[U(space.slots[subject] - 2), _CO_OCCURRENCE] += pull * together
    for slot in range(count):
        features[U(slot), _CO_OCCURRENCE] = np.sqrt(features[U(slot), _CO_OCCURRENCE])
        features[U(slot), _STANDING], features[U(slot), _MASS] = odds[U(slot)] - mass, mass
        features[U(slot), _LENGTH] = length
    for number, feature in enumerate(_COMPARED):
        best = _best_feature(space, count, feature) + F(1e-6)
        for slot in range(count):
            features[U(slot), U(_RATIOS + number)] = features[U(slot), U(feature)] / best
    for number, feature in enumerate(_LAGGED):
        best = _best_feature(space, count, feature)
        for slot in range(count):
            features[U(slot), U(_LAGS + number)] = best - features[U(slot), U(feature)]


@inline
def _probability(space: Workspace, features: Floats) -> np.float32:
    ranker, hidden = space.ranker, space.hidden
    for unit in range(HIDDEN):
        hidden[U(unit)] = ranker.offsets[U(unit)]
    add_narrow(hidden, 0, ranker.inner, space.inner_starts, features, FEATURES)
    odds = ranker.offsets[HIDDEN]
    for unit in range(HIDDEN):
        odds += ranker.outer[U(unit)] * (hidden[U(unit)] if hidden[U(unit)] > F(0) else F(0))
    return F(F(1) / (F(1) + np.exp(ranker.doubt[0] * max(odds, F(0)) - odds)))


@inline
def _weigh(space: Workspace, scanned: Scanned) -> int:
    """Leave the candidates in the workspace, with their probabilities in `odds`. Returns how many."""
    met = _meet_keywords(space, scanned)
    touched = _add_sparse(space, met, scanned.named)
    if not touched:
        return 0
    count = _choose_candidates(space, touched)
    for subject in space.candidates[:count]:
        prefetch(space.tables.subject_topics, whole(subject) * TOPICS)
        prefetch(space.tables.subject_facts, whole(subject) * t.SUBJECT_FACTS)
        prefetch(space.scanner.names.spelt, space.scanner.names.spelt_starts[U(subject)])
    topic_length = _add_dense(space, met)
    for slot in range(count):
        _own_features(space, slot, scanned, topic_length)
    _shared_features(space, count, scanned.words)
    for slot in range(count):
        space.odds[U(slot)] = _probability(space, space.features[slot])
    for place in range(touched):
        subject = U(space.touched[U(place)])
        space.slots[subject] = 0
        for index in range(_SUMS):
            space.sums[subject, U(index)] = 0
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
    space: Workspace, fields: tuple[Text, Text], text: int, decision: Any, ranking: Any, features: Any
) -> None:
    scanned, top = scan(space.scanner, fields[0], fields[1]), ranking.classes.shape[1]
    probabilities = space.odds[: _weigh(space, scanned)]
    forget_scan(space.scanner, scanned)
    decision.read, decision.magnitude = scanned.read, _magnitude(probabilities)
    for rank in range(len(probabilities)):
        slot = direction(probabilities)
        code, probability = space.tables.places[space.candidates[slot]], probabilities[slot]
        least = space.thresholds.further if rank else space.thresholds.classified
        applies, probabilities[slot] = probability >= least, -1
        _record(decision, rank, code, probability, applies)
        if rank < top:
            ranking.classes[text, rank], ranking.probabilities[text, rank] = code, probability
            for feature in range(FEATURES if len(features) else 0):
                features[text, rank, feature] = space.features[slot, feature]
        if rank + 1 >= max(top, 2) and not applies:
            break


@kernel
def rank_texts(
    space: Workspace, texts: int, titles: int, decisions: Decisions, ranking: Any, features: Any
) -> None:
    """Fill `undecided` records and a blank ranking; and `features` of each one ranked, unless it is empty.

    `texts` and `titles` are ids of tuples that are free of markup. `titles` may be 0.
    """
    for text in range(len(decisions)):
        fields = text_at(titles, text) if titles else (0, 0, 0), text_at(texts, text)
        _answer(space, fields, text, decisions[text], ranking, features)
