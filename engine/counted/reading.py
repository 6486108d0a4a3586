"""The kernels that feed keywords to either method: from texts, or from keywords found before."""

from typing import Any, NamedTuple

import numpy as np

from classmark.engine.arrays import empty
from classmark.engine.compiled import inline, kernel
from classmark.engine.counted import revised, sequential
from classmark.engine.counted.buffers import Parameters, Work, new_work
from classmark.engine.counted.lexicon import Lexicon, Occurrences, advance
from classmark.engine.counted.matrix import ProbabilityMatrix
from classmark.engine.counted.settings import MOST_READ
from classmark.engine.distance import posterior
from classmark.engine.intrinsics import text_at
from classmark.engine.result import Decisions
from classmark.engine.text.alphabet import LAST_CHARACTER, Alphabet
from classmark.engine.text.keyword_table import find
from classmark.engine.text.tokens import PAGE_BYTES, Text, character_at, read_page

GO_ON, DECIDED, FULL = range(3)


@inline
def begin(matrix: ProbabilityMatrix, rules: Parameters, work: Work) -> None:
    work.progress[0]["read"] = 0
    if rules.revised:
        revised.begin(work)
    else:
        sequential.begin(matrix, work)


@inline
def take(matrix: ProbabilityMatrix, rules: Parameters, work: Work, row: int) -> int:
    work.progress[0]["read"] += 1
    if revised.take(matrix, rules, work, row) if rules.revised else sequential.take(matrix, rules, work, row):
        return DECIDED
    return GO_ON if work.progress[0]["read"] < MOST_READ else FULL


@inline
def _conclude(matrix: ProbabilityMatrix, rules: Parameters, work: Work, outcome: int, decision: Any) -> None:
    if rules.revised:
        revised.conclude(matrix, rules, work, decision)
    else:
        sequential.conclude(matrix, rules, work, outcome == DECIDED, decision)


@inline
def _characters_to(text: Text, start: int, size: np.int64, letters: Alphabet) -> int:
    """Where in the text the first `size` bytes of the page that began at `start` end."""
    if text[2] == 0:
        return int(start + size)
    while size > 0:
        character = min(character_at(text, start), LAST_CHARACTER)
        size -= np.int64(letters.starts[character + 1] - letters.starts[character])
        start += 1
    return start


@inline
def _read_field(
    text: Text,
    letters: Alphabet,
    lexicon: Lexicon,
    matrix: ProbabilityMatrix,
    rules: Parameters,
    work: Work,
    scratch: Any,
) -> tuple[int, int]:
    """The outcome, and the characters that it took."""
    page, edges, hashes, runs = scratch
    for length in range(len(runs)):
        runs[length] = 0
    start = 0
    while start < text[1]:
        count, end = read_page(text, start, letters, page, edges, hashes)
        for word in range(count):
            advance(runs, hashes[word])
            for length in range(len(runs) - 1, -1, -1):
                row = find(lexicon.table, runs[length])
                outcome = take(matrix, rules, work, row) if row >= 0 else GO_ON
                if outcome != GO_ON:
                    return outcome, _characters_to(text, start, np.int64(edges[2 * word + 1]), letters)
        start = end
    return GO_ON, start


class Method(NamedTuple):
    letters: Alphabet
    lexicon: Lexicon
    matrix: ProbabilityMatrix
    rules: Parameters


@kernel
def decide_texts(method: Method, titles: int, texts: int, out: Decisions, posteriors: Any) -> None:
    """`titles` (or 0) and `texts` are the ids of tuples as long as `out`. `posteriors` may be empty."""
    letters, lexicon, matrix, rules = method.letters, method.lexicon, method.matrix, method.rules
    work = new_work(len(matrix.log_priors))
    page, edges = empty(PAGE_BYTES, np.uint8), empty(PAGE_BYTES, np.uint32)
    scratch = page, edges, empty(PAGE_BYTES // 2, np.uint64), empty(lexicon.longest, np.uint64)
    for index in range(len(out)):
        begin(matrix, rules, work)
        outcome = GO_ON
        for batch in (titles, texts):
            if batch and outcome == GO_ON:
                text = text_at(batch, index)
                outcome, read = _read_field(text, letters, lexicon, matrix, rules, work, scratch)
                out[index]["read"] += read
        _conclude(matrix, rules, work, outcome, out[index])
        if len(posteriors):
            posterior(work.sums[work.progress[0]["good"] if rules.revised else 0], posteriors[index])


@kernel
def decide_keywords(found: Occurrences, matrix: ProbabilityMatrix, rules: Parameters, out: Decisions) -> None:
    """As `decide_texts`, but `read` counts keywords."""
    work = new_work(len(matrix.log_priors))
    for index in range(len(out)):
        begin(matrix, rules, work)
        outcome = GO_ON
        for place in range(found.starts[index], found.starts[index + 1]):
            outcome = take(matrix, rules, work, found.rows[place])
            if outcome != GO_ON:
                break
        out[index]["read"] = work.progress[0]["read"]
        _conclude(matrix, rules, work, outcome, out[index])
