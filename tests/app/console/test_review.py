"""The Review view in a browser, against what the Python calls and the cluster say."""

from playwright.sync_api import expect

import classmark
from tests import corpus
from tests.app.console.driving import FORBIDDEN
from tests.cluster import read_codes


def test_key_press_corrects_the_least_confident_document_for_good(console, client, small):
    before = read_codes(client, small)
    page = console.open("review", index=small)
    shown = page.locator("article .id")
    first, second = shown.text_content(), page.locator(".answer bdi").nth(1).text_content()
    assert before[first]["confidence"] == min(one["confidence"] for one in before.values() if one["primary"])
    page.keyboard.press("2")
    expect(shown).not_to_have_text(first)
    following = shown.text_content()
    page.keyboard.type("/mon\n")
    expect(page.get_by_text("2 corrections saved")).to_be_visible()
    assert read_codes(client, small)[following]["primary"] == "money"
    page.keyboard.press("u")
    expect(page.get_by_text("1 correction saved")).to_be_visible()
    expect(shown).to_have_text(following)
    classmark.backfill(client, small)
    after = read_codes(client, small)
    assert (after[first]["primary"], after[first]["status"]) == (second, "labelled")
    assert after[following] == before[following]
    assert classmark.read_labelled(client, small, label_field="none").labels == [[second]]


def test_undo_restores_all_of_an_earlier_correction(console, client, small):
    earlier = classmark.correct(client, small, "d0", ["money", "food", "sport.sailing"])
    page = console.open("review", index=small, queue="labelled")
    page.get_by_label("Also science.space").check()
    page.get_by_label("Another class").fill("brand new")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Press Enter again")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.get_by_text("1 correction saved")).to_be_visible()
    assert read_codes(client, small)["d0"]["codes"][:2] == ["brand new", "science.space"]
    page.keyboard.press("u")
    expect(page.locator("article .chip bdi")).to_have_text(["money", "food"])
    assert read_codes(client, small)["d0"]["codes"] == earlier.codes


def test_review_draws_a_fair_sample_for_a_model_whose_confidence_is_not_measured(console, client, index):
    records = corpus.documents(120)
    classmark.attach(client, index, classmark.discover([it["text"] for it in records], classes=6).model)
    classmark.index_documents(client, index, records)
    page, seen = console.open("review", index=index), []
    expect(page.get_by_text("120 model-labelled documents. Confidence is not measured")).to_be_visible()
    expect(page.get_by_text("At random")).to_be_visible()
    for _ in range(8):
        seen.append(page.locator("article .id").text_content())
        page.keyboard.press("j")
    stored = read_codes(client, index)
    assert seen != sorted(seen, key=lambda key: stored[key]["confidence"])


def test_review_reaches_every_document_once_across_batches(console, client, small):
    waiting = [key for key, stored in read_codes(client, small).items() if stored["primary"]]
    page, seen = console.open("review", index=small), []
    for _ in waiting:
        seen.append(page.locator("article .id").text_content())
        page.keyboard.press("j")
    expect(page.get_by_text("That was the last one")).to_be_visible()
    assert sorted(seen) == sorted(waiting)


def test_refused_correction_is_reported_and_changes_nothing(console, client, cluster, small):
    before = read_codes(client, small)
    page = console.open("review", index=small)
    first = page.locator("article .id").text_content()
    cluster.script["/_mapping"] = [FORBIDDEN]
    page.keyboard.press("2")
    expect(page.get_by_role("alert")).to_contain_text(f"“{first}” was not saved")
    page.get_by_role("button", name="Go back to it").click()
    expect(page.locator("article .id")).to_have_text(first)
    assert read_codes(client, small) == before
