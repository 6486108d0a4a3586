"""Shapes that earn their routing from traffic, through real gateways."""

import dataclasses
import json
import time
from statistics import fmean

import pytest
from opensearchpy import OpenSearch

import classmark
from classmark.engine import modelfile
from classmark.mappings.binding.catalog import Catalog
from classmark.mappings.binding.shapes import shapes_name
from classmark.mappings.cluster.connection import Caller
from classmark.mappings.cluster.store import STORE_INDEX, get_blob, put_blob, read_record
from classmark.retrieval.audit import auditor
from classmark.retrieval.audit.judge import standing
from classmark.retrieval.executor import Executor
from classmark.retrieval.routing.planner import Planner
from classmark.retrieval.routing.state import update_state
from classmark.retrieval.verdicts.options import CLASSES
from tests import corpus
from tests.app.gateway.guarded import ADMIN, OWN, OWN_ENVIRONMENT, RELAY, Guarded
from tests.routed import SPACE, calibrate, given_verdict, ranking, shapes_of, state_of

QUERIES = list(dict.fromkeys(" ".join(one["title"].split()[:3]) for one in corpus.documents(2500, seed=5)))


def boosted(text):
    return {"query": {"multi_match": {"query": text, "fields": ["title^1.5", "text"]}}, "_source": False}


def searches_until_routed(client, index):
    for number, text in enumerate(QUERIES[:2000]):
        if "classmark" in client.search(index=index, body=boosted(text)):
            return number
    pytest.fail("the shape was never routed")


def test_a_new_shape_runs_whole_until_its_traffic_proves_it_for_everyone(client, gateway_client, copied):
    assert searches_until_routed(gateway_client, copied) >= 150
    assert shapes_of(client, copied)["multi_match, boosts in title, text", "short"].state == "routed"
    searcher, kept = classmark.Searcher(client, audits=False), []
    for text in QUERIES[-200:]:
        routed, plain = (searcher.search(copied, boosted(text), mode=mode) for mode in ("filter", "off"))
        kept += [len(set(ranking(routed)) & set(ranking(plain))) / 10] * ("classmark" in routed)
    assert len(kept) > 100 and fmean(kept) >= 0.94
    stored = json.dumps(read_record(client, shapes_name(state_of(client, copied).table)).values)
    assert not [word for words in corpus.SUBJECTS.values() for word in words.split()[:4] if word in stored]


def test_a_gateway_that_may_not_write_keeps_its_own_verdicts_and_audits_as_the_caller(
    client, node_url, start_gateway, copied
):
    before = shapes_of(client, copied)
    with Guarded(node_url) as cluster:
        cluster.add_user("gateway", cluster.role("gateway"), headers=OWN)
        url = start_gateway(cluster.url, env=OWN_ENVIRONMENT).url
        searches_until_routed(OpenSearch(url, headers=ADMIN, timeout=120), copied)
        time.sleep(1)  # for which a worker keeps what it has read
        for _ in range(6):  # new connections, which reach both workers
            assert "classmark" in OpenSearch(url, headers=ADMIN).search(
                index=copied, body=boosted("orbit comet")
            )
        senders = {seen.headers["authorization"] for seen in cluster.seen if b"title^1.5" in seen.body}
    assert senders == set(ADMIN.values())
    assert shapes_of(client, copied) == before


def taken_up(searcher):
    while searcher._executor.auditor._waiting:
        time.sleep(0.005)


def finish(searcher):
    while searcher._executor.auditor._is_working:
        time.sleep(0.02)


def test_a_route_that_loses_too_much_is_stopped_by_its_audits(client, copied, monkeypatch):
    monkeypatch.setattr(auditor, "_rate", lambda *_: 1)

    def lucky(text):
        """Ranked mostly by a number that has nothing to do with the classes."""
        luck = {"field": "luck"}
        return {
            "query": {
                "function_score": {"query": {"match": {"text": f"{text} the"}}, "field_value_factor": luck}
            }
        }

    script = "ctx._source.luck = ctx._source.id.hashCode() % 23 == 0 ? 10000 : 1"
    client.indices.put_mapping(index=copied, body={"properties": {"luck": {"type": "long"}}})
    client.update_by_query(index=copied, body={"script": script}, refresh=True)
    last = client.search(index=copied, body={"size": 0, "aggs": {"last": {"max": {"field": "_seq_no"}}}})

    def counted(state, _):
        census = dataclasses.replace(state.census, sequence_number=int(last["aggregations"]["last"]["value"]))
        return dataclasses.replace(state, census=census)

    update_state(client, copied, counted, wait=False)
    given_verdict(client, copied, boosted("orbit"), CLASSES[0])
    given_verdict(client, copied, lucky("orbit"), CLASSES[0])
    searcher = classmark.Searcher(client)
    for shape in boosted, lucky:
        assert "classmark" in searcher.search(copied, shape("orbit"))
        for words in corpus.SUBJECTS.values():
            for word in words.split()[:4]:
                searcher.search(copied, shape(word))
                taken_up(searcher)
    finish(searcher)
    assert ["classmark" in searcher.search(copied, shape("orbit")) for shape in (boosted, lucky)] == [
        True,
        False,
    ]


def plain(text):
    return {"query": {"multi_match": SPACE["multi_match"] | {"query": text}}}


def audits_of(searcher, client, index, bodies):
    def compared():
        return sum(one.compared for one in shapes_of(client, index).values())

    before = compared()
    for body in bodies:
        searcher.search(index, body)
        taken_up(searcher)
    finish(searcher)
    return compared() - before


@pytest.mark.parametrize(("log", "audited"), [(None, 150), (QUERIES[-500:], 0)], ids=["made up", "logged"])
def test_the_first_real_queries_are_audited_unless_calibration_had_a_log(
    client, copied, monkeypatch, log, audited
):
    monkeypatch.setattr(auditor, "_rate", lambda *_: 0)
    calibrate(client, copied, log)
    assert audits_of(classmark.Searcher(client), client, copied, map(plain, QUERIES[:220])) == audited


def test_each_calibration_is_confirmed_on_its_own_allowance_and_leaves_new_shapes_their_credit(
    client, copied, monkeypatch
):
    monkeypatch.setattr(auditor, "_rate", lambda *_: 0)
    for name, value in ("_CREDIT", 10), ("_CREDIT_A_SEARCH", 0), ("_ALLOWANCE", 20):
        monkeypatch.setattr(auditor, name, value)
    searcher = classmark.Searcher(client)
    for _ in range(2):
        calibrate(client, copied)
        assert audits_of(searcher, client, copied, map(plain, QUERIES[:24])) == 20  # after 4 sightings
    assert audits_of(searcher, client, copied, map(boosted, QUERIES[:40])) == 10
    assert audits_of(searcher, client, copied, map(plain, QUERIES[24:40])) == 0


def test_a_search_of_several_indices_is_confirmed_if_one_of_them_needs_it(client, calibrated, copied):
    def evidence():
        planner = Planner(Catalog(client))
        executor = Executor(planner, Caller.of(client))
        return standing(planner, executor.read(f"{calibrated},{copied}", {"query": SPACE}, {}, "filter"))

    assert not evidence().wants_queries("filter")
    calibrate(client, copied)
    assert evidence().verdict("filter") and evidence().wants_queries("filter")


def test_a_refused_audit_is_no_evidence(client, node_url, copied):
    with Guarded(node_url) as cluster:
        searcher = classmark.Searcher(OpenSearch(cluster.url, headers=ADMIN))
        for text in QUERIES[:7]:
            cluster.script["/_search"] = [RELAY] + [(403, {}, b"{}")] * 5
            searcher.search(copied, boosted(text))
            finish(searcher)
        assert [seen for seen in cluster.seen if "classmark-audit" in seen.target]
    assert not [outline for outline, _ in shapes_of(client, copied) if "boosts" in outline]


def test_an_audit_is_of_the_search_as_it_was_sent_and_stores_none_of_its_values(client, copied):
    searcher, body = classmark.Searcher(client), boosted("")
    words = body["query"]["multi_match"]
    body["query"] = {
        "bool": {"must": body["query"], "must_not": {"match_bool_prefix": {"id": "confidential"}}}
    }
    for text in QUERIES[:15]:
        words["query"] = text
        searcher.search(copied, body)
        words["query"] = "xylophone"
        taken_up(searcher)
    finish(searcher)
    (shape,) = [one for one in shapes_of(client, copied).values() if "must_not" in one.outline]
    assert shape.compared > 5 and shape.kept > 0.8
    assert "confidential" not in str(read_record(client, shapes_name(state_of(client, copied).table)))


def test_one_query_repeated_or_a_shape_seen_once_teaches_nothing(client, copied):
    searcher, before = classmark.Searcher(client), shapes_of(client, copied)
    for number in range(60):
        searcher.search(copied, boosted("orbit comet"))
        searcher.search(copied, {"query": {"match": {"text": {"query": "orbit", "boost": number}}}})
    finish(searcher)
    assert [one.compared for key, one in shapes_of(client, copied).items() if key not in before] == [1]


@pytest.mark.parametrize(
    ("mapping", "is_void"),
    [
        ({"text": {"type": "text", "search_analyzer": "english", "analyzer": "default"}}, True),
        ({"new": {"type": "long"}}, False),
    ],
)
def test_a_change_to_how_its_fields_are_read_voids_a_verdict(client, copied, mapping, is_void):
    client.indices.put_mapping(index=copied, body={"properties": mapping})
    assert ("classmark" in classmark.Searcher(client).search(copied, {"query": SPACE})) != is_void
    assert (shapes_of(client, copied)["multi_match in title, text", "short"].state == "learning") == is_void


def test_a_table_of_format_1_routes_the_plain_shapes_and_no_others(client, copied):
    table = state_of(client, copied).table
    client.delete(index=STORE_INDEX, id=shapes_name(table))
    sections = modelfile.decode(get_blob(client, table), "The table")
    values = sections["router"].values
    values["format"] = 1
    for policy in values["policies"].values():  # it had nine features, and the last four count as these do
        weights, _ = policy["weights"], policy.pop("class_weights")
        policy["weights"] = [
            own + later for own, later in zip(weights[:4], weights[9:], strict=True)
        ] + weights[4:9]
    put_blob(client, table, modelfile.encode(sections))
    update_state(client, copied, lambda state, _: dataclasses.replace(state, proves_shapes=False), wait=False)
    searcher = classmark.Searcher(client)
    for query in SPACE, {"match": {"text": "orbit planet"}}:
        assert searcher.search(copied, {"query": query})["classmark"]["mode"] == "filter"
    assert "classmark" not in searcher.search(copied, boosted("orbit planet"))
    assert searcher.route(copied, "orbit planet")["classes"][0]["code"] == "science.space"
