"""Routing on a cluster that shows each caller other documents, and allows the gateway little."""

import json
import logging
import threading
import uuid
import weakref
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import classmark
from classmark.mappings.binding.indices import find_indices
from classmark.retrieval.calibration.index_reader import IndexReader
from classmark.retrieval.routing.filter_counts import Asker, FilterCounts
from classmark.retrieval.verdicts.options import CLASSES
from classmark.server import recalibration
from tests.cluster import write_plainly
from tests.gateway_fixtures import RunningGateway, send
from tests.routed import SPACE, given_verdict, ranking, records, state_of

NO_SPACE = {"bool": {"must_not": {"term": {"shelf.keyword": "science.space"}}}}
# Enough of the class is left to fill a page, but none of its good hits.
DULL_SPACE = {
    "bool": {
        "should": [
            NO_SPACE,
            {"bool": {"must_not": {"multi_match": {"query": "orbit", "fields": ["title", "text"]}}}},
        ]
    }
}
VIEWS = {"dull-space": DULL_SPACE, "all": {"match_all": {}}, "no-space": NO_SPACE, "none": {"match_none": {}}}


class Relay(BaseHTTPRequestHandler):
    """Filters searches by the header `x-view`, and refuses where `server.refusal` gives a status."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if view := self.headers.get("x-view"):
            self.server.seen.append((self.path, body))
        if view and view != "all":
            asked = json.loads(body)
            body = asked | {"query": {"bool": {"must": asked["query"], "filter": VIEWS[view]}}}
        status, content = self.server.refusal(self.command, self.path), b'{"error":"no access to [secret]"}'
        if not status:
            answer = send(self.server.node_url, self.command, self.path, body or None)
            status, content = answer.status, answer.body
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", len(content))
        self.end_headers()
        self.wfile.write(content)

    do_PUT = do_GET = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def running(node_url):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.node_url, server.url = node_url, f"http://127.0.0.1:{server.server_port}"
        server.seen, server.refusal = [], lambda *_: None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with RunningGateway(server.url, "--workers", 1) as gateway:
            server.gateway_url = gateway.url
            yield server
        server.shutdown()


@pytest.fixture
def relay(running):
    running.seen, running.refusal = [], lambda *_: None
    return running


def search(url, index, view, body, **headers):
    return send(url, "POST", f"/{index}/_search?ignore_unavailable=true", body, {"x-view": view, **headers})


def test_one_callers_view_shapes_no_route_of_anothers(relay, gateway_url, client, copied):
    body = {"query": {"bool": {"must": SPACE, "filter": {"term": {"year": 2001}}}}}
    given_verdict(client, copied, body, CLASSES[0])
    wanted = search(gateway_url, copied, "all", body).json()["classmark"]
    assert "classmark" not in search(relay.gateway_url, copied, "no-space", body).json()
    assert search(relay.gateway_url, copied, "all", body).json()["classmark"] == wanted


def test_route_for_the_whole_index_hides_no_hit_of_a_narrower_view(relay, calibrated):
    body = {"query": {"match": {"text": "orbit the"}}}
    through, plain = (search(url, calibrated, "dull-space", body) for url in (relay.gateway_url, relay.url))
    assert ranking(through.json()) == ranking(plain.json())


@pytest.mark.parametrize("mode", ["filter", "boost", "shadow"])
def test_caller_who_is_shown_nothing_of_an_index_is_not_told_its_route(relay, calibrated, mode):
    def asked(view):
        target = f"/{calibrated}*/_search?classmark={mode}"
        return send(relay.gateway_url, "POST", target, {"query": SPACE}, {"x-view": view})

    assert "classmark" in asked("all").json()
    unseen = asked("none")
    assert (unseen.status, "classmark" in unseen.json(), unseen.headers["X-Classmark-Route"]) == (
        200,
        False,
        None,
    )


def test_a_querys_classes_are_told_only_to_a_caller_who_sees_documents(relay, calibrated):
    def asked(view, query="orbit"):
        body = {"index": f"{calibrated}*", "query": query}
        return send(relay.gateway_url, "POST", "/_classmark/route", body, {"x-view": view})

    assert asked("all").json()["classes"][0]["code"] == "science.space"
    assert [bool(asked(view, "quokka").json()["classes"]) for view in ("all", "dull-space")] == [True, False]
    assert asked("dull-space").json()["classes"][0]["code"] == "science.space"
    assert (asked("none").status, b"science" in asked("none").body) == (403, False)


def test_tracing_headers_do_not_make_a_caller_new(relay, calibrated):
    def asked():
        traced = {"x-opaque-id": uuid.uuid4().hex}
        return search(relay.gateway_url, calibrated, "all", {"query": SPACE}, **traced).json()

    assert all("classmark" in asked() for _ in range(20))
    assert sum(b"match_all" in body for _, body in relay.seen) < 10


def test_counts_are_kept_without_the_means_to_ask():
    def ask(*_):
        return {"hits": {"total": {"value": 7}}}

    counts, watched = FilterCounts(), weakref.ref(ask)
    assert counts.documents(Asker(ask, "ann"), "papers") == 7
    del ask
    assert watched() is None
    assert counts.documents(Asker(None, "ann"), "papers") == 7


def test_caller_can_neither_set_off_nor_put_off_calibration(client, calibrated, monkeypatch):
    (index,) = find_indices(client, calibrated)
    state, started = replace(state_of(client, calibrated), seconds=0), []
    monkeypatch.setattr(recalibration, "GROWTH_SECONDS", 0)
    monkeypatch.setattr(recalibration, "_CHECK_SECONDS", 0)
    monkeypatch.setattr(recalibration.Recalibration, "_calibrate", lambda *_: started.append(True))
    keeper = recalibration.Recalibration(client, None, logging.getLogger())

    def notice(state, changed):
        keeper.notice(index, state, changed)
        with keeper._working:
            return len(started)

    assert notice(state, changed=0.9) == 0
    assert notice(replace(state, census=replace(state.census, documents=600)), changed=0) == 1


@pytest.mark.parametrize("status", [None, 403, 500])
def test_search_goes_as_it_came_unless_our_field_is_known_to_be_there(relay, client, index, model, status):
    write_plainly(client, index, records(6))
    if status:
        classmark.attach(client, index, model, wait=False)
    relay.refusal = lambda method, _: status if method == "GET" else None
    body = b'{ "query": {"multi_match": {"query": "the", "boost": 1.10}} }'
    answer = search(relay.gateway_url, index, "all", body)
    assert (answer.status, [sent for _, sent in relay.seen]) == (200, [body])
    assert ("Warning" in answer.headers) == (status == 500)
    assert "secret" not in str(answer.headers)


def test_calibration_reads_an_index_without_the_right_to_clear_scrolls(relay, client, calibrated, model):
    relay.refusal = lambda method, _: 403 if method == "DELETE" else None
    (index,) = find_indices(client, calibrated)
    reader = IndexReader(classmark.connect(relay.url), index, model, index.binding.fields)
    assert sum(map(len, reader.pages(1, 100))) == reader.census()[1]
