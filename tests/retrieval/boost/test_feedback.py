import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from classmark.engine.text.keyword_table import build_table
from classmark.engine.text.tokeniser import hash_words
from classmark.retrieval.boost.feedback import gains
from classmark.retrieval.cells.router import tiny_router

HELD = {"the": 990, "planet": 40, "planets": 25, "orbit": 60, "butter": 30, "oven": 20, "échelle": 5, "of": 0}
TEXT = st.lists(st.sampled_from([*HELD, "planetary", "échelles", "new"]), min_size=1, max_size=12).map(
    " ".join
)


def router():
    tiny = tiny_router()
    table, frequencies = build_table(hash_words(HELD).hashes), np.array(list(HELD.values()), np.int32)
    return replace(tiny, counted=1000, matrix=tiny.matrix._replace(table=table, frequencies=frequencies))


def plain_gains(query, texts, scores):
    held = Counter()
    for word in " ".join([*texts, query]).split():
        held[word[:6]] = max(held[word[:6]], HELD.get(word, 1) or 1000)
    rarity = {stem: math.log(1001 / (count + 0.5)) for stem, count in held.items()}
    *counts, asked = (Counter(word[:6] for word in text.split()) for text in [*texts, query])
    vectors = np.array([[math.log1p(one[stem]) * rarity[stem] for stem in held] for one in [*counts, asked]])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    usual = np.mean([one.total() for one in counts])
    bm25 = np.array(
        [
            sum(
                asked[stem] * rarity[stem] * n / (n + 0.3 + 0.9 * one.total() / usual)
                for stem, n in one.items()
            )
            for one in counts
        ]
    )
    cosines = vectors[:-1] @ vectors[-1]
    fit = 0.6 * bm25 / (bm25.max() or 1) + 0.2 * cosines / (cosines.max() or 1)
    alike = vectors[:-1] @ vectors[:-1].T
    np.fill_diagonal(alike, 0.6)
    likeness = alike @ (scores * np.exp(fit)) ** 12
    return np.exp(fit + 1.2 * likeness / likeness.max())


@given(TEXT, st.lists(st.tuples(TEXT, st.floats(1, 20)), min_size=1, max_size=6))
def test_gains_equal_their_plain_definition(query, hits):
    texts, scores = zip(*hits, strict=True)
    assert gains(router(), query, texts, scores) == pytest.approx(plain_gains(query, texts, scores), rel=1e-6)


def test_a_hit_that_is_like_the_best_overtakes_one_that_only_shares_a_word():
    texts = ["planet orbit orbit", "planet butter oven", "planets orbit new"]
    best, stray, alike = gains(router(), "planet", texts, [3, 2.1, 2]) * [3, 2.1, 2]
    assert best > alike > stray


def test_a_hit_that_shows_no_text_is_neither_favoured_nor_put_last():
    found = gains(router(), "planet", ["planet orbit", "", "butter"], [3, 2, 1])
    assert found[0] > found[1] > found[2] >= 1
    assert gains(router(), "planet", ["", ""], [2, 1]).tolist() == [1, 1]
    assert np.isfinite(gains(router(), "!", ["planet", "oven"], [0, 0])).all()
