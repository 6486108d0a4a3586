import hashlib

import pytest

import classmark
from classmark.engine.errors import ClassmarkError
from classmark.ingest import corrections
from classmark.ingest.backfill import write_back
from classmark.mappings.binding.corrections import CORRECTIONS_INDEX, open_set
from tests import corpus
from tests.cluster import read_codes, read_hits, read_records, write_plainly

RECORDS = corpus.documents(6)


def test_a_correction_outlives_resending_a_direct_write_and_a_new_model(client, attached, other_model):
    def labelled():
        stored = read_codes(client, attached)["d0"]
        return stored["status"], stored["primary"], stored["secondary"]

    classmark.index_documents(client, attached, RECORDS)
    classmark.correct(client, attached, "d0", ["money", "food"], wait=False)
    assert labelled() == ("labelled", "money", "food")
    assert read_hits(client, attached)["d0"]["_version"] == 1
    classmark.index_documents(client, attached, RECORDS)
    assert labelled() == ("labelled", "money", "food")
    write_plainly(client, attached, RECORDS)
    classmark.attach(client, attached, other_model, wait=False)
    classmark.backfill(client, attached)
    assert labelled() == ("labelled", "money", "food")


def test_withdrawing_a_correction_brings_the_prediction_back(client, attached):
    classmark.index_documents(client, attached, RECORDS)
    predicted = read_codes(client, attached)
    classmark.correct(client, attached, "d0", "money", wait=False)
    classmark.correct(client, attached, "d0", [], wait=False)
    assert read_codes(client, attached) == predicted
    assert classmark.backfill(client, attached).written == 0


def test_corrections_do_not_pass_to_a_new_index_of_the_same_name(client, attached, model):
    classmark.index_documents(client, attached, RECORDS)
    classmark.correct(client, attached, "d0", "money", wait=False)
    client.indices.delete(index=attached)
    classmark.attach(client, attached, model, wait=False)
    classmark.index_documents(client, attached, RECORDS)
    assert read_codes(client, attached)["d0"]["primary"] == "science.space"


def test_correcting_a_missing_document_is_an_error(client, attached):
    with pytest.raises(ClassmarkError, match="no document"):
        classmark.correct(client, attached, "d0", "money")


def test_training_reads_labels_and_corrections_but_no_predictions(client, attached):
    unlabelled = [{"id": f"u{n}", "text": "orbit comet"} for n in range(2)]
    classmark.index_documents(client, attached, [*RECORDS, *unlabelled])
    for key in ("d0", "u0"):
        classmark.correct(client, attached, key, "money", wait=False)
    found = classmark.read_labelled(client, attached)
    assert found.labels == [["money"], *(record["labels"] for record in RECORDS[1:]), ["money"]]
    assert found.texts == [*(record["text"] for record in RECORDS), "orbit comet"]


def test_training_reads_named_fields_of_an_index_with_no_model(client, index):
    write_plainly(client, index, [{"id": "a", "body": "oven", "topic": 7}, {"id": "b", "body": "bank"}])
    found = classmark.read_labelled(client, index, text_field="body", label_field="topic")
    assert (found.texts, found.labels) == (["oven"], [["7"]])
    with pytest.raises(ClassmarkError, match="--label-field"):
        classmark.read_labelled(client, index)


def test_a_correction_that_cannot_be_written_is_not_recorded(client, attached):
    classmark.index_documents(client, attached, RECORDS)
    client.indices.add_block(index=attached, block="write")
    with pytest.raises(ClassmarkError, match="block"):
        classmark.correct(client, attached, "d0", "money", wait=False)
    client.indices.put_settings(index=attached, body={"index.blocks.write": None})
    assert classmark.backfill(client, attached).written == 0


def test_a_correction_stands_though_a_gateway_that_did_not_know_replaced_it(client, attached, monkeypatch):
    classmark.index_documents(client, attached, RECORDS)
    monkeypatch.setattr(corrections, "wait_for_gateways", lambda: write_plainly(client, attached, RECORDS))
    classmark.correct(client, attached, "d0", "money")
    assert read_codes(client, attached)["d0"]["primary"] == "money"


def test_a_withdrawn_label_stays_away_though_a_gateway_that_did_not_know_wrote_it(
    client, attached, monkeypatch
):
    classmark.index_documents(client, attached, RECORDS)
    classmark.correct(client, attached, "d0", "money", wait=False)
    labelled = read_hits(client, attached)["d0"]["_source"]
    monkeypatch.setattr(
        corrections, "wait_for_gateways", lambda: client.index(index=attached, body=labelled, id="d0")
    )
    classmark.correct(client, attached, "d0", [])
    assert read_codes(client, attached)["d0"]["primary"] == "science.space"


@pytest.mark.parametrize("rivals", [["food"], []])
def test_the_document_follows_the_record_when_a_write_is_overtaken(client, attached, monkeypatch, rivals):
    classmark.index_documents(client, attached, RECORDS)
    send_once = write_back.send_once

    def overtaken(*arguments, **options):
        monkeypatch.undo()
        classmark.correct(client, attached, "d0", rivals, wait=False)
        return send_once(*arguments, **options)

    monkeypatch.setattr(write_back, "send_once", overtaken)
    classmark.correct(client, attached, "d0", "money", wait=False)
    assert [it["labels"] for it in read_records(client, attached).values()] == [rivals] * len(rivals)
    assert [read_codes(client, attached)["d0"]["primary"]] == (rivals or ["science.space"])


def test_a_write_that_rests_on_a_withdrawn_record_fails(client, attached, monkeypatch):
    classmark.index_documents(client, attached, RECORDS)
    classmark.correct(client, attached, "d0", "money", wait=False)
    replace_correction, read = corrections.replace_correction, []

    def after_a_rival_has_read(*arguments):
        read.append(client.get(index=attached, id="d0"))
        return replace_correction(*arguments)

    monkeypatch.setattr(corrections, "replace_correction", after_a_rival_has_read)
    classmark.correct(client, attached, "d0", [], wait=False)
    assert client.get(index=attached, id="d0")["_seq_no"] > read[-1]["_seq_no"]


def test_a_record_goes_only_once_its_document_is_without_the_label(client, attached, monkeypatch):
    classmark.index_documents(client, attached, RECORDS)
    classmark.correct(client, attached, "d0", "money", wait=False)
    replace_correction, send_once, statuses = corrections.replace_correction, write_back.send_once, []

    def overtaken(*arguments, **options):
        monkeypatch.setattr(write_back, "send_once", send_once)
        client.index(index=attached, id="d0", body=client.get_source(index=attached, id="d0"))
        return send_once(*arguments, **options)

    def watched(*arguments):
        statuses.append(client.get_source(index=attached, id="d0")["classmark"]["status"])
        return replace_correction(*arguments)

    monkeypatch.setattr(write_back, "send_once", overtaken)
    monkeypatch.setattr(corrections, "replace_correction", watched)
    classmark.correct(client, attached, "d0", [], wait=False)
    assert statuses == ["classified"]


def test_a_record_as_the_first_release_wrote_it_is_read_and_replaced(client, attached):
    classmark.index_documents(client, attached, RECORDS)
    name = open_set(client, attached)
    key, record = (
        hashlib.sha256(f"{name}:d0".encode()).hexdigest(),
        {"set": name, "id": "d0", "labels": ["money"]},
    )
    client.index(index=CORRECTIONS_INDEX, body=record, id=key, params={"refresh": "true"})
    classmark.backfill(client, attached)
    assert read_codes(client, attached)["d0"]["primary"] == "money"
    classmark.correct(client, attached, "d0", "Food", wait=False)
    assert read_records(client, attached) == {"d0": {**record, "labels": ["food"]}}


def test_a_denial_is_not_taken_for_a_class(client, attached):
    classmark.index_documents(client, attached, RECORDS)
    with pytest.raises(ClassmarkError, match="no class"):
        classmark.correct(client, attached, "d0", "!money", wait=False)
