import json
from statistics import fmean
from types import SimpleNamespace

import numpy as np
import pytest

import classmark
from classmark.engine.taxonomy import Taxonomy
from classmark.retrieval.query_classes import QueryClasses
from tests import corpus
from tests.cluster import run
from tests.gateway_fixtures import send


def searches_of(client, index):
    return client.indices.stats(index=index)["_all"]["total"]["search"]["query_total"]


def test_probabilities_are_as_often_right_as_they_say_and_cost_no_search(client, calibrated):
    before, asked = searches_of(client, calibrated), corpus.documents(400, seed=11)
    firsts = [
        (first, one["labels"][0])
        for one in asked
        for first in classmark.route(client, calibrated, " ".join(one["title"].split()[:2]), top=1)["classes"]
    ]
    right = fmean(first["code"] == label for first, label in firsts)
    assert len(firsts) > 300 and 0.7 < right < 0.97
    assert fmean(first["probability"] for first, _ in firsts) == pytest.approx(right, abs=0.07)
    assert searches_of(client, calibrated) == before


def test_a_parent_is_named_only_where_it_is_sure_and_its_classes_are_not():
    parents = {"sport.football": "sport", "sport.sailing": "sport", "sport": "leisure", "food": "leisure"}
    taxonomy = Taxonomy(("sport.football", "sport.sailing", "food", "money"), parents, {"sport": "Sport"})
    planner = SimpleNamespace(catalog=SimpleNamespace(model=lambda _: SimpleNamespace(taxonomy=taxonomy)))

    def answer(*indices, top=2):
        views = [
            (
                SimpleNamespace(
                    binding=SimpleNamespace(model=""), probabilities=lambda *_, own=own: np.array(own)
                ),
                seen,
            )
            for seen, *own in indices
        ]
        return QueryClasses(planner, views, top).of("")

    assert answer((1, 0.4, 0.4, 0.1, 0.1), top=1)["parent"] == {
        "code": "sport",
        "name": "Sport",
        "probability": 0.8,
    }
    assert answer((1, 0.3, 0.3, 0.3, 0.1))["parent"]["code"] == "leisure"
    assert "parent" not in answer((1, 0.8, 0.2, 0, 0)) | answer((1, 0.5, 0, 0, 0.5))
    mixed = answer((3, 1, 0, 0, 0), (1, 0, 1, 0, 0), (9, 0, 0, 0, 0), top=4)
    assert ([one["probability"] for one in mixed["classes"]], mixed["magnitude"]) == ([0.75, 0.25], 0.625)


def test_endings_stop_words_and_repeats_do_not_change_a_querys_classes(client, calibrated):
    queries = "orbit", "<b>Orbiting</b> the", "orbit " * 30
    first, *others = (classmark.route(client, calibrated, query)["classes"] for query in queries)
    assert others == [first, first] and len(first) == 5


def test_a_query_of_unknown_words_has_no_class(client, calibrated):
    assert classmark.route(client, calibrated, "xylophone") == {
        "query": "xylophone",
        "magnitude": 0,
        "classes": [],
    }


def test_the_command_and_the_gateway_answer_as_python_does(
    client, node_url, gateway_url, calibrated, tmp_path
):
    queries = ["orbit comet", "garlic", "bank loan"]
    wanted = [classmark.route(client, calibrated, query, top=3) for query in queries]
    assert [one["classes"][0]["code"] for one in wanted] == ["science.space", "food", "money"]
    (tmp_path / "log.txt").write_text("".join(f"2024-01-01\t{query}\n" for query in queries[1:]))
    options = "--queries", tmp_path / "log.txt", "--top", 3, "--url", node_url
    printed = run("route", calibrated, queries[0], *options, "--json").stdout
    assert list(map(json.loads, printed.splitlines())) == wanted
    assert "%  food" in run("route", calibrated, *options).stdout

    def posted(**body):
        return send(gateway_url, "POST", "/_classmark/route", {"index": calibrated, "top": 3} | body)

    assert posted(queries=queries).json() == {"results": wanted}
    assert posted(query=queries[0]).json() == wanted[0]
    refused = (
        posted(queries=["a"] * 999, top=999),
        posted(),
        posted(query="a", top=0),
        posted(query="a", index="absent"),
    )
    assert [one.status for one in refused] == [413, 400, 400, 404]


def test_an_index_that_is_not_calibrated_says_what_to_run(client, attached):
    with pytest.raises(classmark.ClassmarkError, match=f"classmark calibrate {attached}"):
        classmark.route(client, attached, "orbit")


def test_a_facet_of_sure_classes_leaves_out_the_guesses(client, attached):
    texts = ["garlic butter oven recipe flour"] * 3 + ["garlic orbit", "striker loan"]
    classmark.index_documents(client, attached, [{"text": text} for text in texts])
    sure = {"terms": {"_classmark.status": ["classified", "labelled"]}}
    facet = {"sure": {"filter": sure, "aggs": {"codes": {"terms": {"field": "classmark.codes"}}}}}
    found = client.search(index=attached, body={"aggs": facet})
    assert (
        sum(hit["_source"]["classmark"]["status"] == "low_confidence" for hit in found["hits"]["hits"]) == 2
    )
    assert found["aggregations"]["sure"]["codes"]["buckets"] == [{"key": "food", "doc_count": 3}]
