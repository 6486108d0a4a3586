"""A query's most telling keywords, which are enough to find the candidates for its best hits.

They are taken as the pieces between its spaces, which any analyzer reads as it does in the whole query.
"""

from itertools import compress

import numpy as np
from numpy.typing import NDArray

from classmark.engine.arrays import zeros
from classmark.engine.compiled import kernel
from classmark.engine.text.keyword_table import KeywordTable, build_table, filled_table, find, insert
from classmark.engine.text.tokeniser import hash_words
from classmark.retrieval.cells.policy import Length
from classmark.retrieval.query.candidates import Reduction
from classmark.retrieval.query.syntax import LONGEST_QUERY
from classmark.retrieval.route import RunsWhole
from classmark.retrieval.routing.inquiry import Inquiry
from classmark.retrieval.routing.plan import Keywords
from classmark.retrieval.verdicts.options import KEYWORD_OPTIONS, Option

_SEE_THE_FIRST_PASS = ("collapse", "min_score", "indices_boost")
_RESCORED, _RESCORED_IF_LONG = 300, 80  # each candidate costs a look-up for every word
_TOLD_BY_THE_QUERY = (b'"_name":', b'"inner_hits":')


def keyword_options(inquiry: Inquiry) -> list[Option]:
    text, shape = inquiry.query.text, inquiry.shape
    may_rescore = (
        inquiry.body.keys().isdisjoint(_SEE_THE_FIRST_PASS)
        and not any(sign in shape.ranking for sign in _TOLD_BY_THE_QUERY)
        and not shape.is_large
        and Reduction(text, "").of(inquiry.search.query) is not None
    )
    return [option for option in KEYWORD_OPTIONS[shape.length] if may_rescore or not option.keywords]


def keywords_for(inquiry: Inquiry, option: Option) -> Keywords:
    """Raises `RunsWhole` if this search cannot do with fewer."""
    text, target = inquiry.query.text, inquiry.lead
    if len(text) > LONGEST_QUERY:
        raise RunsWhole(f"its text is over {LONGEST_QUERY:,} characters")
    pieces, router = text.split(), target.router()
    is_telling, spared, commonest = _telling(
        *hash_words(pieces), router.matrix.table, router.matrix.frequencies, router.counted,
        option.keywords or len(pieces), option.reach or np.inf,
    )  # fmt: skip
    telling = list(compress(pieces, is_telling.tolist()))
    if not telling or not (spared or option.keywords):
        raise RunsWhole("it has no keyword to spare")
    words, count = " ".join(telling), len(set(telling))
    if not option.keywords:
        any_word = {"query": words, "fields": list(inquiry.query.fields), "lenient": True}
        return Keywords(count, {"multi_match": any_word})
    # A title seldom holds enough of a long text to matter, and a search of one field is much quicker.
    fields = target.binding.fields
    is_long = inquiry.shape.length == Length.LONG
    is_idle = is_long and not inquiry.query.favours(fields.title, fields.text)
    query = Reduction(text, words, fields.title if is_idle else None).of(inquiry.search.query)
    if query is None or inquiry.search.explains:
        raise RunsWhole("it cannot be scored in two passes")
    counter = Reduction(text, pieces[commonest]).of(inquiry.search.query) if is_idle else None
    return Keywords(count, query, _RESCORED_IF_LONG if is_long else _RESCORED, counter)


def warm_up_keywords() -> None:
    words = hash_words(["known"])
    _telling(*words, build_table(words.hashes), np.ones(1, np.int32), 1, 1, np.inf)


@kernel
def _telling(
    words: NDArray[np.uint64],
    starts: NDArray[np.int64],
    table: KeywordTable,
    frequencies: NDArray[np.int32],
    documents: int,
    most: int,
    reach: float,
) -> tuple[NDArray[np.bool_], int, int]:
    """Which pieces are telling, how many others there are, and which one most documents hold.

    A piece weighs as its rarest word does, as often as it is repeated. Unknown words may be anywhere, and
    cost nothing, so they are all kept. Those that the analyzer drops are in no document.
    """
    pieces = len(starts) - 1
    weights, held = zeros(pieces, np.float64), zeros(pieces, np.float64)
    keys, is_telling = zeros(pieces, np.uint64), zeros(pieces, np.bool_)
    for piece in range(pieces):
        for word in words[starts[piece] : starts[piece + 1]]:
            keys[piece] = keys[piece] * np.uint64(31) + word
            row = find(table, word)
            if row < 0:
                is_telling[piece] = True
            elif frequencies[row]:
                weights[piece] = max(weights[piece], np.log((documents + 1) / frequencies[row]))
                held[piece] += frequencies[row] / documents
    is_stop_word = weights < np.log(2)  # most documents hold it, so it costs the most and tells the least
    # The first of equal pieces stands for them all.
    first, seen = np.arange(pieces), filled_table(keys[:0], pieces)
    for piece in range(pieces):
        earlier = find(seen, keys[piece])
        if earlier < 0:
            insert(seen, keys[piece], piece)
        else:
            first[piece] = earlier
            weights[earlier] += weights[piece]
        if earlier >= 0 or is_telling[piece]:
            weights[piece] = 0
    taken, spared, reached = 0, 0, 0.0
    for piece in np.argsort(-weights):
        if weights[piece] and not is_telling[piece]:
            reached += 0 if is_stop_word[piece] else held[piece]
            is_telling[piece] = taken == 0 or (taken < most and reached <= reach and not is_stop_word[piece])
            taken += is_telling[piece]
            spared += not is_telling[piece]
    return is_telling[first], spared, int(np.argmax(held)) if pieces else 0
