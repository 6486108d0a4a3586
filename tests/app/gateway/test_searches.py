import gzip
import json
import re
import time
from dataclasses import replace

import pytest

import classmark
from classmark.mappings.cluster.store import delete_blob
from classmark.retrieval.routing.state import update_state
from classmark.retrieval.verdicts.options import CLASSES, Option
from tests.gateway_fixtures import send
from tests.routed import SPACE, calibrate, fill, given_verdict, ranking, records, shapes_of, state_of, untimed

BODY = json.dumps({"query": SPACE}).encode()


@pytest.mark.parametrize(
    ("method", "target", "body", "headers"),
    [
        ("POST", "_search", BODY, {}),
        ("GET", "_search?pretty&size=5", BODY, {}),
        ("POST", "_search", gzip.compress(BODY, mtime=0), {"Content-Encoding": "gzip"}),
        ("GET", "_search?q=orbit+planet&df=text&classmark=shadow", None, {}),
        (
            "POST",
            "_search?q=orbit%20planet&classmark=shadow",
            b'{"query":{"match":{"text":"oven"}},"size":3}',
            {},
        ),
        ("POST", "_search?from=10&size=5&_source=false&track_total_hits=true", BODY, {}),
        ("POST", "_search?filter_path=hits.total.value,hits.hits._score", BODY, {}),
        ("POST", "_search?track_total_hits=false", BODY, {}),
        ("POST", "_search?filter_path=hits.hits._id", BODY, {}),
    ],
)
def test_routed_search_has_the_plain_hits_and_names_its_route(
    gateway_url, node_url, calibrated, method, target, body, headers
):
    routed, plain = (
        send(url, method, f"/{calibrated}/{asked}", body, headers)
        for url, asked in ((gateway_url, target), (node_url, target.removesuffix("&classmark=shadow")))
    )
    assert routed.json()["hits"] == plain.json()["hits"]
    assert routed.json()["classmark"]["share"] < 0.7
    assert "classes=science.space" in routed.headers["X-Classmark-Route"]


@pytest.mark.parametrize(
    ("target", "body"),
    [
        ("_search", b'{"query":{"match":{"text":{"query":"orbit planet","colour":1}}}}'),
        ("_search", b'{"query":{"match":{"text":"orbit"}},"query":{"match":{"text":"planet"}}}'),
        ("_search", b'{"query":{"match":{"text":"orbit"}},"size":-3}'),
        ("_search", b'{"query":{"bool":{"must":{"match":{"text":"orbit"}},"filter":{"trem":{}}}}}'),
        ("_search", b'{"query":'),
        ("_search", b"[" * 5000),
        ("_search?q=orbit+AND", None),
        ("_search?colour=red", BODY),
        ("_msearch", b'{}\n{"query":{"match":{"text":"orbit"}},"size":"x"}\n'),
    ],
    ids=range(9),
)
def test_malformed_search_gets_the_clusters_own_error(gateway_url, node_url, calibrated, target, body):
    through, direct = (send(url, "POST", f"/{calibrated}/{target}", body) for url in (gateway_url, node_url))
    assert (through.status, through.body) == (direct.status, direct.body)
    assert direct.status >= 400


def test_mode_parameter_overrides_and_never_reaches_the_cluster(gateway_url, calibrated):
    def asked(mode):
        return send(gateway_url, "POST", f"/{calibrated}/_search?classmark={mode}", BODY)

    assert asked("boost").json()["classmark"]["mode"] == "boost"
    assert asked("shadow").json()["classmark"]["kept"] == 1
    assert asked("off").json()["hits"]["total"]["relation"] == "eq"
    assert asked("sideways").status == 400
    assert b"classmark_shadow_kept_count" in send(gateway_url, "GET", "/_classmark/metrics").body


def test_multi_search_routes_each_search_on_its_own(gateway_client, client, calibrated):
    bodies = [
        {"query": SPACE},
        {"query": SPACE, "size": 0},
        {"query": {"match_phrase": {"text": "orbit planet"}}},
        {"query": {"match": {"title": "recipe butter"}}, "from": 10},
    ]
    lines = [line for body in bodies for line in ({"index": [calibrated]}, body)] + [{"index": "absent"}, {}]
    routed, plain = (one.msearch(body=lines)["responses"] for one in (gateway_client, client))
    assert ["classmark" in one for one in routed] == [True, False, False, True, False]
    assert [untimed(routed[n]) for n in (1, 2, 4)] == [untimed(plain[n]) for n in (1, 2, 4)]
    assert [ranking(routed[n]) for n in (0, 3)] == [ranking(plain[n]) for n in (0, 3)]


def test_sources_keep_their_bytes_and_a_lost_table_gives_the_plain_search(
    client, node_url, gateway_url, start_gateway, index, model
):
    fill(client, index, model, records(600))
    send(node_url, "PUT", f"/{index}/_doc/odd?refresh", b'{"title":"orbit planet orbit","price":1.10}')
    calibrate(client, index)
    routed = send(gateway_url, "POST", f"/{index}/_search", BODY)
    assert b'"price":1.10' in routed.body and "classmark" in routed.json()

    delete_blob(client, state_of(client, index).table)
    whole, plain = (
        send(url, "POST", f"/{index}/_search", BODY) for url in (start_gateway(node_url).url, node_url)
    )
    assert untimed(whole.json()) == untimed(plain.json())
    assert "classmark calibrate" in whole.headers["Warning"]


def test_gateway_calibrates_again_when_the_index_has_grown(client, gateway_client, index, model):
    fill(client, index, model, records(120), title_field="")  # one field has fewer shapes to prove
    calibrate(client, index, keep=0.9)
    classmark.index_documents(client, index, records(200)[120:])
    deadline = time.monotonic() + 180
    while state_of(client, index).documents == 120 and time.monotonic() < deadline:
        gateway_client.search(index=index, body={"query": SPACE})
        time.sleep(0.25)
    assert (state_of(client, index).documents, state_of(client, index).keep) == (200, 0.9)


@pytest.mark.parametrize(("field", "is_routed"), [("id.keyword", True), ("shelf.keyword", False)])
def test_collapsing_into_few_groups_hides_none(gateway_client, client, copied, field, is_routed):
    body = {"query": SPACE, "collapse": {"field": field}}
    given_verdict(client, copied, body, CLASSES[0])
    routed, plain = (one.search(index=copied, body=body) for one in (gateway_client, client))
    assert routed["hits"] == plain["hits"]
    assert routed.keys() - plain.keys() == ({"classmark"} if is_routed else set())


def test_keyword_plan_gives_the_plain_hits_and_says_so(gateway_url, node_url, client, copied):
    words = {"match": {"text": "the orbit of a planet and its comet"}}
    body = {"query": words, "size": 3, "highlight": {"fields": {"text": {}}}}
    given_verdict(client, copied, body, Option(keywords=4))
    routed = send(gateway_url, "POST", f"/{copied}/_search?classmark=auto", body)
    assert routed.json()["hits"] == send(node_url, "POST", f"/{copied}/_search", body).json()["hits"]
    assert routed.json()["classmark"] == {"mode": "auto", "classes": [], "share": 1, "keywords": 4}


@pytest.mark.parametrize("mode", ["filter", "boost"])
def test_half_an_emoji_in_a_hit_is_routed_like_any_text(gateway_url, node_url, copied, mode):
    source = rb'{"title":"orbit planet comet \ud83d","text":"orbit planet \uD83D\uDE80 \\ud83d \uDE80"}'
    assert send(gateway_url, "PUT", f"/{copied}/_doc/cut?refresh", source).status == 201
    body = json.dumps({"query": SPACE, "size": 40}).encode()
    for endpoint, sent in ("_search", body), ("_msearch", b"{}\n%b\n" % body):
        answer = send(gateway_url, "POST", f"/{copied}/{endpoint}?classmark={mode}", sent)
        assert source[:-1] in answer.body and answer.headers["X-Classmark-Route"].startswith(mode)


def test_metrics_show_each_shape_under_opaque_ids(gateway_url, client, calibrated):
    shape = shapes_of(client, calibrated)["multi_match in title, text", "short"]
    shown = send(gateway_url, "GET", "/_classmark/metrics").body.decode()
    assert f'plan="classes",shape="{shape.id}",state="routed"}} 1.0' in shown
    assert re.search(rf'classmark_shape_kept{{.*shape="{shape.id}"}} (0\.9|1)', shown)
    assert re.search(rf'classmark_shape_speed{{.*shape="{shape.id}"}}', shown)
    assert calibrated not in shown


def test_a_search_that_ran_whole_does_not_speak_for_other_lengths_or_shapes(gateway_client, client, copied):
    def words(text, **options):
        return {"query": {"match": {"text": {"query": text, **options}}}}

    short, medium = "orbit planet", "orbit planet rocket comet lunar"
    update_state(client, copied, lambda state, _: replace(state, mode="auto"), wait=False)
    given_verdict(client, copied, words(short), None)
    for body in words(medium), words(short, boost=2):
        given_verdict(client, copied, body, CLASSES[0])
    bodies = [words(short), words("oven butter"), words(medium), words(short, boost=2)] * 3
    routed = ["classmark" in gateway_client.search(index=copied, body=body) for body in bodies]
    assert routed == [False, False, True, True] * 3
    classmark.pin(client, copied, "oven butter", "food")
    assert ["classmark" in gateway_client.search(index=copied, body=body) for body in bodies[:2]] == [
        False,
        True,
    ]
