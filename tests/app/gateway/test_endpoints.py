import re

import pytest

from tests.app.gateway.samples import FOOD, SPACE, bulk_of, stored
from tests.gateway_fixtures import send, until


def classify(gateway_url, body):
    return send(gateway_url, "POST", "/_classmark/classify", body)


def test_classify_returns_what_a_write_would_store(client, gateway_client, gateway_url, attached):
    gateway_client.index(index=attached, id="1", body=FOOD)
    documents = [FOOD, SPACE["text"], {}, None, 7]
    results = classify(gateway_url, {"index": attached, "documents": documents}).json()["results"]
    assert results[0] == stored(client, attached)
    assert [result["primary"] for result in results[1:]] == ["science.space", None, None, None]
    assert classify(gateway_url, {"index": attached, "documents": []}).json() == {"results": []}


def test_half_an_emoji_is_classified_as_a_write_would_be(client, gateway_url, attached):
    cut = {"text": SPACE["text"] + "\ud83d"}
    assert send(gateway_url, "PUT", f"/{attached}/_doc/1", cut).status == 201
    results = classify(gateway_url, {"index": attached, "documents": [cut, cut["text"]]}).json()["results"]
    assert results == [stored(client, attached)] * 2


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        {"documents": []},
        {"index": "x", "documents": {}},
        b'{"index":"x","documents":' + b"[" * 100_000,
    ],
    ids=["empty", "broken", "no index", "no list", "deep"],
)
def test_classify_names_what_is_wrong_with_a_request(gateway_url, body):
    answer = classify(gateway_url, body)
    assert (answer.status, answer.json()["error"]["type"]) == (400, "classmark_request_exception")


def test_classify_needs_an_index_with_a_model(client, gateway_url, index):
    assert classify(gateway_url, {"index": index, "documents": []}).status == 404
    client.indices.create(index=index)
    assert (
        "classmark attach"
        in classify(gateway_url, {"index": index, "documents": []}).json()["error"]["reason"]
    )


def test_metrics_add_up_over_all_workers(gateway_url, attached):
    def read(series):
        report = send(gateway_url, "GET", "/_classmark/metrics").body.decode()
        return sum(float(value) for value in re.findall(rf"^{series}\S* (\S+)$", report, re.MULTILINE))

    series = ["classmark_documents_total", 'classmark_request_seconds_count{kind="bulk"}']
    before = [read(name) for name in series]
    for _ in range(20):  # each on a new connection, which either worker may take
        send(gateway_url, "POST", f"/{attached}/_bulk", bulk_of([FOOD] * 3))
    until(lambda: read(series[1]) >= before[1] + 20)  # a request is counted after its reply
    for _ in range(5):
        assert [read(name) for name in series] == [before[0] + 60, before[1] + 20]
