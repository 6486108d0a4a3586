"""Every write path, through a real gateway into a real cluster."""

import gzip
import zlib
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from opensearchpy import OpenSearch, helpers

from classmark.ingest.annotate.lookup import NEW_BEFORE_GUESSING
from classmark.ingest.corrections import correct
from classmark.mappings.binding.attach import attach, detach
from tests import corpus
from tests.app.gateway.guarded import ADMIN, SHIPPER
from tests.app.gateway.samples import FOOD, KEYS, SPACE, bulk_of, count, ndjson, stored
from tests.gateway_fixtures import send

LABEL = {"classmark": {"primary": "money", "status": "labelled"}}


@pytest.fixture(params=["single", "bulk"])
def write(request, gateway_url, index):
    """Sends one operation on document 1, alone or in a bulk, and returns the cluster's result."""

    def single(action, body):
        endpoint = {"index": "_doc", "create": "_create", "update": "_update"}[action]
        return send(gateway_url, "POST", f"/{index}/{endpoint}/1", body).json()

    def bulk(action, body):
        reply = send(gateway_url, "POST", "/_bulk", ndjson({action: {"_index": index, "_id": "1"}}, body))
        return reply.json()["items"][0][action]

    return single if request.param == "single" else bulk


def test_stock_bulk_helper_stores_every_document_unchanged_with_its_codes(client, gateway_client, attached):
    records = corpus.documents(700, seed=5)
    helpers.bulk(gateway_client, ({"_index": attached, "_id": r["id"], "_source": r} for r in records))
    found = [
        doc["_source"]
        for doc in client.mget(index=attached, body={"ids": [r["id"] for r in records]})["docs"]
    ]
    objects = [source.pop("classmark") for source in found]
    assert found == records
    assert all(each.keys() == KEYS for each in objects)
    assert sum(each["primary"] == r["labels"][0] for each, r in zip(objects, records, strict=True)) > 680


def test_each_kind_of_write_leaves_the_class_of_the_resulting_text(client, attached, write):
    steps = [
        ("create", FOOD, "food"),
        ("index", SPACE, "science.space"),
        ("update", {"doc": FOOD}, "food"),
        ("update", {"doc": {"title": None}}, "food"),
        ("update", {"doc": {"text": SPACE["text"]}}, "science.space"),
    ]
    for action, body, primary in steps:
        write(action, body)
        assert stored(client, attached)["primary"] == primary
    assert write("update", {"doc": {"text": SPACE["text"]}})["result"] == "noop"


@pytest.mark.parametrize(
    "update",
    [
        {"doc": FOOD, "doc_as_upsert": True},
        {"doc": SPACE, "upsert": FOOD},
        {"script": "ctx._source.text = ''", "upsert": FOOD},
    ],
)
def test_an_upsert_is_classified(client, attached, write, update):
    assert write("update", update)["result"] == "created"
    assert stored(client, attached)["primary"] == "food"


def test_a_script_that_may_change_text_has_the_document_always_searched(client, attached, write):
    client.put_script(
        id=attached, body={"script": {"lang": "painless", "source": "ctx._source.text = params.t"}}
    )
    scripts = [
        "ctx._source.text = 'orbit'; return",
        {"source": "/* } */ String f(def s) { return s + '}' } ctx._source.text = f('orbit') // done"},
        {"id": attached, "params": {"t": "orbit"}},
    ]
    for script in scripts:
        write("index", FOOD)
        assert write("update", {"script": script})["_version"] % 2 == 0  # one write, not two
        source = client.get(index=attached, id="1")["_source"]
        assert source["text"].startswith("orbit")
        assert source["classmark"]["ordinal"] is None
    client.delete_script(id=attached)


def test_a_counter_keeps_its_place(client, attached, write):
    write("index", {**FOOD, "views": 1})
    before = stored(client, attached)
    write("update", {"script": "ctx._source.views++"})
    assert stored(client, attached) == before


def test_update_by_query_unplaces_the_documents_that_it_rewrites(client, gateway_client, attached):
    gateway_client.index(index=attached, id="1", body=FOOD, params={"refresh": "true"})
    gateway_client.update_by_query(index=attached, body={"script": {"source": "ctx._source.text = 'orbit'"}})
    assert stored(client, attached)["ordinal"] is None


def test_a_document_read_edited_and_written_back_gets_a_fresh_object(client, attached, write):
    write("index", FOOD)
    write("index", {**client.get(index=attached, id="1")["_source"], **SPACE})
    assert stored(client, attached)["primary"] == "science.space"


def test_a_label_outlasts_updates_and_the_document_being_sent_again(client, index, model, write):
    attach(client, index, model, label_field="topic", wait=False)
    for action, body in [("index", {**FOOD, "topic": "money"}), ("update", {"doc": SPACE}), ("index", FOOD)]:
        write(action, body)
        assert stored(client, index).items() >= LABEL["classmark"].items()


def test_a_label_written_straight_to_the_cluster_outlasts_the_document_being_sent_again(
    client, attached, write
):
    write("index", FOOD)
    client.update(index=attached, id="1", body={"doc": LABEL})
    write("index", SPACE)
    assert stored(client, attached).items() >= LABEL["classmark"].items()


def test_labels_and_corrections_outlast_a_large_bulk(client, gateway_url, attached):
    client.index(index=attached, id="1", body={**FOOD, **LABEL}, params={"refresh": "true"})
    client.index(index=attached, id="2", body=FOOD)
    correct(client, attached, "2", "money", wait=False)
    client.delete(index=attached, id="2")
    send(gateway_url, "POST", f"/{attached}/_bulk", bulk_of([FOOD] * 300))
    assert (count(client, attached, primary="money"), count(client, attached, primary="food")) == (2, 298)


def test_text_may_be_dotted_nested_a_list_null_a_number_or_absent(client, gateway_url, index, model):
    attach(client, index, model, text_field="page.body", wait=False)
    words = FOOD["text"]
    with_text = [{"page": {"body": words}}, {"page.body": words}, {"page": [{"body": [words, None]}]}]
    without = [{"page": {"body": None}}, {"page": {"body": 7}}, {"page": {"body": ""}}, {"page": None}, {}]
    assert not send(gateway_url, "POST", f"/{index}/_bulk", bulk_of(with_text + without)).json()["errors"]
    primaries = [stored(client, index, str(number))["primary"] for number in range(8)]
    assert primaries == ["food"] * 3 + [None] * 5


@pytest.mark.parametrize(
    ("method", "path"), [("PUT", "/_bulk"), ("POST", "/_bulk/"), ("PUT", "/elsewhere/_bulk")]
)
def test_bulk_is_recognised_in_each_spelling(client, gateway_url, attached, method, path):
    send(gateway_url, method, path, ndjson({"index": {"_index": attached, "_id": "1"}}, FOOD))
    assert stored(client, attached)["primary"] == "food"


def test_ids_are_taken_from_the_raw_uri(client, gateway_url, attached):
    for sent, meant in [("_bulk", "_bulk"), ("a%2Fb", "a/b"), ("%2F_search", "/_search"), ("100%25", "100%")]:
        assert send(gateway_url, "PUT", f"/{attached}/_doc/{sent}", FOOD).json()["_id"] == meant
        assert stored(client, attached, meant)["primary"] == "food"


def test_bodies_may_be_gzipped_deflated_chunked_or_announced(client, gateway_url, attached):
    encodings = [
        (gzip.compress, {"Content-Encoding": "gzip", "Accept-Encoding": "gzip"}),
        (lambda body: gzip.compress(body[:9]) + gzip.compress(body[9:]), {"Content-Encoding": "gzip"}),
        (zlib.compress, {"Content-Encoding": "deflate"}),
        (lambda body: iter([body[:9], body[9:]]), {}),
        (bytes, {"Expect": "100-continue"}),
    ]
    for number, (encode, headers) in enumerate(encodings):
        send(gateway_url, "POST", f"/{attached}/_bulk", encode(bulk_of([FOOD], [number])), headers)
    assert count(client, attached, primary="food") == len(encodings)


def test_each_index_of_a_bulk_gets_its_own_model_or_none(client, gateway_url, attached, other_model):
    attach(client, f"{attached}-broad", other_model, wait=False)
    names = [attached, f"{attached}-plain", f"{attached}-broad"]
    send(
        gateway_url,
        "POST",
        "/_bulk",
        b"".join(ndjson({"index": {"_index": n, "_id": "1"}}, FOOD) for n in names),
    )
    assert [(stored(client, name) or {}).get("primary") for name in names] == ["food", None, "broad-food"]


def test_an_alias_writes_with_the_model_of_its_write_index_and_its_routing(client, gateway_client, attached):
    alias = f"{attached}-alias"
    client.indices.create(index=f"{attached}-old", body={"aliases": {alias: {}}})
    client.indices.put_alias(index=attached, name=alias, body={"is_write_index": True})
    for method, body in [(gateway_client.index, FOOD), (gateway_client.update, {"doc": {"title": "pastry"}})]:
        method(index=alias, id="1", body=body, params={"routing": "r"})
    assert stored(client, attached, routing="r")["ordinal"] is not None


def test_look_ups_go_where_an_aliass_routing_sends_the_write(client, gateway_url, index, model):
    alias, keys = f"{index}-alias", [str(number) for number in range(16)]
    aliases = {alias: {"routing": "tenant", "is_write_index": True}}
    client.indices.create(index=index, body={"settings": {"number_of_shards": 4}, "aliases": aliases})
    attach(client, index, model, wait=False)
    updates = [line for key in keys[8:] for line in ({"update": {"_id": key}}, {"doc": {"title": "news"}})]
    for body in (bulk_of([LABEL] * 8 + [SPACE] * 8), bulk_of([FOOD] * 8) + ndjson(*updates)):
        send(gateway_url, "POST", f"/{alias}/_bulk", body)
    objects = [stored(client, alias, key) for key in keys]
    assert [one["primary"] for one in objects] == ["money"] * 8 + ["science.space"] * 8
    assert all(one["ordinal"] for one in objects)


def test_a_script_sees_our_object_only_if_it_names_it(client, attached, write):
    only_if_new = "if (ctx._source.isEmpty()) { ctx._source.text = 'comet' } else { ctx.op = 'none' }"
    assert (
        write("update", {"scripted_upsert": True, "upsert": {}, "script": only_if_new})["result"] == "created"
    )
    write("index", FOOD)
    write("update", {"script": "ctx._source.size = ctx._source.size()"})
    write("update", {"script": "ctx._source.subject = ctx._source.classmark.primary"})
    assert client.get(index=attached, id="1")["_source"].items() >= {"size": 2, "subject": "food"}.items()


def test_a_stored_script_that_the_writer_may_not_read_unplaces_the_document_and_stays_unseen(
    client, guarded_gateway, attached
):
    source = f"/* private */ {' ' * 40} ctx._source.text = params.t.trim()"
    client.put_script(id=attached, body={"script": {"lang": "painless", "source": source}})
    send(guarded_gateway.url, "PUT", f"/{attached}/_doc/1?refresh", FOOD, SHIPPER)
    send(
        guarded_gateway.url,
        "POST",
        f"/{attached}/_update/1?refresh",
        {"script": {"id": attached, "params": {"t": "x"}}},
        SHIPPER,
    )
    failed = send(
        guarded_gateway.url, "POST", f"/{attached}/_update_by_query", {"script": {"id": attached}}, ADMIN
    )
    client.delete_script(id=attached)
    assert stored(client, attached)["ordinal"] is None
    assert (failed.status, b"private" in failed.body) == (400, False)


def test_a_task_gets_no_stored_script_that_its_caller_may_not_read(
    client, guarded, guarded_gateway, attached
):
    client.put_script(id=attached, body={"script": {"lang": "painless", "source": "ctx._source.text = 'x'"}})
    guarded.script = {"/_update_by_query": [(200, {}, b'{"task":"node:1"}')]}
    target = f"/{attached}/_update_by_query?wait_for_completion=false"
    answer = send(guarded_gateway.url, "POST", target, {"script": {"id": attached}}, SHIPPER)
    client.delete_script(id=attached)
    assert b"ctx" not in guarded.requests_to("/_update_by_query")[0].body
    assert "backfill" in answer.headers["warning"]


def test_a_data_stream_is_classified_from_its_first_write_and_after_a_rollover(
    client, gateway_client, index, model
):
    client.indices.put_index_template(name=index, body={"index_patterns": [f"{index}*"], "data_stream": {}})
    attach(client, index, model, template=True, wait=False)
    event = {**FOOD, "@timestamp": "2024-01-01"}
    gateway_client.bulk(body=ndjson({"create": {"_index": index}}, event))
    gateway_client.indices.rollover(alias=index)
    gateway_client.index(index=index, body=event)
    assert count(client, index, primary="food") == 2


def test_rolling_indices_get_our_mapping_before_their_first_write(client, gateway_client, index, model):
    attach(client, f"{index}-*", model, wait=False)
    for name in (f"{index}-2024.01.01", f"<{index}-{{now/d}}>"):
        created = gateway_client.index(index=name, id="1", body=FOOD)["_index"]
        assert count(client, created, primary="food") == 1
        mapping = client.indices.get_mapping(index=created)[created]["mappings"]
        assert mapping["properties"]["classmark"]["properties"]["primary"] == {"type": "keyword"}


@pytest.mark.parametrize("deleted_through_gateway", [True, False])
def test_a_deleted_index_comes_back_without_our_field(
    client, gateway_client, attached, deleted_through_gateway
):
    gateway_client.index(index=attached, id="1", body=FOOD)
    (gateway_client if deleted_through_gateway else client).indices.delete(index=attached)
    gateway_client.index(index=attached, id="1", body=FOOD)
    assert stored(client, attached) is None


def test_an_item_rejected_for_our_field_is_sent_once_more_without_it(client, attached, write):
    strict = {"dynamic": "strict", "properties": {"title": {"type": "text"}, "text": {"type": "text"}}}
    client.indices.create(index=f"{attached}-strict", body={"mappings": strict})
    reroute = {"processors": [{"set": {"field": "_index", "value": f"{attached}-strict"}}]}
    client.ingest.put_pipeline(id=attached, body=reroute)
    client.indices.put_settings(index=attached, body={"default_pipeline": attached})
    result = write("index", FOOD)
    client.indices.delete(index=attached)
    client.ingest.delete_pipeline(id=attached)
    assert result["result"] == "created"
    assert client.get(index=f"{attached}-strict", id="1")["_source"] == FOOD


def test_a_change_of_model_and_detaching_take_effect_at_once(client, gateway_client, attached, other_model):
    def primary():
        gateway_client.index(index=attached, id="1", body=FOOD)
        return (stored(client, attached) or {}).get("primary")

    assert primary() == "food"
    attach(client, attached, other_model)
    assert primary() == "broad-food"
    detach(client, attached)
    assert primary() is None


def test_the_first_label_of_a_busy_index_outlasts_the_next_bulk_through_another_gateway(
    client, gateway_url, guarded_gateway, attached
):
    def send_all():
        send(guarded_gateway.url, "POST", f"/{attached}/_bulk", bulk_of([FOOD] * 50), ADMIN)

    send_all()
    send(gateway_url, "POST", f"/{attached}/_update/1", {"doc": LABEL})
    send_all()
    assert stored(client, attached).items() >= LABEL["classmark"].items()


@pytest.mark.parametrize("beside", [[], [{"update": {"_id": "2"}}, {"doc": SPACE}]])
def test_a_label_field_that_was_never_classified_outlasts_the_document_being_sent_again(
    client, gateway_url, index, model, beside
):
    attach(client, index, model, label_field="topic", wait=False)
    client.index(index=index, id="1", body={**SPACE, "topic": "money; food"})
    send(gateway_url, "POST", f"/{index}/_bulk", ndjson(*beside, {"index": {"_id": "1"}}, SPACE))
    assert stored(client, index)["codes"] == ["money", "food"]


@pytest.mark.parametrize("status", [429, 503])
def test_a_write_whose_label_cannot_be_looked_up_is_turned_away_only_if_it_would_replace_a_document(
    client, guarded, guarded_gateway, attached, status
):
    client.index(index=attached, id="1", body=LABEL)
    guarded.script = {"/_mget": [(status, {}, b"{}")] * 3}
    answers = [send(guarded_gateway.url, "PUT", f"/{attached}/_doc/{key}", FOOD, ADMIN) for key in "121"]
    assert [answer.status for answer in answers] == [status, 201, 200]
    assert stored(client, attached).items() >= LABEL["classmark"].items()


def test_an_update_that_is_stored_without_a_class_while_shards_recover_counts_as_a_fault(
    client, guarded, guarded_gateway, attached
):
    send(guarded_gateway.url, "PUT", f"/{attached}/_doc/1", FOOD, ADMIN)
    recovering = b'{"docs":[{"error":{"type":"no_shard_available_action_exception"}}]}'
    guarded.script = {"/_mget": [(200, {}, recovering)]}
    answer = send(guarded_gateway.url, "POST", f"/{attached}/_update/1", {"doc": {"title": "comet"}}, ADMIN)
    assert (answer.status, stored(client, attached)["ordinal"]) == (200, None)
    assert "backfill" in answer.headers["warning"]
    assert b'faults_total{cause="lookup"}' in send(guarded_gateway.url, "GET", "/_classmark/metrics").body


def test_a_writer_of_new_documents_stops_looking_them_up_and_still_keeps_a_label(
    client, guarded, guarded_gateway, attached
):
    client.index(index=attached, id="labelled", body=LABEL)
    with OpenSearch(guarded_gateway.url, headers=ADMIN) as writer:  # one connection, and so one worker
        for number in range(2 * NEW_BEFORE_GUESSING):
            writer.index(index=attached, id=number, body=FOOD)
        assert len(guarded.requests_to("/_mget")) == NEW_BEFORE_GUESSING
        assert writer.index(index=attached, id="labelled", body=FOOD)["_version"] == 2
    assert stored(client, attached, "labelled").items() >= LABEL["classmark"].items()


def test_a_writer_that_may_not_read_keeps_labels_and_has_its_updates_classified(
    client, guarded_gateway, attached
):
    client.index(index=attached, id="1", body=LABEL)
    client.index(index=attached, id="2", body={"text": SPACE["text"]})
    body = ndjson({"index": {"_id": "1"}}, FOOD, {"update": {"_id": "2"}}, {"doc": {"title": "news"}})
    send(guarded_gateway.url, "POST", f"/{attached}/_bulk", body, SHIPPER)
    assert [stored(client, attached, key)["primary"] for key in "12"] == ["money", "science.space"]


def test_a_label_outlasts_writers_that_never_stop_sending_its_document(client, gateway_url, attached):
    keys, stop = [str(number) for number in range(12)], Event()
    updates = b"".join(ndjson({"update": {"_id": key}}, {"doc": FOOD, "doc_as_upsert": True}) for key in keys)

    def keep_sending(body):
        while not stop.is_set():
            assert not send(gateway_url, "POST", f"/{attached}/_bulk", body).json()["errors"]

    send(gateway_url, "POST", f"/{attached}/_bulk", updates)
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(keep_sending, body) for body in (bulk_of([SPACE] * 60), updates)]
        try:
            for key in keys:
                client.update(index=attached, id=key, body={"doc": LABEL}, params={"retry_on_conflict": 99})
        finally:
            stop.set()
    assert [writer.exception() for writer in writers] == [None, None]
    assert {stored(client, attached, key)["primary"] for key in keys} == {"money"}


def test_a_delete_by_a_query_that_names_no_field_waits_until_the_fields_can_be_read(
    client, guarded, guarded_gateway, attached
):
    send(guarded_gateway.url, "PUT", f"/{attached}/_doc/1?refresh", FOOD, ADMIN)
    guarded.script = {end: [(503, {}, b"{}")] for end in (f"/{attached}", "/_mapping")}
    answer = send(guarded_gateway.url, "POST", f"/{attached}/_delete_by_query?q=food", None, ADMIN)
    assert (answer.status, count(client, attached)) == (503, 1)
