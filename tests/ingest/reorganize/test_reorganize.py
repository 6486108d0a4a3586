import itertools
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from opensearchpy import ConnectionError, NotFoundError, OpenSearch, TransportError, Urllib3HttpConnection

import classmark
from classmark.engine.errors import ClassmarkError
from classmark.ingest import loading
from classmark.ingest.reorganize import reorganize
from classmark.ingest.reorganize.target import await_shards, read_settings
from classmark.mappings.binding import binding
from classmark.mappings.binding.indices import find_write_index
from classmark.mappings.cluster import lease
from tests import corpus
from tests.cluster import own_fields, read_hits, write_plainly


@pytest.fixture
def unsorted(client, index, model, monkeypatch):
    """Makes an attached index of ordinary layout, behind the alias `index` unless it is to have that name."""
    monkeypatch.setattr(binding, "CACHE_SECONDS", 0.0)

    def make(*, alias=True, **body):
        name = f"{index}-v1" if alias else index
        client.indices.create(index=name, body={"aliases": {index: {}} if alias else {}, **body})
        write_plainly(client, name, corpus.documents(60), _version=7, _version_type="external")
        classmark.attach(client, name, model)
        return name

    return make


def contents(client, index):
    hits = read_hits(client, index)
    return {key: (own_fields(hit), hit["_version"], hit.get("_routing")) for key, hit in hits.items()}


def all_indices(client, index):
    return set(client.indices.get(index=f"{index}*", params={"expand_wildcards": "all"}))


def test_the_copy_keeps_settings_mappings_aliases_routing_and_versions(client, index, unsorted):
    settings = {
        "number_of_shards": 2,
        "refresh_interval": "7s",
        "analysis": {"analyzer": {"own": {"type": "stop"}}},
    }
    mappings = {"_meta": {"owner": "me"}, "properties": {"text": {"type": "text", "analyzer": "own"}}}
    old = unsorted(settings=settings, mappings=mappings)
    client.indices.put_alias(index=old, name=f"{index}-some", body={"filter": {"term": {"id": "d1"}}})
    client.index(index=index, id="routed", routing="tenant", body={"text": "oven"})
    before, described = contents(client, index), client.indices.get(index=old)[old]
    done = classmark.reorganize(client, index)
    assert (done.kept, done.documents, find_write_index(client, index).sorted) == (old, 61, True)
    assert contents(client, index) == before
    assert client.count(index=f"{index}*")["count"] == 61
    now = client.indices.get(index=index)[done.index]
    for one in (now, described):
        for name in ("uuid", "creation_date", "provided_name", "sort"):
            one["settings"]["index"].pop(name, None)
    assert now == described
    assert classmark.status(client, index).coverage == 1
    assert classmark.reorganize(client, index).kept is None


def test_a_concrete_index_is_swapped_only_on_request_and_a_clone_is_kept(client, index, unsorted):
    unsorted(alias=False)
    before = contents(client, index)
    with pytest.raises(ClassmarkError, match="--swap"):
        classmark.reorganize(client, index)
    assert all_indices(client, index) == {index}
    done = classmark.reorganize(client, index, swap=True)
    assert contents(client, index) == contents(client, done.kept) == before
    assert client.index(index=index, body={"text": "oven"})["_index"] == done.index


@pytest.mark.parametrize("alias", [True, False])
def test_no_acknowledged_write_or_delete_is_lost(client, index, unsorted, alias):
    unsorted(alias=alias, settings={"number_of_shards": 2, "gc_deletes": "0s"})
    expected = {key: source for key, (source, _, _) in contents(client, index).items()}
    generator, turn = random.Random(0), 0
    with ThreadPoolExecutor() as pool:
        copying = pool.submit(classmark.reorganize, client, index, swap=True)
        while not copying.done():
            key, turn = f"d{generator.randrange(80)}", turn + 1
            try:
                if generator.random() < 0.3:
                    client.delete(index=index, id=key)
                    del expected[key]
                else:
                    client.index(index=index, id=key, body={"text": "oven", f"new{turn // 20}": turn})
                    expected[key] = {"text": "oven", f"new{turn // 20}": turn}
            except TransportError as error:
                assert isinstance(error, NotFoundError) or error.error == "cluster_block_exception"
    assert copying.result().kept
    assert {key: source for key, (source, _, _) in contents(client, index).items()} == expected


def test_a_delete_during_the_copy_of_a_shrunk_index_spares_the_documents_that_share_its_number(
    client, index, unsorted
):
    wide = unsorted(settings={"number_of_shards": 2})
    client.indices.add_block(index=wide, block="write")
    narrow = f"{index}-narrow"
    client.indices.shrink(index=wide, target=narrow, body={"settings": {"index.blocks.write": None}})
    await_shards(client, narrow)
    expected = contents(client, narrow)

    def delete_once(_):
        if expected.pop("d0", None):
            client.delete(index=narrow, id="d0")

    classmark.reorganize(client, narrow, swap=True, on_copied=delete_once)
    assert contents(client, narrow) == expected


def test_a_failure_at_the_last_moment_leaves_the_index_as_it_was(client, index, unsorted, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    old = unsorted()
    monkeypatch.setattr(reorganize, "_switch", interrupted)
    with pytest.raises(KeyboardInterrupt):
        classmark.reorganize(client, index)
    assert all_indices(client, index) == {old}
    assert client.index(index=index, body={"text": "oven"})["_index"] == old


class Killed(Urllib3HttpConnection):
    """Makes so many changes and then nothing more, which is all that a cluster sees of a process killed."""

    def __init__(self, changes, **options):
        super().__init__(**options)
        self.changes = changes

    def perform_request(self, method, url, *arguments, **options):
        if self.changes <= 0:
            raise ConnectionError("N/A", "killed", None)
        is_renewal = "/lease" in url and "op_type" not in arguments[0]
        self.changes -= not (
            method in ("GET", "HEAD") or is_renewal or re.search("/_(search|count|refresh)", url)
        )
        return super().perform_request(method, url, *arguments, **options)


@pytest.mark.parametrize("alias", [True, False])
def test_killed_after_any_change_no_document_is_hidden_or_doubled_and_the_next_run_completes(
    client, node_url, index, model, monkeypatch, alias
):
    monkeypatch.setattr(binding, "CACHE_SECONDS", 0.0)
    monkeypatch.setattr(lease, "LAPSE_SECONDS", 0.0)
    aliased = {"index_patterns": [f"{index}*"], "template": {"aliases": {f"{index}_all": {}}}}
    client.indices.put_index_template(name=index, body=aliased)
    for changes in itertools.count(1 + alias, 2):  # the two runs differ in few steps, and so share them out
        name = f"{index}-{changes}n"
        source = f"{name}-v1" if alias else name
        client.indices.create(index=source, body={"aliases": {name: {}} if alias else {}})
        write_plainly(client, source, corpus.documents(3))
        classmark.attach(client, source, model, wait=False)
        doomed = OpenSearch(node_url, connection_class=Killed, changes=changes, max_retries=0)
        try:
            classmark.reorganize(doomed, name, swap=True)
        except ClassmarkError:
            counts = [client.count(index=pattern)["count"] for pattern in (f"{name}*", f"{source}*")]
            assert (counts, len(client.indices.get_alias(name=f"{index}_all"))) == ([3, 3], 1), changes
            if is_refused(client, name):
                assert "reorganize" in classmark.status(client, name).indices[0].problem
        else:
            break
        done = classmark.reorganize(client, name, swap=True)
        assert not is_refused(client, name)
        assert (done.documents, find_write_index(client, name).sorted) == (3, True)
        assert client.indices.get(index=f"{name}*").keys() == {done.index}
        assert client.indices.get_alias(index=done.index)[done.index]["aliases"].keys() == {
            name,
            f"{index}_all",
        }
        assert (len(all_indices(client, name)), classmark.status(client, name).indices[0].problem) == (
            2,
            None,
        )
        client.indices.delete(index=f"{name}*", params={"expand_wildcards": "all"})
    assert changes > 15
    assert len(client.indices.get_index_template(name=f"*{index}*")["index_templates"]) == 1


@pytest.mark.parametrize("step", ["put_blob", "hand_over"])
def test_a_copy_that_has_lost_its_alias_since_the_switch_is_never_taken_for_half_made(
    client, index, unsorted, monkeypatch, step
):
    def dying(client, name, *rest):
        if find_write_index(client, index).sorted:
            raise SystemExit
        real(client, name, *rest)

    unsorted()
    real = getattr(reorganize, step)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(reorganize, step, dying)
        classmark.reorganize(client, index)
    copy = client.index(index=index, body={"text": "oven"}, refresh=True)["_index"]
    client.indices.rollover(alias=index, new_index=f"{index}-next")
    assert classmark.reorganize(client, copy).documents == 61


def is_refused(client, name):
    return client.delete(index=name, id="absent", params={"ignore": (403, 404)}).get("status") == 403


def test_a_second_run_is_turned_away_and_the_first_completes(client, index, unsorted):
    old, refusals = unsorted(), []
    before = contents(client, index)

    def start_another(_):
        with pytest.raises(ClassmarkError, match="Another `classmark reorganize`") as refusal:
            classmark.reorganize(client, index)
        refusals.append(refusal)

    done = classmark.reorganize(client, index, on_copied=start_another)
    assert refusals
    assert (contents(client, index), all_indices(client, index)) == (before, {old, done.index})


def test_a_run_that_stalls_until_another_takes_over_leaves_that_ones_work_alone(
    client, index, unsorted, monkeypatch
):
    monkeypatch.setattr(lease, "LAPSE_SECONDS", 0.0)
    old, later = unsorted(), []
    before = contents(client, index)
    with pytest.raises(ClassmarkError):
        classmark.reorganize(
            client, index, on_copied=lambda _: later.append(classmark.reorganize(client, index))
        )
    assert (contents(client, index), all_indices(client, index)) == (before, {old, later[0].index})
    assert read_settings(client, old)["index.blocks.write"] == "true"


def test_loading_waits_out_the_block(client, index, unsorted):
    unsorted()

    def records():
        for number in itertools.takewhile(lambda _: not copying.done(), itertools.count()):
            yield {"id": f"new{number}", "text": "oven"}

    with ThreadPoolExecutor() as pool, pytest.MonkeyPatch.context() as patch:
        patch.setattr(loading, "BATCH_DOCUMENTS", 5)
        patch.setattr(binding, "CACHE_SECONDS", 1.0)
        copying = pool.submit(classmark.reorganize, client, index)
        loaded = classmark.index_documents(client, index, records())
    assert copying.result().kept
    assert client.count(index=index)["count"] == 60 + loaded.indexed


def test_versions_that_the_copy_inherits_are_not_taken_for_external_ones(
    client, index, unsorted, other_model
):
    name = unsorted()
    client.delete_by_query(index=name, body={"query": {"match_all": {}}}, params={"refresh": "true"})
    for _ in range(5):
        write_plainly(client, name, [{"id": "often", "text": "oven"}])
    classmark.reorganize(client, index)
    classmark.attach(client, index, other_model)
    assert classmark.backfill(client, index).written == 1


@pytest.mark.parametrize("source", [{"excludes": ["title"]}, {"enabled": False}])
def test_a_filtered_or_disabled_source_is_refused(client, index, unsorted, source):
    unsorted(mappings={"_source": source})
    with pytest.raises(ClassmarkError, match="destroy fields"):
        classmark.reorganize(client, index)
