"""The kernel: read each text until the decision is safe, then choose its primary and further classes.

Chapter IV of the report knows two kinds. A related class shares the primary class's keywords, and so scores
almost as high. A second subject has keywords of its own, which the first subject's drown: it shows only once
they are read apart.
"""

from typing import Any

import numpy as np

from classmark.engine.compiled import Handle, inline, kernel, whole
from classmark.engine.distance import direction, magnitude
from classmark.engine.fitted.features import READ_LIMIT
from classmark.engine.fitted.reading import (
    Floats,
    Reader,
    ReadSoFar,
    Scales,
    add_keys,
    add_queued,
    count_keys,
    count_unknown,
    forget,
    queue_row,
    settle,
    support,
    unknown_words_matter,
)
from classmark.engine.intrinsics import text_at
from classmark.engine.result import CLASSIFIED, LOW_CONFIDENCE, MOST_OTHERS, NO_CLASS, UNCLASSIFIED, Decisions
from classmark.engine.text.markup import needs_cleaning
from classmark.engine.text.tokens import Text, read_page

# Scores are calibrated log odds, so these hold across collections. They were chosen on the training
# splits of nine, for a second subject in no more than about 4% of the texts that have one label.
_NOISY_UNDER = 19  # a keyword's value for the primary class, where its greatest is 127
_LEAST_NOISE = 0.12  # of the text's squared length; most texts have less, and are spared the rest
_CAUTION = 0.3  # of it too: added to the noisy keywords' own, so that a few cannot decide
_SECOND_SUBJECT = 2.75  # the score that they must reach

F, U = np.float32, np.uint64

FIRST_LOOK = 2048  # characters; looks follow at each doubling. Sooner would miss a text's second subject.
HAS_MARKUP = -1


@inline
def _add_other(decision: Any, code: int) -> None:
    if decision.other_count < MOST_OTHERS:
        decision.others[decision.other_count] = code
        decision.other_count += 1


@inline
def _mean_score(reader: Reader) -> np.float32:
    total = F(0)
    for index in range(reader.class_count):
        total += reader.scores[U(index)]
    return F(total / reader.class_count)


@inline
def _baseline(reader: Reader, decision: Any) -> np.float32:
    """As `calibration.standings` subtracts it."""
    top = reader.scores[decision.primary] - np.log(decision.confidence)
    return F(_mean_score(reader) * (1 - reader.scales.rivalry) + top * reader.scales.rivalry)


@inline
def _add_related(reader: Reader, decision: Any) -> None:
    """Every class over its own threshold applies, and the likeliest of them is the secondary one."""
    scores, baseline, over = reader.scores, _baseline(reader, decision), 0
    for index in range(len(scores)):
        over += scores[U(index)] - baseline >= reader.thresholds[U(index)]
    if over == (scores[decision.primary] - baseline >= reader.thresholds[decision.primary]):
        return
    for index in range(len(scores)):
        if index == decision.primary or scores[index] - baseline < reader.thresholds[index]:
            continue
        if decision.secondary == NO_CLASS:
            decision.secondary = index
        elif scores[index] > scores[decision.secondary]:
            _add_other(decision, decision.secondary)
            decision.secondary = index
        else:
            _add_other(decision, index)


@inline
def _is_noisy(reader: Reader, row: int, primary: int) -> bool:
    start = row * reader.width
    if len(reader.classes) == 0:
        return bool(reader.values[U(start + primary)] < _NOISY_UNDER)
    for entry in range(start, start + reader.width):
        if reader.classes[U(entry)] == primary and reader.values[U(entry)] >= _NOISY_UNDER:
            return False
    return True


@inline
def _second_subject(reader: Reader, tally: ReadSoFar, primary: int) -> int:
    """The class of the keywords that say little for the primary one, if clear. Spoils sums and scores."""
    noisy, square = 0, F(0)
    for place in range(tally.rows):  # gathered first, as a branch here would be a coin toss
        row, worth = whole(reader.met[U(place)]), reader.added[U(place)]
        is_noisy = _is_noisy(reader, row, primary)
        reader.noisy[U(noisy)] = place
        noisy += is_noisy
        square += F(is_noisy) * worth * worth * reader.factors[U(2 * row + 1)]
    if square <= _LEAST_NOISE * tally.square:
        return NO_CLASS
    for index in range(len(reader.sums)):
        reader.sums[U(index)] = 0
    for index in range(noisy):
        place = reader.noisy[U(index)]
        queue_row(reader, index, whole(reader.met[place]), reader.added[place])
    add_queued(reader, noisy)
    length = F(np.sqrt(square + _CAUTION * tally.square))
    for index in range(len(reader.scores)):
        reader.scores[U(index)] = reader.sums[U(index)] / length + reader.bias[U(index)]
    reader.scores[primary] = -np.inf
    best = direction(reader.scores)
    return best if reader.scores[best] >= _SECOND_SUBJECT and best != reader.rest else NO_CLASS


@inline
def _further_classes(reader: Reader, tally: ReadSoFar, decision: Any) -> None:
    if reader.thresholds[decision.primary] < np.inf:
        _add_related(reader, decision)
    subject = _second_subject(reader, tally, decision.primary)
    if subject != NO_CLASS and subject != decision.secondary:
        if decision.secondary != NO_CLASS:
            _add_other(decision, decision.secondary)
        decision.secondary = subject


@inline
def _read(reader: Reader, title: Text, text: Text, is_plain: bool) -> tuple[ReadSoFar, int]:
    """Leaves the posterior in the reader. Returns the tally, and the characters read or HAS_MARKUP."""
    tally, read = ReadSoFar(0, 0, 0.0, False, 0.0), 0
    for in_title in (True, False):
        field = title if in_title else text
        position, look, before = 0, FIRST_LOOK, (0, U(0), False)
        while position < min(field[1], READ_LIMIT):
            if position >= look:
                tally, look = settle(reader, tally), 2 * look
                if magnitude(reader.posterior) >= reader.scales.safe_magnitude:
                    return tally, read + position
            words, end = read_page(field, position, reader.letters, reader.page, reader.edges, reader.keys)
            if not is_plain and needs_cleaning(field, position, end):
                return tally, HAS_MARKUP
            keys, before = add_keys(reader, words, field, in_title, before)
            tally, missed = count_keys(reader, words, keys, tally)
            tally = count_unknown(reader, words, missed, tally, unknown_words_matter(missed, words))
            position = end
        read += position
    return settle(reader, tally), read


@inline
def _add_sure_ancestors(reader: Reader, decision: Any) -> None:
    """A text that is unsure among siblings gets their parent, if together they are likelier than not."""
    masses = reader.masses
    for code in range(len(masses)):
        masses[code] = 0
    for row in range(len(reader.ancestry)):
        masses[reader.ancestry[row, 1]] += reader.posterior[reader.ancestry[row, 0]]
    for code in range(len(masses)):
        if masses[code] > 0.5:
            _add_other(decision, code)


@inline
def _runner_up(reader: Reader, primary: int) -> int:
    scores, hidden = reader.scores, primary if reader.rest == NO_CLASS else reader.rest
    kept = scores[primary], scores[hidden]
    scores[primary] = scores[hidden] = -np.inf
    second = direction(scores)
    scores[primary], scores[hidden] = kept
    return NO_CLASS if second == primary else second


@inline
def _temper(scales: Scales, lead: float, tally: ReadSoFar, decision: Any) -> None:
    """Hold the confidence under the chance that the text is in any class, and set the status."""
    known = tally.known / max(tally.square, 1e-9)
    lack = (scales.floor - support(lead, known, decision.confidence)) * scales.steepness
    belongs = 1 / (1 + np.exp(min(lack, 50.0))) if lack > -20 else 1.0
    share = min(belongs / decision.confidence, 1.0)
    decision.confidence *= share
    decision.magnitude *= share * share
    decision.status = CLASSIFIED if decision.confidence >= scales.threshold else LOW_CONFIDENCE


@inline
def _decide(reader: Reader, tally: ReadSoFar, decision: Any) -> None:
    primary = direction(reader.scores)
    if primary == reader.rest:
        return
    lead = float(reader.scores[primary] - _mean_score(reader))
    decision.primary, decision.confidence = primary, reader.posterior[primary]
    decision.magnitude = magnitude(reader.posterior)
    decision.runner_up = _runner_up(reader, primary)
    if len(reader.ancestry) and decision.confidence <= 0.5:
        _add_sure_ancestors(reader, decision)
    _further_classes(reader, tally, decision)
    _temper(reader.scales, lead, tally, decision)


@kernel
def decide(
    handle: Handle, texts: int, titles: int, is_plain: bool, decisions: Decisions, posteriors: Floats
) -> int:
    """Fill zeroed `decisions`, and return how many are left open because they have markup.

    `texts` and `titles` are ids of tuples as long as `decisions`; `titles` may be 0, and `posteriors` empty.
    """
    reader, marked = handle.held, 0
    for index in range(len(decisions)):
        decision = decisions[index]
        title = text_at(titles, index) if titles else (0, 0, 0)
        tally, decision.read = _read(reader, title, text_at(texts, index), is_plain)
        decision.primary = decision.secondary = decision.runner_up = NO_CLASS
        decision.status = UNCLASSIFIED
        if decision.read == HAS_MARKUP:
            marked += 1
        elif tally.rows or tally.has_stem:
            _decide(reader, tally, decision)
            if index < len(posteriors):
                for place in range(min(reader.class_count, posteriors.shape[1])):
                    posteriors[index, place] = reader.posterior[place]
        forget(reader, tally)
    return marked
