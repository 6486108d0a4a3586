"""The Explain view in a browser, against what the Python calls and the cluster say."""

import pytest
from playwright.sync_api import expect

import classmark
from tests import corpus


@pytest.mark.both_browsers
def test_explain_colours_keywords_and_marks_where_reading_stopped(console, library, model):
    text = "🚀 garlic " + " ".join(record["text"] for record in corpus.documents(600, seed=5)[::6])
    explanation = model.explain(text)
    page = console.open("explain", index=library)
    page.get_by_label("Text", exact=True).fill(text)
    expect(console.figure("Primary class")).to_have_text("science.space")
    marks = page.locator(".read mark")
    assert marks.all_text_contents() == [text[step.start : step.end] for step in explanation.steps]
    colours = marks.evaluate_all("marks => marks.map(mark => mark.style.getPropertyValue('--hue'))")
    colour_of = {step.supports: colour for step, colour in zip(explanation.steps, colours, strict=True)}
    assert colour_of["food"] != colour_of["science.space"]
    heights = page.locator(".chart rect").evaluate_all("bars => bars.map(bar => +bar.getAttribute('height'))")
    assert heights == [step.magnitude for step in explanation.steps]
    assert text[explanation.read :].startswith(page.locator(".stop + .unread").text_content().rstrip("…"))
    page.get_by_role("slider").press("Home")
    expect(page.locator(".caption")).to_contain_text("“garlic”supportsfood")
    page.reload()
    expect(page.get_by_label("Text", exact=True)).to_have_value(text)


def test_document_keeps_its_fields_and_its_label_and_evidence_is_bounded(console, client, index):
    many = " OR ".join(f"(word{number} AND other)" for number in range(400))
    rules = classmark.Rules.parse(
        f"topics:\n  boats: (yacht OR {many}) AND author:smith\n  signed: author:jones\n"
    )
    classmark.attach(client, index, classmark.Model(None, rules), label_field="shelf", wait=False)
    records = [
        {"id": "a", "text": "A Yacht", "author": ["Jo", "Smith"]},
        {"id": "b", "author": "Jones", "shelf": "boats"},
    ]
    classmark.index_documents(client, index, records)
    page = console.open("explain", index=index, doc="b")
    expect(console.figure("Labelled by a person")).to_have_text("boats")
    expect(console.figure("The model’s answer")).to_have_text("signed")

    console.open("explain", index=index, doc="a")
    expect(page.locator(".tree")).to_contain_text("yesauthor:smith“Smith”")
    expect(page.locator(".tree")).to_contain_text("no(395 more)")
    assert page.locator(".tree li").count() < 30
    edited = "A yacht" + " and so on" * 11_000  # too long for the URL
    page.get_by_label("Text", exact=True).fill(edited)
    page.get_by_role("link", name="Search").click()
    page.reload()
    page.get_by_role("link", name="Explain", exact=True).click()
    expect(page.get_by_label("author")).to_have_value("Jo\nSmith")
    expect(console.figure("Primary class")).to_have_text("boats")
    page.get_by_role("button", name="Random document").click()
    expect(page.locator(".explain .id")).not_to_be_empty()
    page.get_by_label("Draft").select_option(index=1)
    expect(page.get_by_label("Text", exact=True)).to_have_value(edited)
    page.get_by_label("author").fill("Nobody")
    expect(console.figure("Primary class")).to_have_text("None")
