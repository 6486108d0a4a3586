"""The kernel: read each text until the decision is safe, then choose its primary and further classes.

Chapter IV of the report knows two kinds. A related class shares the primary class's keywords, and so scores
almost as high. A second subject has keywords of its own, which the first subject's drown: it shows only once
they are read apart.
"""

from typing import Any

import numpy as np

from classmark.engine.compiled import borrowing_kernel, inline, outlined
from classmark.engine.distance import direction, largest, magnitude
from classmark.engine.fitted.features import READ_LIMIT
from classmark.engine.fitted.reading import (
    Floats,
    Reader,
    ReadSoFar,
    Scales,
    Squared,
    add_keys,
    add_queued,
    count_keys,
    count_unknown,
    forget,
    score,
    settle,
    support,
    unknown_words_matter,
)
from classmark.engine.intrinsics import prefetch_text, text_at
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
def _baseline(reader: Reader, decision: Any, mean: np.float32) -> np.float32:
    """As `calibration.standings` subtracts it."""
    top = reader.scores[decision.primary] - np.log(decision.confidence)
    return F(mean * (1 - reader.scales.rivalry) + top * reader.scales.rivalry)


@inline
def _add_related(reader: Reader, decision: Any, mean: np.float32) -> None:
    """Every class over its own threshold applies, and the likeliest of them is the secondary one."""
    scores, baseline, over = reader.scores, _baseline(reader, decision, mean), 0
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
def _is_noisy(reader: Reader, start: int, primary: int) -> bool:
    if len(reader.classes) == 0:
        return bool(reader.values[U(start + primary)] < _NOISY_UNDER)
    for entry in range(start, start + reader.width):
        if reader.classes[U(entry)] == primary and reader.values[U(entry)] >= _NOISY_UNDER:
            return False
    return True


@outlined
def _second_subject(reader: Reader, rows: int, total: float, primary: int) -> int:
    """The class of the keywords that say little for the primary one, if clear. Spoils sums and scores."""
    starts, amounts, noisy = reader.starts, reader.amounts, 0
    square = other = F(0)  # they take turns, so that no addition waits for the last
    for place in range(rows):  # moved to the front of the queue, as a branch here would be a coin toss
        start = starts[U(place)]
        is_noisy = _is_noisy(reader, start, primary)
        starts[U(noisy)], amounts[U(noisy)] = start, amounts[U(place)]
        noisy += is_noisy
        square, other = other, square + F(is_noisy) * reader.squares[U(place)]
    square += other
    if square <= _LEAST_NOISE * total:
        return NO_CLASS
    for index in range(len(reader.sums)):
        reader.sums[U(index)] = 0
    add_queued(reader, noisy, reader.sums)
    reader.sums[primary] = -np.inf
    score(reader, F(np.sqrt(square + _CAUTION * total)))
    if largest(reader.scores) < _SECOND_SUBJECT:
        return NO_CLASS
    best = direction(reader.scores)
    return NO_CLASS if best == reader.rest else best


@inline
def _add_second_subject(decision: Any, subject: int) -> None:
    if subject != NO_CLASS and subject != decision.secondary:
        if decision.secondary != NO_CLASS:
            _add_other(decision, decision.secondary)
        decision.secondary = subject


@inline
def _read(reader: Reader, title: Text, text: Text, is_plain: bool) -> tuple[ReadSoFar, Squared, int]:
    """Leaves the posterior in the reader. The last thing returned is the characters read, or HAS_MARKUP."""
    tally, read = ReadSoFar(0, 0, 0.0, False), 0
    field, in_title, position, look, before = title, True, 0, FIRST_LOOK, (0, U(0), False)
    while True:
        last = min(field[1], READ_LIMIT)
        while position < min(last, look):
            words, end = read_page(field, position, reader.letters, reader.page, reader.edges, reader.keys)
            if not is_plain and needs_cleaning(field, position, end):
                return tally, Squared(0.0, 0.0), HAS_MARKUP
            keys, before = add_keys(reader, words, field, in_title, before)
            tally, missed = count_keys(reader, words, keys, tally)
            tally = count_unknown(reader, words, missed, tally, unknown_words_matter(missed, words))
            position = end
        if in_title and position >= last:
            read = position
            field, in_title, position, look, before = text, False, 0, FIRST_LOOK, (0, U(0), False)
            continue
        squared, look = settle(reader, tally), 2 * look
        if position >= last or magnitude(reader.posterior) >= reader.scales.safe_magnitude:
            return tally, squared, read + position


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
def _temper(scales: Scales, lead: float, squared: Squared, decision: Any) -> None:
    """Hold the confidence under the chance that the text is in any class, and set the status."""
    known = squared.known / max(squared.total, 1e-9)
    lack = (scales.floor - support(lead, known, decision.confidence)) * scales.steepness
    belongs = 1 / (1 + np.exp(min(lack, 50.0))) if lack > -20 else 1.0
    share = min(belongs / decision.confidence, 1.0)
    decision.confidence *= share
    decision.magnitude *= share * share
    decision.status = CLASSIFIED if decision.confidence >= scales.threshold else LOW_CONFIDENCE


@inline
def _decide(reader: Reader, rows: int, squared: Squared, decision: Any) -> None:
    primary = direction(reader.scores)
    if primary == reader.rest:
        return
    mean = _mean_score(reader)
    lead = float(reader.scores[primary] - mean)
    decision.primary, decision.confidence = primary, reader.posterior[primary]
    decision.magnitude = magnitude(reader.posterior)
    decision.runner_up = _runner_up(reader, primary)
    if len(reader.ancestry) and decision.confidence <= 0.5:
        _add_sure_ancestors(reader, decision)
    if reader.thresholds[primary] < np.inf:
        _add_related(reader, decision, mean)
    _add_second_subject(decision, _second_subject(reader, rows, squared.total, primary))
    _temper(reader.scales, lead, squared, decision)


@borrowing_kernel
def decide(
    reader: Reader, texts: int, titles: int, is_plain: bool, decisions: Decisions, posteriors: Floats
) -> int:
    """Fill zeroed `decisions`, and return how many are left open because they have markup.

    `texts` and `titles` are ids of tuples as long as `decisions`; `titles` may be 0, and `posteriors` empty.
    """
    marked = 0
    for index in range(len(decisions)):
        decision = decisions[index]
        for batch in (titles, texts):
            if batch and index + 1 < len(decisions):
                prefetch_text(batch, index + 1)
        title = text_at(titles, index) if titles else (0, 0, 0)
        tally, squared, decision.read = _read(reader, title, text_at(texts, index), is_plain)
        decision.primary = decision.secondary = decision.runner_up = NO_CLASS
        decision.status = UNCLASSIFIED
        if decision.read == HAS_MARKUP:
            marked += 1
        elif tally.rows or tally.has_stem:
            _decide(reader, tally.rows, squared, decision)
            if index < len(posteriors):
                for place in range(min(reader.class_count, posteriors.shape[1])):
                    posteriors[index, place] = reader.posterior[place]
        forget(reader, tally)
    return marked
