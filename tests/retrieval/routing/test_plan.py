import pytest
from hypothesis import given
from hypothesis import strategies as st

from classmark.retrieval.query.requests import read_search
from classmark.retrieval.route import Route, RunsWhole
from classmark.retrieval.routing.pages import run, steps_of
from classmark.retrieval.routing.plan import Plan, Restriction
from classmark.retrieval.routing.policy import FLOOR

QUERY = {"match": {"text": "orbit"}}
ROUTE = Route(((0, 10), (20, 30)), ("science.space",), 0.25, excludes=True)


def steps(body, params=None, mode="filter"):
    plan = Plan(read_search(body, params or {}), mode, (Restriction(ROUTE, None, True),), 0.25)
    return steps_of(plan, body, params or {})


def answer(body, *responses, mode="filter"):
    """The answer, once exactly these responses have been asked for."""
    waiting = list(responses)
    answers = run({0: steps(body, mode=mode)}, lambda _: [waiting.pop(0)])
    assert not waiting
    return answers.get(0)


def response(total, relation="eq", failed=0):
    hits = [{"_index": "a", "_id": str(number), "_score": 1} for number in range(min(total, 10))]
    found = {"total": {"value": total, "relation": relation}, "max_score": 1, "hits": hits}
    return {"took": 1, "_shards": {"failed": failed}, "hits": found}


@pytest.mark.parametrize(
    ("body", "params"),
    [
        ({"size": 0}, {}),
        ({"size": 5}, {"size": "0"}),
        ({"sort": [{"year": "desc"}, "_score"]}, {}),
        ({"sort": {"_score": "asc"}}, {}),
        ({}, {"sort": "year:desc"}),
        ({}, {"scroll": "1m"}),
        ({"profile": True}, {}),
        ({"aggs": []}, {}),
        ({"from": -1}, {}),
        ({"size": "x"}, {"size": "5"}),
        ({"knn": {}}, {}),
        ({"terminate_after": 5}, {}),
        ({}, {"search_pipeline": "hybrid"}),
        ({}, {"rest_total_hits_as_int": "true"}),
        ({"track_total_hits": "many"}, {}),
    ],
)
def test_searches_that_list_count_or_walk_run_whole(body, params):
    with pytest.raises(RunsWhole):
        read_search({"query": QUERY, **body}, params)


def test_q_and_the_page_move_from_the_url_into_the_body():
    body, sent = next(steps({"query": QUERY}, {"q": "comet", "df": "title", "size": "3", "routing": "a"}))
    assert body["query"]["bool"]["must"] == {"query_string": {"query": "comet", "default_field": "title"}}
    assert (body["size"], sent) == (3, {"routing": "a"})


@given(st.integers(0, FLOOR - 1), st.integers(0, 9000))
def test_every_page_runs_whole_if_the_first_finds_too_little(total, start):
    assert answer({"query": QUERY, "from": start}, response(total)) is None


def test_a_route_that_reaches_the_limit_of_a_total_needs_no_count():
    settled = answer({"query": QUERY}, response(10_000, "gte"))
    assert settled["hits"]["total"] == {"value": 10_000, "relation": "gte"}
    assert settled["classmark"] == {"mode": "filter", "classes": ["science.space"], "share": 0.25}


@pytest.mark.parametrize("on_route", [FLOOR, 10_000])
def test_any_other_total_is_the_whole_indexs(on_route):
    settled = answer({"query": QUERY}, response(on_route), response(10_000, "gte"))
    assert (settled["hits"]["total"], settled["took"]) == ({"value": 10_000, "relation": "gte"}, 2)


@pytest.mark.parametrize(("asked", "shown"), [(False, None), (5, {"value": 5, "relation": "gte"})])
def test_the_floor_is_counted_even_when_the_caller_wants_no_total(asked, shown):
    body = {"query": QUERY, "track_total_hits": asked}
    assert next(steps(body)).body["track_total_hits"] == FLOOR
    assert answer(body, response(FLOOR, "gte"))["hits"].get("total") == shown


def test_a_failed_shard_is_shown_once_the_first_page_is_decided():
    assert answer({"query": QUERY}, response(500, failed=1)) is None
    assert answer({"query": QUERY}, response(500), response(900, failed=1))["_shards"] == {"failed": 1}


@pytest.mark.parametrize("mode", ["boost", "shadow"])
def test_modes_that_drop_nothing_keep_exact_totals(mode):
    assert answer({"query": QUERY}, response(2), mode=mode)["hits"] == response(2)["hits"]


def test_a_route_through_thousands_of_classes_reports_the_likeliest():
    route = Route((), tuple(map(str, range(5000))), 0.5, excludes=True)
    report = Plan(
        read_search({"query": QUERY}, {}), "filter", (Restriction(route, None, True),), 0.5
    ).report()
    assert (report["classes"], report["more_classes"]) == (list(route.classes[:200]), 4800)
