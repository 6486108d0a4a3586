"""A caller sees and changes only what the cluster lets them, and another site nothing."""

import json

import pytest
from playwright.sync_api import expect

from tests.app.console.calls import CALLS
from tests.app.console.driving import FORBIDDEN, call
from tests.app.gateway.guarded import STRANGER
from tests.cluster import read_codes


@pytest.mark.parametrize(("headers", "status"), [({}, 401), (STRANGER, 403)])
def test_every_call_gets_the_clusters_refusal(console_url, cluster, library, headers, status):
    for name, body in CALLS.items():
        assert call(console_url, name, headers, index=library, **body).status == status, name
    assert not [seen.target for seen in cluster.seen if seen.user == "gateway"]


def test_indices_are_listed_only_to_those_who_may_read_them(console_url, library):
    assert library in call(console_url, "indices").json()["indices"]
    assert call(console_url, "indices", STRANGER).json() == {"indices": []}
    assert call(console_url, "indices", {}).headers["WWW-Authenticate"].startswith("Basic")


def test_gateways_own_credentials_read_only_bindings_and_models(console_url, cluster, small, library):
    for name, body in CALLS.items():
        index = library if name == "search" else small
        assert call(console_url, name, index=index, **body).status == 200, name
    # Now and then it also counts how far a calibrated index has grown, which fetches no document.
    reads = [it for it in cluster.seen if it.user == "gateway" and b'"size":0' not in it.body]
    own = {(seen.method, seen.target.partition("?")[0]) for seen in reads}
    bindings = {("GET", f"/{small}"), ("GET", f"/{library}")}
    assert own & bindings
    for method, path in own - bindings:
        assert method == "GET" or "/_search" in path, path
        assert path.startswith("/.classmark"), path
    assert [seen.user for seen in cluster.requests_to("/_bulk")] == ["admin"]


def test_keywords_take_read_access_to_the_model_index(console, console_url, cluster, library):
    assert call(console_url, "search", index=library, query="rocket").json()["explanation"]["steps"]
    cluster.script["/.classmark/_search"] = [FORBIDDEN] * 100
    assert call(console_url, "search", index=library, query="rocket").json()["explanation"]["steps"] == []
    assert call(console_url, "class", index=library, code="food").json()["keywords"] is None
    assert list(call(console_url, "explain", index=library, text="rocket").json()) == ["decision"]
    page = console.open("explain", index=library, text="garlic butter oven")
    expect(console.figure("Primary class")).to_have_text("food")
    expect(page.get_by_text("Keywords are hidden")).to_be_visible()


@pytest.mark.both_browsers
def test_another_site_can_neither_correct_nor_frame_the_console(console, client, cluster, small):
    before = read_codes(client, small)
    console.open("review", index=small)  # the browser now holds the credentials
    framing = f'<iframe src="{console.url}#/review?index={small}"></iframe>'
    cluster.script["/other-site"] = [(200, {"Content-Type": "text/html"}, framing.encode())]
    with console.page.context.new_page() as other:
        other.goto(f"{cluster.url}/other-site")
        assert other.frames[1].locator(".brand").count() == 0
        sending = (
            "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', credentials: 'include', body})"
        )
        body = json.dumps({"index": small, **CALLS["correct"]})
        with other.expect_response("**/correct") as refused:
            other.evaluate(sending, [f"{console.url}console/correct", body])
        assert refused.value.status == 403
    assert read_codes(client, small) == before


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("search", {"keep": 2.0}),
        ("search", {"mode": "sideways"}),
        ("explain", {"text": "x" * 1_000_001}),
        ("document", {"id": "nobody"}),
        ("correct", {"id": "nobody", "labels": ["food"]}),
        ("try", {"rules": "topics:\n  a: class:unheard-of"}),
        ("try", {"rules": "topics:\n  a: b", "size": 10**6}),
    ],
)
def test_bad_request_is_refused_with_a_reason(console_url, library, name, body):
    answer = call(console_url, name, index=library, **body)
    assert answer.status == 400
    assert answer.json()["error"]["type"] == "classmark_request_exception"


def test_filtered_alias_shows_only_its_own_documents(console_url, client, small):
    alias = f"{small}-alias"
    client.indices.put_alias(index=small, name=alias, body={"filter": {"ids": {"values": ["d4"]}}})
    queue = call(console_url, "queue", index=alias).json()
    assert [item["card"]["id"] for item in queue["items"]] == ["d4"]
    assert call(console_url, "try", index=alias, **CALLS["try"]).json()["total"] == 1
    assert call(console_url, "document", index=alias, id="d5").status == 400
