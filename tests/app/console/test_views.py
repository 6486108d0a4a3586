"""Each view in Firefox, against what the Python calls and the cluster say."""

import re
from collections import Counter
from pathlib import Path

from playwright.sync_api import expect

import classmark
from tests import corpus
from tests.app.console.driving import FORBIDDEN
from tests.cluster import read_codes, read_hits, write_plainly


def found(response):
    return [hit["_id"] for hit in response["hits"]["hits"]]


def test_search_shows_both_rankings_the_route_and_what_it_lost(console, client, library):
    classmark.pin(client, library, "yacht bank", ["money"])  # a route that is sure to lose results
    plain, routed = (classmark.search(client, library, "yacht bank", mode=mode) for mode in ("off", "filter"))
    lost = [one for one in found(plain) if one not in found(routed)]
    page = console.open("search", index=library)
    page.keyboard.type("yacht bank\n")
    expect(console.figure("Kept")).to_have_text(f"{10 - len(lost)} of the plain top 10")
    assert (console.ids("Plain"), console.ids("Routed")) == (found(plain), found(routed))
    assert page.locator(".card:has(.lost) .id").all_text_contents() == lost != []
    expect(console.figure("Searched")).to_contain_text(f"{routed['classmark']['share']:.0%}")
    expect(page.locator(".route .chip bdi")).to_have_text(["money"])


def test_search_lists_each_shape_with_its_figures(console, client, library):
    shapes = classmark.status(client, library).indices[0].shapes
    page = console.open("search", index=library)
    page.get_by_text("Search shapes").click()
    rows = page.locator("details tbody tr")
    expect(rows).to_have_count(len(shapes))
    row = rows.filter(has_text=shapes[0].id)
    expect(row).to_contain_text(f"{shapes[0].speed:.1f}"[:2])
    expect(row).to_contain_text(shapes[0].outline)


def test_facet_narrows_the_search_and_back_undoes_it(console, library):
    page = console.open("search", index=library, q="rocket orbit")
    expect(page.locator(".route .chip bdi").first).to_have_text("science.space")
    everything = console.ids("Plain")
    facet = page.get_by_role("complementary").get_by_role("button", name="food")
    size = int(facet.locator(".number").text_content())
    facet.click()
    classes = page.get_by_role("region", name="Plain").locator(".card .chip:first-child bdi")
    expect(classes).to_have_text(["food"] * min(size, 10))
    assert console.params == {"index": library, "q": "rocket orbit", "class": "food"}
    page.go_back()
    expect(page.get_by_role("region", name="Plain").locator(".id")).to_have_text(everything)


def test_example_query_runs_and_boost_says_that_it_skips_nothing(console, library):
    page = console.open("search", index=library)
    page.get_by_role("button", name="Try a random").click()
    expect(page.get_by_role("region", name="Routed")).to_be_visible()
    assert console.params["q"] == page.get_by_label("Query").input_value() != ""
    page.get_by_label("Query").fill("garlic butter")
    page.get_by_role("button", name="Boost").click()
    expect(page.locator(".figures")).to_contain_text("skips nothing")
    page.get_by_role("button", name="Time this query").click()
    expect(page.get_by_text(re.compile(r"[\d.]+ ms plain, [\d.]+ ms routed"))).to_be_visible()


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


def test_classes_shows_counts_keywords_documents_and_staleness(console, client, small, model):
    counts = Counter(code for stored in read_codes(client, small).values() for code in stored["codes"])
    edited = {**read_hits(client, small)["d0"]["_source"], "text": "changed behind its back"}
    write_plainly(client, small, [edited, {"id": "bare", "text": "no codes"}])
    page = console.open("classes", index=small, **{"class": "food"})
    expect(console.figure("Coverage")).to_have_text("92%")
    expect(page.get_by_role("region", name="Coverage")).to_contain_text("1 stale, 1 without codes")
    lines = page.locator(".taxonomy button").all_text_contents()
    assert sorted(lines) == sorted(f"{code}{counts[code]}" for code in model.taxonomy.codes)
    keywords = [word for word, _ in model.keywords("food", 20).supporting]
    expect(page.locator(".keywords").first.locator("mark")).to_have_text(keywords)
    expect(page.locator(".card")).to_have_count(counts["food"])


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


def test_model_of_rules_alone_is_explained_by_its_evidence(console, client, index):
    rules = classmark.Rules.parse("topics:\n  boats: yacht AND author:smith\n")
    classmark.attach(client, index, classmark.Model(None, rules), wait=False)
    classmark.index_documents(client, index, [{"id": "a", "text": "A Yacht", "author": ["Jo", "Smith"]}])
    page = console.open("explain", index=index, doc="a")
    expect(console.figure("Primary class")).to_have_text("boats")
    expect(page.locator(".tree")).to_contain_text("yesauthor:smith“Smith”")
    page.get_by_label("author").fill("Jones")
    expect(console.figure("Primary class")).to_have_text("None")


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


def test_topics_compares_a_rule_with_a_class_and_exports_it(console, client, library):
    rules = "topics:\n  boats: yacht OR regatta\n"
    sources = [hit["_source"] for hit in read_hits(client, library).values()]
    words = {source["id"]: f"{source['title']} {source['text']}".split() for source in sources}
    by_rule = {key for key in words if {"yacht", "regatta"}.intersection(words[key])}
    by_class = {source["id"] for source in sources if "sport.sailing" in source["classmark"]["codes"]}
    page = console.open("topics", index=library)
    page.get_by_label("Rule file").fill(rules)
    expect(page.get_by_label("Topic", exact=True)).to_have_value("boats")
    expect(console.figure("The rule matches")).to_have_text(str(len(by_rule)))
    expect(console.figure("The class holds")).to_have_text(str(len(by_class)))
    expect(console.figure("Both")).to_have_text(str(len(by_rule & by_class)))
    assert set() < set(console.ids("Missed by the rule")) <= by_class - by_rule
    assert set() < set(page.locator(".card mark").all_text_contents()) <= {"yacht", "regatta"}
    with page.expect_download() as download:
        page.get_by_role("button", name="Export").click()
    assert Path(download.value.path()).read_text() == rules


def test_mistake_in_a_rule_is_shown_at_its_line_and_column(console, library):
    rules = "topics:\n  fine: yacht\n  broken: yacht AND OR keel\n"
    page = console.open("topics", index=library, rules=rules)
    page.get_by_role("button", name="Line 3, column 21").click()
    assert page.evaluate("document.activeElement.selectionStart") == rules.index("OR")
    page.keyboard.type("mast ")
    expect(page.get_by_role("alert")).to_be_empty()
    expect(console.figure("The rule matches")).to_be_visible()
