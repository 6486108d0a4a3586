import json
import logging
import random
import re
from collections import defaultdict
from dataclasses import replace
from statistics import fmean

import pytest
from opensearchpy import OpenSearch

import classmark
from classmark.engine.errors import ClassmarkError
from classmark.evaluation.retrieval.searching import QueryRunner
from classmark.mappings.binding.indices import find_indices
from classmark.mappings.cluster.store import get_blob
from classmark.retrieval.calibration import calibrate as calibrating
from classmark.retrieval.calibration import proving, trials
from classmark.retrieval.routing.state import get_log, get_searches
from classmark.server.recalibration import Recalibration
from tests import corpus
from tests.app.gateway.guarded import ADMIN, Guarded
from tests.cluster import run, write_plainly
from tests.routed import SPACE, calibrate, fill, ranking, records, shapes_of, state_of


@pytest.mark.parametrize(
    "query_of",
    [lambda one: " ".join(one["title"].split()[:3]), lambda one: one["title"], lambda one: one["text"]],
    ids=["short", "title", "long"],
)
def test_calibration_holds_on_queries_it_has_not_seen(client, calibrated, query_of):
    searcher, kept, shares = classmark.Searcher(client, audits=False), [], []
    for one in corpus.documents(400, seed=99):  # fewer would leave the mean a point or more adrift
        routed, plain = (searcher.search(calibrated, query_of(one), mode=mode) for mode in ("filter", "off"))
        kept.append(len(set(ranking(routed)) & set(ranking(plain))) / len(ranking(plain)))
        shares.append(routed.get("classmark", {}).get("share", 1))
    assert fmean(kept) >= 0.95
    assert fmean(shares) < 0.5


def test_index_whose_classes_say_nothing_of_its_words_is_left_unrouted(client, index, model):
    generator = random.Random(0)
    shelved = [one | {"shelf": generator.choice(model.classes)} for one in records(900)]
    fill(client, index, model, shelved, label_field="shelf")
    report = calibrate(client, index)
    assert not report.pays and "70%" in report.reason
    assert "classmark" not in classmark.search(client, index, {"query": SPACE})


def test_calibrating_again_keeps_pins_and_log_and_drops_the_old_table(client, index, model):
    fill(client, index, model, records(300))
    calibrate(client, index)
    first = state_of(client, index).table
    classmark.pin(client, index, "orbit", "food")
    log = [one["title"] for one in corpus.documents(60, seed=9)]
    assert calibrate(client, index, [*log, *log, "", "?!"], mode="shadow").pays
    state = state_of(client, index)
    assert get_blob(client, first) is None
    assert set(get_log(client, state.table)) >= set(log)
    assert state.pins == {"orbit": ["food"]}
    assert classmark.search(client, index, "orbit planet rocket telescope")["classmark"]["mode"] == "shadow"


def test_index_without_codes_says_why_and_exits_0(client, node_url, attached):
    write_plainly(client, attached, records(200))
    result = run("calibrate", attached, "--json", "--url", node_url)
    assert result.exit_code == 0
    assert "classmark backfill" in json.loads(result.stdout)["indices"][0]["reason"]


@pytest.mark.parametrize(
    ("arguments", "message"), [([], "There is no index"), (["--keep", "95"], "between 0 and 1")]
)
def test_bad_input_is_one_message(node_url, index, arguments, message):
    result = run("calibrate", index, *arguments, "--url", node_url)
    assert result.exit_code == 1 and message in result.stderr


def test_renewal_gives_way_to_a_newer_calibration_and_leaves_no_table(client, calibrated, monkeypatch):
    monkeypatch.setattr(trials, "SOURCES", 5)
    monkeypatch.setattr(calibrating.secrets, "token_hex", lambda _: calibrated)
    (index,), newer = find_indices(client, calibrated), state_of(client, calibrated)
    with pytest.raises(ClassmarkError, match="calibrated meanwhile"):
        calibrating.calibrate_index(client, index, replace(newer, table="routing:older", mode="off"), [])
    assert state_of(client, calibrated) == newer
    assert get_blob(client, f"routing:{calibrated}") is None


def test_a_callers_partial_view_sets_off_no_calibration(client, node_url, calibrated):
    (index,), state = find_indices(client, calibrated), state_of(client, calibrated)
    with Guarded(node_url) as cluster:
        upkeep = Recalibration(OpenSearch(cluster.url, headers=ADMIN), None, logging.getLogger(__name__))
        upkeep.notice(index, replace(state, calibrated_at=0), changed=0.9)
        with upkeep._working:
            assert len(cluster.requests_to("/_search")) == 2
            assert not [seen for seen in cluster.seen if ".classmark" in seen.target]


def test_a_cluster_too_old_to_search_doc_values_is_told_the_versions(node_url, attached):
    reason = "Cannot search on field [classmark.ordinal] since it is not indexed."
    refusal = json.dumps({"error": {"type": "query_shard_exception", "reason": reason}}).encode()
    with Guarded(node_url) as cluster, pytest.raises(ClassmarkError, match="needs OpenSearch 2"):
        cluster.script["/_search"] = [(400, {}, refusal)]
        classmark.calibrate(OpenSearch(cluster.url, headers=ADMIN), attached)


def test_auto_routes_only_what_it_found_quicker(client, node_url, index, model):
    fill(client, index, model, records(600))
    cursor = {"query": {"match": {"text": "{{query}}"}}, "sort": ["_score"]}
    report = calibrate(
        client, index, mode="auto", searches=[cursor, {"query": {"term": {"id": "{{query}}"}}}]
    )
    assert "cursor" in report.never_routed[1] and "not ranked by words" in report.never_routed[2]
    assert report.shapes and all(one.speed > 1 for one in report.shapes if one.state == "routed")
    assert report.pays == any(one.state == "routed" for one in report.shapes)
    shape = shapes_of(client, index)["multi_match in title, text", "short"]
    assert ("classmark" in classmark.search(client, index, {"query": SPACE})) == (shape.state == "routed")
    assert "classmark" in classmark.search(client, index, {"query": SPACE}, mode="filter")
    assert re.search(
        rf"{shape.id} +1 to 4 .*%.*x +multi_match", run("status", index, "--url", node_url).stdout
    )


def test_a_given_search_is_proven_with_a_route_wide_enough_for_it(
    client, node_url, index, model, tmp_path, monkeypatch
):
    generator = random.Random(1)
    fill(client, index, model, [one | {"likes": generator.choice([1, 1, 1, 2])} for one in records()])
    words = {"multi_match": {"query": "{{query}}", "fields": ["title", "text"]}}
    liked = {"query": {"function_score": {"query": words, "field_value_factor": {"field": "likes"}}}}
    (tmp_path / "liked.json").write_text(f"GET {index}/_search\n{json.dumps(liked)}", encoding="utf-8-sig")
    monkeypatch.setattr(trials, "SOURCES", 100)
    monkeypatch.setattr(proving, "_MOST_FIELDS", 0)
    options = "--search", tmp_path / "liked.json", "--mode", "filter", "--url", node_url
    assert re.search("1 to 4 +routed by classes .* function_score", run("calibrate", index, *options).stdout)
    assert get_searches(client, state_of(client, index).table) == [liked]

    queries = [" ".join(one["title"].split()[:3]) for one in corpus.documents(250, seed=98)]
    monkeypatch.setattr("classmark.evaluation.retrieval.evaluate._KEEPS", ())
    monkeypatch.setattr(QueryRunner, "milliseconds", lambda *_: defaultdict(lambda: [1.0]))
    report = classmark.evaluate_retrieval(client, index, queries, search=liked)
    assert report.filter.kept >= 0.95 and report.filter.routed > 0.3
    assert report.trade_off[0].kept == report.filter.kept


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"query": {"match": {"text": "orbit"}}}', "has no {{query}}"),
        ('{"query": {"match": {"text": {{query}}}}}', "is not JSON"),
        ('{"match": {"text": "{{query}}"}}', "not a search body"),
        ('{"query": {"mtach": {"text": "{{query}}"}}}', "mtach"),
    ],
)
def test_a_search_that_cannot_be_proven_is_refused_before_any_work(
    client, node_url, calibrated, tmp_path, content, message
):
    (tmp_path / "search.json").write_text(content)
    before = state_of(client, calibrated)
    result = run("calibrate", calibrated, "--search", tmp_path / "search.json", "--url", node_url)
    assert result.exit_code == 1 and message in result.stderr
    assert state_of(client, calibrated) == before


def test_queries_are_read_with_the_indexs_stems_synonyms_and_stop_words(client, index, model):
    analysis = {
        "filter": {"same": {"type": "synonym_graph", "synonyms": ["spaceship => rocket"]}},
        "analyzer": {
            "stems": {"tokenizer": "standard", "filter": ["lowercase", "stop", "porter_stem"]},
            "asked": {"tokenizer": "standard", "filter": ["lowercase", "same", "stop", "porter_stem"]},
        },
    }
    text = {"type": "text", "analyzer": "stems", "search_analyzer": "asked"}
    body = {"settings": {"analysis": analysis}, "mappings": {"properties": {"title": text, "text": text}}}
    client.indices.create(index=index, body=body)
    odd = {"id": "odd", "title": "", "text": "recipe butter oven garlic flour orbiting"}
    fill(client, index, model, [*records(600), odd])
    calibrate(client, index)
    steps = classmark.Searcher(client).explain(index, "spaceship rocket orbiting the").steps
    assert [step.supports for step in steps[:3]] == ["science.space"] * 3
    assert (steps[0].documents, steps[3].documents) == (steps[1].documents, 0)
    for unseen in "spaceship", "telescoping":  # a synonym, and a form of "telescope"
        assert classmark.route(client, index, unseen)["classes"][0]["code"] == "science.space"
    routed = classmark.search(client, index, "spaceship the")
    assert routed["classmark"]["share"] < 0.5
    assert (
        len(set(ranking(routed)) & set(ranking(classmark.search(client, index, "rocket", mode="off")))) >= 8
    )


def test_nested_documents_in_a_sorted_index_move_no_range(client, index, model):
    if client.info()["version"]["number"].startswith("2."):
        pytest.skip("a sorted index may have nested fields only from OpenSearch 3.3")
    classmark.attach(client, index, model, wait=False)
    client.indices.put_mapping(index=index, body={"properties": {"notes": {"type": "nested"}}})
    noted = [
        one | {"notes": [{"by": n} for n in range(number % 4)]} for number, one in enumerate(records(600))
    ]
    classmark.index_documents(client, index, noted)
    client.indices.forcemerge(index=index, max_num_segments=1)
    assert calibrate(client, index).classified == 600
    routed = classmark.search(client, index, {"query": SPACE})
    assert (
        "classmark" in routed and routed["hits"] == client.search(index=index, body={"query": SPACE})["hits"]
    )
    classmark.pin(client, index, "the of and a in", "food")
    pinned = classmark.search(client, index, {"query": {"match": {"text": "the of and a in"}}, "size": 600})
    food = client.count(index=index, body={"query": {"term": {"classmark.primary": "food"}}})["count"]
    assert [hit["_source"]["classmark"]["primary"] for hit in pinned["hits"]["hits"]] == ["food"] * food
