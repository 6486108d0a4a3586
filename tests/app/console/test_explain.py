"""The Explain view in a browser, against what the Python calls and the cluster say."""

from playwright.sync_api import expect

import classmark
from tests import corpus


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


def test_model_of_rules_alone_is_explained_by_its_evidence(console, client, index):
    rules = classmark.Rules.parse("topics:\n  boats: yacht AND author:smith\n")
    classmark.attach(client, index, classmark.Model(None, rules), wait=False)
    classmark.index_documents(client, index, [{"id": "a", "text": "A Yacht", "author": ["Jo", "Smith"]}])
    page = console.open("explain", index=index, doc="a")
    expect(console.figure("Primary class")).to_have_text("boats")
    expect(page.locator(".tree")).to_contain_text("yesauthor:smith“Smith”")
    page.get_by_label("author").fill("Jones")
    expect(console.figure("Primary class")).to_have_text("None")
