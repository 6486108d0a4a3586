"""The mode `boost`, on a real cluster, from Python and through a gateway."""

import pytest

import classmark
from tests.routed import SPACE, ranking

FACETS = {"shelves": {"terms": {"field": "shelf.keyword"}}}


@pytest.fixture(params=["python", "gateway"])
def boosted(request, client, calibrated):
    if request.param == "python":
        return lambda body: classmark.search(client, calibrated, body, mode="boost")
    through = request.getfixturevalue("gateway_client")
    return lambda body: through.search(index=calibrated, body=body, params={"classmark": "boost"})


def by_id(response):
    return {hit["_id"]: {**hit, "_score": None} for hit in response["hits"]["hits"]}


def test_pages_show_every_plain_hit_once_in_falling_order(client, calibrated, boosted):
    body = {"query": {"match": {"text": "comet"}}, "aggs": FACETS, "_source": False}
    plain = client.search(index=calibrated, body=body | {"size": 2000})
    pages = [boosted(body | {"from": start, "size": 15}) for start in range(0, len(ranking(plain)), 15)]
    shown = [hit for page in pages for hit in ranking(page)]
    assert len(shown) > 60 and shown[40:] == ranking(plain)[40:]
    assert [key for _, key, _ in shown] != [key for _, key, _ in ranking(plain)]
    assert sorted(hit[:2] for hit in shown) == sorted(hit[:2] for hit in ranking(plain))
    assert [score for *_, score in shown] == sorted((score for *_, score in shown), reverse=True)
    for page in pages:
        assert (page["hits"]["total"], page["aggregations"]) == (
            plain["hits"]["total"],
            plain["aggregations"],
        )
    assert pages[0]["hits"]["max_score"] == pages[0]["hits"]["hits"][0]["_score"]
    assert (pages[0]["classmark"]["classes"][0], pages[0]["classmark"]["share"]) == ("science.space", 1)


@pytest.mark.parametrize(
    "asked",
    [
        {},
        {"_source": ["year"], "fields": ["ti*", {"field": "year"}]},
        {"_source": False, "docvalue_fields": ["title.keyword"], "highlight": {"fields": {"text": {}}}},
        {"collapse": {"field": "id.keyword"}, "min_score": 1},
    ],
)
def test_hits_hold_what_was_asked_for_and_nothing_else(client, calibrated, boosted, asked):
    body = {"query": SPACE, "size": 45, **asked}
    answer, plain = boosted(body), client.search(index=calibrated, body=body)
    assert by_id(answer) == by_id(plain) and list(by_id(answer)) != list(by_id(plain))
    assert ranking(answer) == ranking(boosted({"query": SPACE, "size": 45}))


@pytest.mark.parametrize(
    "own",
    [
        {"sort": [{"year": "desc"}], "track_scores": True},
        {"rescore": {"query": {"rescore_query": {"match": {"text": "comet"}}}}},
        {"explain": True},
        {"stored_fields": "_none_"},
        {"stored_fields": ["*"]},
        {"script_fields": {"text": {"script": "1"}}},
    ],
)
def test_a_search_whose_order_or_fields_would_be_spoilt_is_left_alone(client, calibrated, boosted, own):
    answer = boosted({"query": SPACE, **own})
    assert "classmark" not in answer
    assert answer["hits"] == client.search(index=calibrated, body={"query": SPACE, **own})["hits"]


def test_a_long_page_is_the_same_as_the_short_ones(boosted):
    long, *short = (
        boosted({"query": SPACE, "from": start, "size": size})
        for start, size in ((5, 295), (5, 145), (150, 150))
    )
    assert long["hits"]["hits"] == [hit for page in short for hit in page["hits"]["hits"]]


def test_hits_of_an_index_that_keeps_no_source_are_not_lost(client, calibrated, index):
    client.indices.create(index=index, body={"mappings": {"_source": {"enabled": False}}})
    client.index(index=index, id="bare", body={"text": "quokka"}, refresh=True)
    body = {"query": {"match": {"text": "quokka"}}}
    assert by_id(classmark.search(client, f"{calibrated},{index}", body, mode="boost")).keys() == {
        "rare",
        "bare",
    }


def test_a_search_that_finds_nothing_is_answered(boosted):
    hits = boosted({"query": {"match": {"text": "xylophone"}}})["hits"]
    assert (hits["hits"], hits["max_score"], hits["total"]["value"]) == ([], None, 0)


def test_a_rewritten_body_gives_the_same_order(client, calibrated):
    body = {"query": SPACE, "from": 5, "size": 50}
    rewritten = client.search(
        index=calibrated, body=classmark.rewrite(client, calibrated, body, mode="boost")
    )
    assert list(by_id(rewritten)) == list(by_id(classmark.search(client, calibrated, body, mode="boost")))
