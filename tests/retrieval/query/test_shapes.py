import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from classmark.retrieval.query.candidates import Reduction, for_counting
from classmark.retrieval.query.query_types import read_evidence
from classmark.retrieval.query.requests import read_search
from classmark.retrieval.query.shapes import shape_of
from classmark.retrieval.query.templates import filled
from tests.routed import ranking

FIELDS = ["title", "text"]
WORDS = {"multi_match": {"query": "orbit", "fields": FIELDS}}


def shape(body, params=None):
    search = read_search(body, params or {})
    return shape_of(search, read_evidence(search.query, FIELDS), body, params or {}, "short")


def shop(text, tags, price, day):
    words = {"multi_match": {"query": text, "fields": FIELDS}}
    conditions = [{"terms": {"tag": tags}}, {"range": {"price": {"lt": price}}}]
    conditions += [{"match_phrase_prefix": {"owner": day}}]
    conditions += [{"term": {"type": tag}} for tag in tags]
    inner = {"bool": {"must": words, "should": {"match_phrase": {"title": text}}, "filter": conditions}}
    recent = {"gauss": {"day": {"origin": day, "scale": "7d"}}}
    return {
        "query": {"function_score": {"query": inner, "functions": [recent]}},
        "post_filter": {"term": {"brand": {"value": tags[0]}}},
        "aggs": {
            "tags": {"filter": {"term": {"tag": tags[0]}}, "aggs": {"all": {"terms": {"field": "tag"}}}}
        },
        "suggest": {"text": text},
    }


@given(st.text(), st.lists(st.text(), min_size=1, max_size=4), st.integers(), st.text())
def test_text_and_filter_values_are_no_part_of_a_shape(text, tags, price, day):
    assert shape(shop(text, tags, price, day)) == shape(shop("a", ["b"], 1, "now"))


@pytest.mark.parametrize(
    "alike",
    [
        {"query": WORDS, "from": 20, "size": 50, "_source": False, "highlight": {"fields": {"*": {}}}},
        {"query": {"multi_match": {"fields": FIELDS[::-1], "type": "best_fields", "query": "x"}}},
    ],
)
def test_what_cannot_change_the_ranking_is_no_part_of_it(alike):
    assert shape(alike) == shape({"query": WORDS})
    assert shape(alike).is_plain(FIELDS)


def test_whatever_can_change_the_ranking_makes_another_shape():
    options = [
        {"fuzziness": 1},
        {"operator": "and"},
        {"fields": ["title^2", "text"]},
        {"analyzer": "english"},
    ]
    bodies = [{"query": {"multi_match": WORDS["multi_match"] | option}} for option in options]
    bodies += [{"query": WORDS, "collapse": {"field": name}} for name in "ab"]
    bodies += [
        {"query": {"bool": {"must": WORDS, occur: {"term": {"a": 1}}}}} for occur in ("filter", "should")
    ]
    bodies += [{"query": {"query_string": {"query": text}}} for text in ("orbit", "orbit AND year:2001")]
    for boost in 1, 9:
        rewards = {"terms": {"a": [1], "boost": boost}}, {"range": {"a": {"gt": 1, "boost": boost}}}
        bodies += [{"query": {"bool": {"must": WORDS, "should": reward}}} for reward in rewards]
    shapes = [*map(shape, bodies), shape({"query": WORDS}, {"search_type": "dfs_query_then_fetch"})]
    assert len({one.id for one in shapes}) == len(shapes)
    assert not any(one.is_plain(FIELDS) for one in shapes)


def test_facets_make_another_shape_that_ranks_alike():
    faceted, plain = (
        shape({"query": WORDS, "aggs": {"a": {"terms": {"field": "b"}}}}),
        shape({"query": WORDS}),
    )
    assert faceted.id != plain.id and faceted.ranking == plain.ranking


@given(st.text())
def test_words_stay_text_in_a_template(text):
    template = {"query": {"match": {"text": "{{query}}"}}, "suggest": {"text": "a {{ query }}!"}}
    assert filled(template, text) == {"query": {"match": {"text": text}}, "suggest": {"text": f"a {text}!"}}


TEXT = "orbit the comet"
LEAVES = st.sampled_from(
    [
        {"match": {"text": TEXT}},
        {"match": {"title": {"query": TEXT, "operator": "and"}}},
        {"match": {"text": {"query": TEXT, "minimum_should_match": 2}}},
        {"multi_match": {"query": TEXT, "fields": FIELDS, "type": "most_fields"}},
        {"multi_match": {"query": TEXT, "fields": FIELDS, "type": "phrase"}},
        {"multi_match": {"query": TEXT, "fields": FIELDS, "minimum_should_match": 2, "tie_breaker": 0.3}},
        {"multi_match": {"query": TEXT, "fields": FIELDS, "operator": "and"}},
        {"match_phrase": {"text": TEXT}},
        {"term": {"year": 2001}},
    ]
)


def around(inner):
    some = st.lists(inner, max_size=2)
    optional = {"must": some, "should": some, "must_not": some, "minimum_should_match": st.integers(0, 2)}
    return st.one_of(
        st.fixed_dictionaries({}, optional=optional).map(lambda options: {"bool": options}),
        st.lists(inner, min_size=1, max_size=2).map(lambda queries: {"dis_max": {"queries": queries}}),
        inner.map(lambda query: {"function_score": {"query": query, "weight": 2}}),
    )


@given(st.recursive(LEAVES, around, max_leaves=5))
def test_candidates_are_always_matches_of_the_whole_query(client, calibrated, query):
    if candidates := Reduction(TEXT, "comet", "title").of(query):
        strays = {"bool": {"must": candidates, "must_not": query}}
        assert ranking(client.search(index=calibrated, body={"query": strays})) == [], json.dumps(query)


@given(st.recursive(LEAVES, around, max_leaves=5))
def test_the_form_for_counting_has_the_same_matches(client, calibrated, query):
    counts = [
        client.count(index=calibrated, body={"query": one})["count"] for one in (query, for_counting(query))
    ]
    assert counts[0] == counts[1]


def test_candidates_are_found_without_the_phrase_bonus():
    words, year = {"match": {"text": TEXT}}, {"term": {"year": 2001}}
    query = {"bool": {"must": words, "should": {"match_phrase": {"text": TEXT}}, "filter": year}}
    reduced = {"must": [{"match": {"text": {"query": "comet"}}}], "should": [], "filter": year}
    assert Reduction(TEXT, "comet", "title").of(query) == {"bool": reduced}
