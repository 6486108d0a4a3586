import gc
import json
import weakref
from dataclasses import replace

import pytest

import classmark
from classmark.mappings.cluster.store import get_blob
from classmark.retrieval import searcher
from classmark.retrieval.cells.router import Circumstances, Router
from classmark.retrieval.route import RunsWhole
from tests.cluster import run, write_plainly
from tests.routed import SPACE, calibrate, fill, ranking, records, state_of, untimed

WORDS = "orbit planet"
YEAR = {"term": {"year": 2001}}
FACETS = {"shelves": {"terms": {"field": "shelf.keyword"}}}


def both(client, index, body, **options):
    """With `keep`, a shape needs no proof."""
    return classmark.Searcher(client, keep=0.95).search(index, body, **options), client.search(
        index=index, body=body
    )


@pytest.mark.parametrize(
    "body",
    [
        {"query": SPACE},
        {"query": {"match": {"title": WORDS}}},
        {"query": {"match_phrase": {"text": {"query": WORDS, "slop": 30}}}},
        {"query": {"query_string": {"query": f"{WORDS} -oven"}}},
        {"query": {"simple_query_string": {"query": "orbit | planet", "fields": ["text"]}}},
        {"query": {"more_like_this": {"like": WORDS, "fields": ["text"], "min_term_freq": 1}}},
        {"query": {"dis_max": {"queries": [SPACE, {"match": {"title": "comet"}}]}}},
        {"query": {"bool": {"must": SPACE, "filter": YEAR}}},
        {"query": {"function_score": {"query": SPACE, "functions": [{"filter": YEAR, "weight": 2}]}}},
        {"query": SPACE, "from": 10, "size": 5, "highlight": {"fields": {"*": {}}}},
        {"query": SPACE, "collapse": {"field": "id.keyword"}},
        {"query": SPACE, "post_filter": {"term": {"year": 2000}}},
        {"query": SPACE, "aggs": FACETS},
        {"query": SPACE, "track_total_hits": True},
        {"query": SPACE, "aggs": {"best": {"top_hits": {"size": 50, "_source": False}}}},
    ],
)
def test_routed_search_gives_the_plain_hits_from_a_part_of_the_index(client, calibrated, body):
    routed, plain = both(client, calibrated, body)
    assert routed["hits"] == plain["hits"] and plain["hits"]["hits"]
    assert routed.get("aggregations") == plain.get("aggregations")
    assert routed["classmark"]["classes"][0] == "science.space"
    assert routed["classmark"]["share"] < 0.7


def test_tables_are_kept_for_as_long_as_their_client(node_url):
    client = classmark.connect(node_url)
    kept = weakref.ref(searcher._searcher(client))
    gc.collect()
    assert searcher._searcher(client) is kept()
    del client
    gc.collect()
    assert kept() is None


def test_reported_share_is_the_share_searched(client, calibrated):
    share = classmark.search(client, calibrated, WORDS)["classmark"]["share"]
    wrapper = classmark.rewrite(client, calibrated, classmark.Searcher(client).body(calibrated, WORDS))[
        "query"
    ]
    wrapper["bool"]["must"] = {"match_all": {}}
    searched = client.count(index=calibrated, body={"query": wrapper})["count"]
    assert searched / client.count(index=calibrated)["count"] == pytest.approx(share, abs=0.001)


@pytest.mark.parametrize(
    "body",
    [
        {"query": SPACE, "sort": ["_score", {"year": "desc"}]},
        {"query": SPACE, "size": 1000},
        {"query": SPACE, "rescore": {"query": {"rescore_query": {"match_phrase": {"text": WORDS}}}}},
        {"query": SPACE, "collapse": {"field": "shelf.keyword"}},
        {"query": SPACE, "collapse": {"field": "year", "inner_hits": {"name": "rest"}}},
        {"query": SPACE, "sort": [{"year": "asc"}]},
        {"query": {"match": {"text": "xylophone"}}},
        {"query": {"match_phrase": {"text": "orbit planet"}}},
        {"query": {"bool": {"must": SPACE, "filter": {"term": {"shelf.keyword": "food"}}}}},
        {
            "query": {
                "bool": {"must": SPACE, "should": {"term": {"id.keyword": {"value": "d4", "boost": 50}}}}
            }
        },
    ],
)
def test_sorted_unknown_narrow_and_redirected_searches_get_the_clusters_own_answer(client, calibrated, body):
    routed, plain = both(client, calibrated, body)
    assert untimed(routed) == untimed(plain)


def test_a_query_under_the_magnitude_floor_runs_whole(client, calibrated):
    router = Router.from_bytes(get_blob(client, state_of(client, calibrated).table))
    floored = replace(router, policies={key: replace(one, floor=0.5) for key, one in router.policies.items()})
    assert floored.route(WORDS, Circumstances(0.95)).classes[0] == "science.space"
    with pytest.raises(RunsWhole, match="under the floor"):
        floored.route("the of and", Circumstances(0.95))


def test_a_rare_word_brings_its_document_from_another_class(client, calibrated):
    routed = classmark.search(client, calibrated, "orbit planet rocket quokka")
    assert "rare" in [key for _, key, _ in ranking(routed)]
    assert routed["classmark"]["share"] < 0.5


def test_shadow_changes_no_hit_and_measures_what_would_be_kept(client, calibrated):
    shadow, plain = both(client, calibrated, {"query": SPACE}, mode="shadow")
    assert shadow["hits"] == plain["hits"]
    assert shadow["classmark"]["kept"] == 1


def test_each_index_behind_a_pattern_follows_its_own_route(client, calibrated, index, other_model):
    write_plainly(client, f"{index}-none", records(60))
    fill(client, f"{index}-other", other_model, records(60))
    everything, body = f"{calibrated},{index}-*", {"query": SPACE}
    routed, alone = (
        client.search(index=name, body=classmark.Searcher(client).rewrite(name, body), size=2000)
        for name in (everything, calibrated)
    )
    plain = client.search(index=everything, body=body, size=2000)
    assert len(ranking(routed)) < len(ranking(plain))
    others = {hit for hit in ranking(plain) if hit[0] != calibrated}
    assert set(ranking(routed)) == set(ranking(alone)) | others
    shares = [
        classmark.search(client, name, {"query": SPACE})["classmark"]["share"]
        for name in (calibrated, everything)
    ]
    assert shares[0] < shares[1] < 1


def test_a_filtered_alias_counts_as_a_filter(client, calibrated, index):
    for name, condition in ("food", {"shelf.keyword": "food"}), ("year", {"year": 2001}):
        client.indices.put_alias(
            index=calibrated, name=f"{index}-{name}", body={"filter": {"term": condition}}
        )
    answers = {name: both(client, f"{index}-{name}", {"query": SPACE}) for name in ("food", "year")}
    client.indices.delete_alias(index=calibrated, name=f"{index}-*")
    assert all(ranking(routed) == ranking(plain) for routed, plain in answers.values())
    assert ["classmark" in routed for routed, _ in answers.values()] == [False, True]


@pytest.mark.parametrize("sort", [True, False])
def test_documents_with_no_class_or_with_new_words_are_always_searched(client, index, model, sort):
    fill(client, index, model, records(600), sort=sort)
    assert calibrate(client, index, route_facets=True).sorted is sort
    write_plainly(client, index, [{"id": "plain", "title": "orbit planet orbit planet"}])
    classmark.index_documents(client, index, [{"id": "new", "title": "wombat", "text": "recipe butter oven"}])
    for words, wanted in (WORDS, "plain"), (f"{WORDS} wombat", "new"):
        body = classmark.Searcher(client).body(index, words) | {"aggs": FACETS}
        routed, plain = both(client, index, body)
        assert ranking(routed) == ranking(plain)
        assert wanted in [key for _, key, _ in ranking(routed)]
        assert routed["hits"]["total"]["value"] < plain["hits"]["total"]["value"]


def test_a_class_that_fills_after_calibration_is_searched(client, index, model):
    fill(client, index, model, [one for one in records(720) if one["shelf"] != "food"])
    calibrate(client, index)
    late = {
        "id": "late",
        "title": "orbit orbit",
        "text": "recipe butter oven garlic flour simmer sauce pastry",
    }
    classmark.index_documents(client, index, [late])
    routed = classmark.Searcher(client).search(index, "orbit")
    assert {hit["_id"]: hit for hit in routed["hits"]["hits"]}["late"]["_source"]["classmark"][
        "primary"
    ] == "food"
    assert "food" in routed["classmark"]["classes"]


def test_a_pin_sends_its_query_to_the_editors_classes(client, node_url, attached):
    classmark.index_documents(client, attached, records(300))
    assert run("pin", attached, "The  Orbit!", "sport.sailing", "food", "--url", node_url).exit_code == 0
    pinned = classmark.Searcher(client).search(attached, "the orbit")
    assert {hit["_source"]["classmark"]["primary"] for hit in pinned["hits"]["hits"]} <= {
        "sport.sailing",
        "food",
    }
    assert pinned["classmark"]["share"] == pytest.approx(1 / 3, abs=0.02)
    assert "no class" in run("pin", attached, "orbit", "nonsense", "--url", node_url).stderr
    run("pin", attached, "the orbit", "--remove", "--url", node_url)
    assert state_of(client, attached).pins == {}


def test_search_command_explains_its_route_and_browses_by_code(calibrated, node_url):
    shown = run("search", calibrated, "orbit wombat", "--explain", "--url", node_url).stdout
    assert "(unknown)" in shown and "of the index: science.space" in shown
    browsed = json.loads(
        run("search", calibrated, "--class", "food", "--facets", "--json", "--url", node_url).stdout
    )
    assert browsed["aggregations"]["codes"]["buckets"][0] == {
        "key": "food",
        "doc_count": browsed["hits"]["total"]["value"],
    }
