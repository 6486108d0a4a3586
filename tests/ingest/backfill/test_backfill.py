import itertools
import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import opensearchpy
import pytest

import classmark
from classmark.engine.errors import ClassmarkError
from classmark.ingest.backfill import sweep, write_back
from classmark.ingest.backfill.backfill import Backfilled
from classmark.ingest.backfill.methods import require_whole_documents
from classmark.mappings.cluster.connection import request_text
from classmark.mappings.cluster.store import get_blob
from classmark.mappings.document.stored import Annotator
from tests import corpus
from tests.cluster import own_fields, read_codes, read_hits, run, write_plainly

FOOD = "recipe butter oven garlic flour simmer"


@pytest.fixture
def plain(client, index, model):
    """Makes an ordinary index of `count` documents with no codes, then attaches the model."""

    def make(count=12, settings=None, mappings=None, **action):
        body = {"settings": {"number_of_replicas": 0, **(settings or {})}, "mappings": mappings or {}}
        client.indices.create(index=index, body=body)
        write_plainly(client, index, corpus.documents(count), **action)
        classmark.attach(client, index, model, wait=False)
        return index

    return make


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_every_shard_is_classified_and_nothing_else_changes(client, plain, monkeypatch):
    monkeypatch.setattr(sweep, "PAGE_DOCUMENTS", 16)
    index = plain(150, {"number_of_shards": 3})
    client.index(index=index, id="routed", routing="tenant", body={"text": FOOD})
    before = read_hits(client, index)
    assert classmark.backfill(client, index).written == 151
    after = read_hits(client, index)
    for part in (own_fields, lambda hit: hit["_version"], lambda hit: hit.get("_routing")):
        assert {key: part(hit) for key, hit in after.items()} == {
            key: part(hit) for key, hit in before.items()
        }
    assert classmark.status(client, index).coverage == 1
    assert classmark.backfill(client, index).read == 0
    assert classmark.backfill(client, index, restart=True) == Backfilled(read=151)


def test_sources_keep_their_bytes_even_beside_ones_that_are_not_strict_json(client, plain):
    index = plain(0, mappings={"dynamic": False})
    exact = b'{"text":"oven", "price":1.10, "big":123456789012345678901234567890, "far":1e400'
    sources = {
        "exact": exact + b"}",
        "lines": b'{\n  "text": "oven garlic"\n}',
        "comment": b'{"text": "oven garlic" /* draft */}',
        "surrogate": b'{"text": "oven garlic \\ud83d"}',
    }
    for key, source in sources.items():
        request_text(client, "PUT", f"/{index}/_doc/{key}", source)
    assert classmark.backfill(client, index).written == 4
    assert request_text(client, "GET", f"/{index}/_source/exact", None).encode().startswith(exact)
    assert {stored["primary"] for stored in read_codes(client, index).values()} == {"food"}


def test_text_changed_by_a_script_is_classified_again(client, plain):
    index = plain()
    classmark.backfill(client, index)
    client.update(index=index, id="d0", body={"script": f"ctx._source.title = ctx._source.text = '{FOOD}'"})
    assert classmark.backfill(client, index).written == 1
    assert read_codes(client, index)["d0"]["primary"] == "food"


def test_a_new_model_and_the_way_back_both_start_over(client, plain, model, other_model):
    index = plain()
    for one in (model, other_model, model):
        classmark.attach(client, index, one, wait=False)
        assert classmark.backfill(client, index).written == 12
        assert {stored["model"] for stored in read_codes(client, index).values()} == {one.id}


def test_a_writer_with_external_versions_keeps_its_next_write(client, plain):
    index = plain(_version=1, _version_type="external")
    classmark.backfill(client, index)
    params = {"version": 2, "version_type": "external"}
    assert client.index(index=index, id="d0", body={"text": FOOD}, params=params)["result"] == "updated"


@pytest.mark.parametrize("version", [2, 1_700_000_000_000])
def test_versions_that_show_themselves_to_be_external_stop_it_until_told_what_to_do(client, plain, version):
    index = plain(0)
    write_plainly(client, index, corpus.documents(6), _version=1, _version_type="external")
    write_plainly(client, index, corpus.documents(30)[6:], _version=version, _version_type="external_gte")
    with pytest.raises(ClassmarkError, match=r"external versions.*--keep-versions"):
        classmark.backfill(client, index)
    assert set(read_codes(client, index).values()) == {None}
    assert classmark.backfill(client, index, keep_versions=True).written == 30
    assert read_hits(client, index)["d29"]["_version"] == version


def test_the_clusters_own_versions_never_pass_for_external_ones(client, plain):
    index, generator = plain(settings={"number_of_shards": 2}), random.Random(0)
    write_plainly(client, index, generator.choices(corpus.documents(12), k=200))
    assert classmark.backfill(client, index).written == 12


@pytest.mark.parametrize("block", ["write", "read_only"])
def test_an_index_that_takes_no_writes_holds_up_no_other(client, node_url, index, model, block):
    for name in "abc":
        write_plainly(client, f"{index}-{name}", corpus.documents(4))
    classmark.attach(client, f"{index}-*", model, wait=False)
    client.indices.add_block(index=f"{index}-a", block=block)
    result = run("backfill", f"{index}-*", "--json", "--url", node_url)
    client.indices.put_settings(index=f"{index}-a", body={f"index.blocks.{block}": None})
    done = json.loads(result.stdout)
    assert (result.exit_code, done["written"], list(done["skipped"])) == (1, 8, [f"{index}-a"])
    assert "block" in result.stderr


@pytest.mark.parametrize(
    "settings", [{"mapping": {"source": {"mode": "DISABLED"}}}, {"disable_sequence_numbers": "true"}]
)
def test_elasticsearchs_settings_that_rule_out_writing_back_are_refused(client, settings):
    with pytest.raises(ClassmarkError, match="keeps no"):
        require_whole_documents(client, "logs", {"mappings": {}, "settings": {"index": settings}})


def test_a_document_that_comes_without_its_source_is_never_written(model):
    with pytest.raises(ClassmarkError, match="no _source"):
        write_back.find_stale(Annotator(model), [sweep.Hit("d0")])


@pytest.mark.parametrize("source", [{"excludes": ["title"]}, {"includes": ["text"]}, {"enabled": False}])
@pytest.mark.parametrize("raise_versions", [False, True])
def test_a_filtered_or_disabled_source_is_refused(client, plain, source, raise_versions):
    with pytest.raises(ClassmarkError, match="destroy fields"):
        classmark.backfill(client, plain(1, mappings={"_source": source}), raise_versions=raise_versions)


@pytest.fixture
def pipeline(client, index):
    processors = [{"script": {"source": "ctx.passes = (ctx.passes ?: 0) + 1"}}]
    client.ingest.put_pipeline(id=index, body={"processors": processors})
    yield index
    client.indices.delete(index=index)
    client.ingest.delete_pipeline(id=index)


@pytest.mark.parametrize(
    ("setting", "raise_versions"), [("default_pipeline", False), ("final_pipeline", True)]
)
def test_no_pipeline_sees_a_document_twice(client, plain, pipeline, setting, raise_versions):
    index = plain(settings={setting: pipeline})
    if raise_versions:
        with pytest.raises(ClassmarkError, match="--raise-versions"):
            classmark.backfill(client, index)
    assert classmark.backfill(client, index, raise_versions=raise_versions).written == 12
    assert {hit["_source"]["passes"] for hit in read_hits(client, index).values()} == {1}


def test_an_index_that_forgets_deletes_at_once_is_refused(client, plain):
    with pytest.raises(ClassmarkError, match="gc_deletes"):
        classmark.backfill(client, plain(1, {"gc_deletes": "0s"}))


def test_all_backing_indices_of_a_data_stream_are_classified(client, index, model):
    client.indices.put_index_template(name=index, body={"index_patterns": [index], "data_stream": {}})
    for _ in range(2):
        client.index(index=index, body={"@timestamp": "2024-01-01", "text": FOOD})
        client.indices.rollover(alias=index)
    classmark.attach(client, index, model, wait=False)
    assert classmark.backfill(client, index).written == 2


@pytest.mark.parametrize("raise_versions", [False, True])
@pytest.mark.parametrize("moment", ["find_stale", "send_once"])
def test_writes_and_deletes_between_read_and_write_win(client, plain, monkeypatch, moment, raise_versions):
    index = plain()
    real, calls = getattr(write_back, moment), itertools.count()

    def interfering(*arguments, **options):
        if next(calls) == 0:
            client.index(index=index, id="d0", body={"text": FOOD})
            client.delete(index=index, id="d1")
            client.delete(index=index, id="d2", params={"version": 1, "version_type": "external_gte"})
        return real(*arguments, **options)

    monkeypatch.setattr(write_back, moment, interfering)
    classmark.backfill(client, index, raise_versions=raise_versions)
    hits = read_hits(client, index)
    assert (own_fields(hits["d0"]), hits["d0"]["_source"]["classmark"]["primary"]) == ({"text": FOOD}, "food")
    assert not hits.keys() & {"d1", "d2"}


def test_slices_share_the_work_and_cover_it(client, plain):
    index = plain(500, {"number_of_shards": 2})
    written = [classmark.backfill(client, index, share=(number, 3)).written for number in (1, 2, 3)]
    assert all(written)
    assert sum(written) == 500


def test_a_document_the_cluster_refuses_is_named_and_tried_again_next_time(client, plain):
    index = plain(mappings={"properties": {"year": {"type": "long", "ignore_malformed": True}}})
    client.index(index=index, id="odd", body={"text": FOOD, "year": "soon"})
    client.indices.put_mapping(
        index=index, body={"properties": {"year": {"type": "long", "ignore_malformed": False}}}
    )
    for _ in range(2):
        rejections = []
        assert classmark.backfill(client, index, on_rejected=rejections.append).failed == 1
        assert rejections[0].id == "odd"


def test_a_write_block_is_one_message(client, plain):
    index = plain()
    client.indices.add_block(index=index, block="write")
    with pytest.raises(ClassmarkError, match="Lift the block"):
        classmark.backfill(client, index)


def test_watching_keeps_up_with_a_racing_writer_and_a_change_of_model(client, plain, other_model):
    index, stop, latest = plain(40), Event(), {}
    with ThreadPoolExecutor() as pool:
        watching = pool.submit(classmark.backfill, client, index, watch=0.01, stop=stop)
        try:
            for turn, record in enumerate(corpus.documents(150, seed=5)):
                latest[f"d{turn % 40}"] = record
                client.index(index=index, id=f"d{turn % 40}", body=record)
                if turn == 75:
                    classmark.attach(client, index, other_model, wait=False)
            eventually(lambda: watching.done() or classmark.status(client, index).coverage == 1)
        finally:
            stop.set()
    assert watching.result().failed == 0
    assert {key: own_fields(hit) for key, hit in read_hits(client, index).items()} == latest


def test_a_killed_run_resumes_from_its_checkpoint(client, node_url, plain):
    index, records = plain(0), corpus.documents(1000)
    classmark.index_documents(client, index, records[:5])  # a run that started over would read these again
    write_plainly(client, index, records[5:])
    uuid = client.indices.get_settings(index=index)[index]["settings"]["index"]["uuid"]
    command = [sys.executable, "-c", "from classmark.cli.main import main; main()", "backfill", index]
    with subprocess.Popen([*command, "--rate", "50", "--url", node_url]) as throttled:
        try:
            eventually(lambda: get_blob(client, f"backfill:{uuid}:1/1"))
        finally:
            throttled.kill()
    assert 5 < classmark.status(client, index).current < 1000
    assert classmark.backfill(client, index).read == 995
    assert classmark.status(client, index).current == 1000


def test_watching_outlasts_an_outage(client, plain, monkeypatch):
    index, stop, outages, real = plain(), Event(), [], sweep.request_text

    def unreachable(*_, **__):
        raise opensearchpy.ConnectionError("N/A", "refused", None)

    def on_progress(totals):
        if totals.written == 12:
            client.index(index=index, id="late", body={"text": FOOD})
            monkeypatch.setattr(sweep, "request_text", unreachable)
        else:
            stop.set()

    def on_outage(error):
        outages.append(str(error))
        monkeypatch.setattr(sweep, "request_text", real)

    classmark.backfill(client, index, watch=0.01, stop=stop, on_progress=on_progress, on_outage=on_outage)
    assert "Cannot reach the cluster" in outages[0]
    assert read_codes(client, index)["late"]["primary"] == "food"


def test_vectors_are_asked_for_where_the_cluster_would_leave_them_out(client, index, plain, monkeypatch):
    def like_elasticsearch(client, method, path, body, **params):
        asked.append((path.rpartition("/")[2], params.pop("_source_exclude_vectors", None)))
        return request_text(client, method, path, body, **params)

    plain()
    asked, settings = [], client.indices.get_settings(index=index)[index]["settings"]["index"]
    hiding = {index: {"defaults": {"index.mapping.exclude_source_vectors": "true"}}}
    monkeypatch.setattr(sweep, "request_text", like_elasticsearch)
    with monkeypatch.context() as patched:
        patched.setattr(client.indices, "get_settings", lambda **_: hiding)
        reader = sweep.Sweep(client, index, settings)
        reader.refresh()
        sweep.read_now(client, index, reader.read(sweep.Window(0, 0, 11, 12)), sources=True)
    assert asked == [("_search", "false"), ("_mget", "false")]


def test_a_correction_that_is_withdrawn_during_a_page_does_not_come_back(client, plain, monkeypatch):
    index, horizon, read = plain(), sweep.Sweep.horizon, sweep.Sweep.read

    def correct_once_the_round_has_begun(reader):
        monkeypatch.setattr(sweep.Sweep, "horizon", horizon)
        classmark.correct(client, index, "d4", "money", wait=False)
        return horizon(reader)

    def withdraw_and_read(*arguments):
        classmark.correct(client, index, "d4", [], wait=False)
        return read(*arguments)

    monkeypatch.setattr(sweep.Sweep, "horizon", correct_once_the_round_has_begun)
    monkeypatch.setattr(sweep.Sweep, "read", withdraw_and_read)
    classmark.backfill(client, index)
    assert read_codes(client, index)["d4"]["primary"] == "food"
