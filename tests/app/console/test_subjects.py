"""A thesaurus's model on a real index: through the gateway, and in a browser."""

import re

import pytest
from playwright.sync_api import expect

import classmark
from tests import thesaurus
from tests.app.gateway.guarded import ADMIN
from tests.gateway_fixtures import send
from tests.thesaurus import FIELDS, code, keywords, name

TEXT = " ".join(keywords(1) + keywords(2))


@pytest.fixture
def catalogue(client, index, subjects_model):
    classmark.attach(client, index, subjects_model, label_field="subjects", wait=False)
    classmark.index_documents(client, index, [{"id": "d", "text": TEXT}])
    return index


def test_the_gateway_ranks_names_and_reads_labels_as_the_thesaurus_means_them(console_url, catalogue):
    def classify(document, **more):
        body = {"index": catalogue, "documents": [document], **more}
        return send(console_url, "POST", "/_classmark/classify", body, ADMIN)

    reply = classify(TEXT, top=2).json()
    (answer,) = reply["results"]
    assert {(it["code"], it["name"]) for it in answer["ranked"]} == {(code(n), name(n)) for n in (1, 2)}
    assert set(answer["codes"]) == set(reply["names"]) == {*FIELDS, code(1), code(2)}
    (answer,) = classify({"subjects": [f"<{thesaurus.BASE}/old> <{code(4)}>", name(8)]}).json()["results"]
    assert answer["codes"] == [FIELDS[0], FIELDS[2], code(0), code(4), code(8)]
    assert "ranked" not in answer
    assert classify(TEXT, top=0).status == 400
    asked = {"index": catalogue, "codes": [code(4), "stranger"]}
    assert send(console_url, "POST", "/_classmark/names", asked, ADMIN).json() == {
        "names": {code(4): name(4)}
    }


def test_review_ticks_several_subjects_and_classes_finds_them_by_name(console, client, catalogue):
    page = console.open("review", index=catalogue)
    expect(page.get_by_role("checkbox", checked=True)).to_have_count(2)
    page.get_by_role("checkbox", name=name(2)).click()
    page.get_by_label("Another class").fill(name(501))
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_text([re.compile(name(501))])
    page.keyboard.press("Enter")
    page.keyboard.type("jke")  # ticks outlast a skip, and a visit to Explain
    expect(page.locator("main > .explain")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("checkbox", name=name(501))).to_be_checked()
    page.keyboard.press("s")
    expect(page.get_by_text("1 correction saved")).to_be_visible()
    stored = client.get(index=catalogue, id="d")["_source"]["classmark"]
    assert (stored["status"], stored["codes"]) == ("labelled", [FIELDS[1], FIELDS[2], code(1), code(501)])
    page.get_by_label("Class", exact=True).fill(name(501))
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("class=.*501$"))

    console.open("classes", index=catalogue, find=name(501), **{"class": code(501)})
    expect(page.locator(".taxonomy button .number")).to_have_text(["1"])
    expect(page.locator(".row:has(> h3) .chip")).to_have_text(["Field 1", "Field 2"])
