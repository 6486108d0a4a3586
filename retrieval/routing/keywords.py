"""A query's most telling keywords, which are enough to find the candidates for its best hits.

They are taken as the pieces between its spaces, which any analyzer reads as it does in the whole query.
"""

import math
from collections import Counter
from itertools import pairwise

import numpy as np

from classmark.engine.text.keyword_table import find_rows
from classmark.engine.text.tokeniser import hash_words
from classmark.retrieval.query.candidates import Reduction
from classmark.retrieval.query.shapes import LARGE_PAGE
from classmark.retrieval.query.syntax import LONGEST_QUERY
from classmark.retrieval.route import RunsWhole
from classmark.retrieval.routing.inquiry import Inquiry
from classmark.retrieval.routing.plan import Keywords
from classmark.retrieval.routing.policy import Length
from classmark.retrieval.routing.router import Router
from classmark.retrieval.verdicts.options import KEYWORD_OPTIONS, Option

_SEE_THE_FIRST_PASS = ("collapse", "rescore", "min_score", "indices_boost")
_TOLD_BY_THE_QUERY = (b'"_name":', b'"inner_hits":')


def keyword_options(inquiry: Inquiry) -> list[Option]:
    text, shape = inquiry.evidence.text, inquiry.shape
    may_rescore = (
        inquiry.body.keys().isdisjoint(_SEE_THE_FIRST_PASS)
        and not any(sign in shape.ranking for sign in _TOLD_BY_THE_QUERY)
        and inquiry.search.size <= LARGE_PAGE
        and Reduction(text, "").of(inquiry.search.query) is not None
    )
    return [option for option in KEYWORD_OPTIONS[shape.length] if may_rescore or not option.keywords]


def keywords_for(inquiry: Inquiry, option: Option) -> Keywords:
    """Raises `RunsWhole` if this search cannot do with fewer."""
    text = inquiry.evidence.text
    pieces = _telling(inquiry.calibrated[0].router(), text, option)
    words, count = " ".join(pieces), len(set(pieces))
    if not option.keywords:
        any_word = {"query": words, "fields": list(inquiry.evidence.fields), "lenient": True}
        return Keywords(count, {"multi_match": any_word}, ranks=False)
    # A title seldom holds enough of a long text to matter, and a search of one field is much quicker.
    fields = inquiry.calibrated[0].binding.fields
    is_idle = inquiry.shape.length == Length.LONG and not inquiry.evidence.favours(fields.title, fields.text)
    reduction = Reduction(text, words, fields.title if is_idle else None)
    explains = inquiry.body.get("explain") or "explain" in inquiry.params
    if explains or (query := reduction.of(inquiry.search.query)) is None:
        raise RunsWhole("it cannot be scored in two passes")
    return Keywords(count, query, ranks=True)


def _telling(router: Router, text: str, option: Option) -> list[str]:
    """In the order of the text, with their repeats. Unknown words may be anywhere, so they are all kept."""
    if len(text) > LONGEST_QUERY:
        raise RunsWhole(f"its text is over {LONGEST_QUERY:,} characters")
    pieces = text.split()
    words = hash_words(pieces)
    rows = find_rows(router.matrix.table, words.hashes)
    held = np.where(rows < 0, -1, router.matrix.frequencies[rows]).tolist()
    rows_of, starts = rows.tolist(), words.starts.tolist()
    keys = [tuple(rows_of[start:end]) for start, end in pairwise(starts)]
    frequency = dict(zip(rows_of, held, strict=True))

    repeats, weights, reaches, chosen = Counter(keys), {}, {}, set()
    for key, count in repeats.items():
        if -1 in key:
            chosen.add(key)
        elif found := [frequency[row] for row in key if frequency[row]]:  # the analyzer drops the others
            weights[key] = count * math.log(1 + router.counted / min(found))
            reaches[key] = sum(found) / router.counted
    ranked, reached = sorted(weights, key=lambda key: -weights[key]), 0.0
    for place, key in enumerate(ranked[: option.keywords or None]):
        reached += reaches[key]
        if place and option.reach and reached > option.reach:
            break
        chosen.add(key)
    if not chosen or (not option.keywords and chosen.issuperset(ranked)):
        raise RunsWhole("it has no keyword to spare")
    return [piece for piece, key in zip(pieces, keys, strict=True) if key in chosen]
