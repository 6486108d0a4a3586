from dataclasses import replace

import pytest
from opensearchpy import RequestError

import classmark
from classmark.engine.errors import ClassmarkError
from classmark.mappings.binding.binding import read_bindings, update_bindings
from classmark.mappings.binding.catalog import Catalog
from classmark.mappings.binding.indices import find_indices, find_write_index
from classmark.mappings.document.layout import CONFIDENCE, STATUS
from classmark.mappings.document.sources import SourceFields
from classmark.mappings.document.stored import Annotator
from tests import corpus
from tests.cluster import read_codes, write_plainly


def binding(client, name):
    return find_write_index(client, name).binding


def test_a_new_index_is_sorted_and_its_model_comes_back_from_the_cluster(client, index, model):
    rebound = classmark.attach(client, index, model)
    assert (rebound.created, rebound.unsorted) == ([index], {})
    assert find_write_index(client, index).sorted
    catalog = Catalog(client)
    annotator = catalog.annotator(index)
    assert annotator.model.to_bytes() == model.to_bytes()
    catalog.forget()
    assert catalog.annotator(index) is annotator  # its tables are not built for each write
    classmark.attach(client, index, model, label_field="topic", wait=False)
    catalog.forget()
    assert catalog.annotator(index).fields.label == "topic"


def test_a_number_as_first_title_does_not_fail_later_documents(client, attached):
    records = [
        {"id": "a", "title": 1984, "text": "2020-01-01"},
        {"id": "b", "title": "orbit", "text": "comet"},
    ]
    assert classmark.index_documents(client, attached, records).indexed == 2


def test_an_existing_strict_index_keeps_its_meta_through_attach_and_detach(client, index, model):
    mappings = {"dynamic": "strict", "_meta": {"owner": "search"}, "properties": {"text": {"type": "text"}}}
    client.indices.create(index=index, body={"mappings": mappings})
    assert index in classmark.attach(client, index, model).unsorted
    assert classmark.index_documents(client, index, [{"text": "rocket orbit"}]).indexed == 1
    assert classmark.detach(client, index).indices == [index]
    assert client.indices.get_mapping(index=index)[index]["mappings"]["_meta"] == {"owner": "search"}


@pytest.mark.parametrize("kind", ["query_string", "simple_query_string", "multi_match"])
def test_searches_with_no_field_do_not_match_our_bookkeeping(client, attached, model, kind):
    classmark.index_documents(client, attached, corpus.documents(6))
    stored = read_codes(client, attached)["d0"]
    for word in (stored["status"], str(stored["confidence"]), "1", model.id, stored["fingerprint"]):
        assert client.count(index=attached, body={"query": {kind: {"query": word}}})["count"] == 0
    wanted = [{"term": {STATUS: stored["status"]}}, {"range": {CONFIDENCE: {"gt": 0}}}]
    assert client.count(index=attached, body={"query": {"bool": {"filter": wanted}}})["count"] > 0


def test_another_model_keeps_the_fields_and_rolling_back_restores_calibration(
    client, index, model, other_model
):
    classmark.attach(
        client, index, model, text_field=["body", "summary"], title_field="", label_field="topic"
    )
    update_bindings(client, index, lambda old: replace(old, routing={"mode": "boost"}))
    classmark.attach(client, index, model)
    assert binding(client, index).routing == {"mode": "boost"}
    classmark.attach(client, index, other_model)
    changed = binding(client, index)
    assert (changed.model, changed.routing) == (other_model.id, {})
    assert changed.fields == SourceFields(None, ("body", "summary"), "topic")
    classmark.roll_back(client, index)
    restored = binding(client, index)
    assert (restored.model, restored.routing) == (model.id, {"mode": "boost"})


def test_rolling_back_needs_an_earlier_model(client, attached):
    with pytest.raises(ClassmarkError, match="no other model"):
        classmark.roll_back(client, attached)


def test_default_fields_are_refused_where_they_would_classify_nothing(client, index, model):
    write_plainly(client, index, [{"id": "a", "body": "rocket"}])
    with pytest.raises(ClassmarkError, match=r"body.*--text-field"):
        classmark.attach(client, index, model)


def test_a_field_of_the_users_own_named_classmark_is_refused(client, index, model):
    write_plainly(client, index, [{"id": "a", "text": "rocket", "classmark": "QA76"}])
    with pytest.raises(ClassmarkError, match="cannot take the field"):
        classmark.attach(client, index, model)
    assert binding(client, index) is None


def test_attach_repairs_a_damaged_binding(client, attached, model):
    client.indices.put_mapping(index=attached, body={"_meta": {"classmark": "oops"}})
    with pytest.raises(ClassmarkError, match="damaged"):
        read_bindings(client, attached)
    classmark.attach(client, attached, model)
    assert binding(client, attached).model == model.id


def test_a_write_through_an_alias_uses_its_write_index(client, index, model, other_model):
    for name, one, is_write in ((f"{index}-a", model, True), (f"{index}-b", other_model, False)):
        classmark.attach(client, name, one)
        client.indices.put_alias(index=name, name=index, body={"is_write_index": is_write})
    assert binding(client, index).model == model.id
    assert [one.binding.model for one in find_indices(client, index)] == [model.id, other_model.id]


def test_a_templates_own_sort_is_left_alone(client, index, model):
    template = {"settings": {"index.sort.field": "n"}, "mappings": {"properties": {"n": {"type": "long"}}}}
    client.indices.put_index_template(name=index, body={"index_patterns": [index], "template": template})
    assert "sort of its own" in classmark.attach(client, index, model).unsorted[index]
    assert client.indices.get_settings(index=index)[index]["settings"]["index"]["sort"]["field"] == "n"


def test_nested_fields_in_a_template_do_not_stop_attach(client, index, model):
    template = {"mappings": {"properties": {"parts": {"type": "nested"}}}}
    client.indices.put_index_template(name=index, body={"index_patterns": [index], "template": template})
    rebound = classmark.attach(client, index, model)
    assert find_write_index(client, index).sorted == (index not in rebound.unsorted)
    assert classmark.index_documents(client, index, [{"text": "orbit", "parts": [{"n": 1}]}]).indexed == 1


def test_a_pattern_joins_the_users_template_and_detach_leaves_it_as_it_was(client, index, model):
    own = {"settings": {"number_of_shards": 2}, "mappings": {"_meta": {"owner": "logs"}}}
    client.indices.put_index_template(name=index, body={"index_patterns": [f"{index}-*"], "template": own})
    before = client.indices.get_index_template(name=index)
    assert classmark.attach(client, f"{index}-app-*", model).templates == [index]
    assert binding(client, f"<{index}-app-{{now/d}}>").model == model.id
    for name in (f"{index}-app-1", f"{index}-other-1"):
        client.indices.create(index=name)
    ours, other = find_indices(client, f"{index}-*")
    assert (ours.binding.model, ours.shards, ours.sorted, other.binding) == (model.id, 2, False, None)
    assert client.indices.get_mapping(index=ours.name)[ours.name]["mappings"]["_meta"]["owner"] == "logs"
    classmark.detach(client, f"{index}-app-*")
    assert client.indices.get_index_template(name=index) == before
    assert binding(client, ours.name) is None


def test_a_template_by_name_gains_the_sort_on_request(client, index, model):
    client.indices.put_index_template(name=index, body={"index_patterns": [f"{index}-*"]})
    classmark.attach(client, index, model, template=True, sort=True)
    classmark.index_documents(client, f"{index}-1", corpus.documents(2))
    assert find_write_index(client, f"{index}-1").sorted


@pytest.mark.filterwarnings("ignore:.*multiple legacy templates")
def test_a_legacy_template_still_applies_beside_ours(client, index, model):
    client.indices.put_template(
        name=index, body={"index_patterns": [f"{index}-*"], "settings": {"number_of_shards": 2}}
    )
    classmark.attach(client, f"{index}-*", model)
    classmark.index_documents(client, f"{index}-1", corpus.documents(2))
    created = find_write_index(client, f"{index}-1")
    assert (created.binding.model, created.shards, created.sorted) == (model.id, 2, False)


def test_a_pattern_with_no_template_gets_sorted_indices_until_detached(client, index, model):
    classmark.attach(client, f"{index}-*", model)
    client.indices.create(index=f"{index}-1")
    assert find_write_index(client, f"{index}-1").sorted
    classmark.detach(client, f"{index}-*")
    assert binding(client, f"{index}-2") is None


def test_a_data_stream_stays_attached_over_a_rollover_and_its_sibling_does_not_join(client, index, model):
    client.indices.put_index_template(name=index, body={"index_patterns": [f"{index}-*"], "data_stream": {}})
    classmark.attach(client, f"{index}-app", model)
    client.indices.rollover(alias=f"{index}-app")
    client.indices.create_data_stream(name=f"{index}-other")
    assert [one.binding.model for one in find_indices(client, f"{index}-app")] == [model.id] * 2
    assert binding(client, f"{index}-other") is None
    loaded = classmark.index_documents(
        client, f"{index}-app", [{"@timestamp": "2024-01-01", "text": "orbit"}]
    )
    assert loaded.indexed == 1


@pytest.mark.parametrize("first", ["{}-7-000001", "<{}-7-{{now/d}}-000001>"])
def test_an_alias_stays_attached_over_a_rollover_and_a_similar_name_does_not_join(
    client, index, model, first
):
    client.indices.create(index=first.format(index), body={"aliases": {index: {"is_write_index": True}}})
    classmark.attach(client, index, model)
    client.indices.rollover(alias=index)
    rolled = find_write_index(client, index)
    assert (rolled.name[-7:], rolled.binding.model) == ("-000002", model.id)
    assert binding(client, f"{index}-8-000001") is None


@pytest.mark.parametrize("name", ["*", "_all", ""])
def test_every_index_at_once_is_refused(client, model, name):
    with pytest.raises(ClassmarkError, match="does not single out"):
        classmark.attach(client, name, model)


def test_a_model_with_rules_is_compiled_before_any_gateway_sees_it(client, index, monkeypatch):
    bound = []
    monkeypatch.setattr(Annotator, "warm_up", lambda _: bound.append(client.indices.exists(index=index)))
    rules = classmark.Rules.parse("topics: {launch: rocket}")
    classmark.attach(client, index, classmark.Model(None, rules), wait=False)
    assert bound == [False]


def test_where_a_legacy_template_is_refused_a_composable_one_binds_until_detached(
    client, index, model, monkeypatch
):
    def like_elasticsearch(**_):
        reason = (
            "legacy template [x] has index patterns [y], use composable templates (/_index_template) instead"
        )
        raise RequestError(400, "illegal_argument_exception", {"error": {"reason": reason}})

    monkeypatch.setattr(client.indices, "put_template", like_elasticsearch)
    (template,) = classmark.attach(client, f"{index}-*", model, wait=False).templates
    client.index(index=f"{index}-1", body={"text": "oven"})
    created = find_write_index(client, f"{index}-1")
    classmark.detach(client, f"{index}-*", wait=False)
    assert (created.binding.model, created.sorted) == (model.id, True)
    assert not client.indices.exists_index_template(name=template)
