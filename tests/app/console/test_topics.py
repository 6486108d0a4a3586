"""The Topics view in a browser, against what the Python calls and the cluster say."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

import classmark
from classmark.files.rules import read_rules
from tests import corpus
from tests.app.console.driving import FORBIDDEN, Console
from tests.cluster import read_hits


def test_topics_compares_a_rule_with_a_class_and_pages_through_what_it_missed(console, client, library):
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
    assert set() < set(page.locator(".card mark").all_text_contents()) <= {"yacht", "regatta"}
    missed, seen = page.get_by_role("region", name="Missed by the rule"), []
    page.get_by_label("Rule file").fill(
        "topics:\n  boats: {when: yacht AND regatta AND keel, hidden: true}\n"
    )
    expect(page.get_by_label("Topic", exact=True)).to_contain_text("hidden")
    wanted = {key for key in by_class if not {"yacht", "regatta", "keel"} <= set(words[key])}
    for start in range(0, len(wanted), 10):
        expect(missed).to_contain_text(f"{start + 1} to {min(start + 10, len(wanted))} of {len(wanted)}")
        seen += console.ids("Missed by the rule")
        missed.get_by_role("button", name="Next").press("Enter")
    assert sorted(seen) == sorted(wanted) and len(wanted) > 20


def test_mistake_in_a_rule_is_shown_at_its_line_and_column(console, library):
    rules = "topics:\n  fine: yacht\n  broken: yacht AND OR keel\n"
    page = console.open("topics", index=library, rules=rules)
    page.get_by_role("button", name="Line 3, column 21").click()
    assert page.evaluate("document.activeElement.selectionStart") == rules.index("OR")
    page.keyboard.type("mast ")
    expect(page.get_by_role("alert")).to_be_empty()
    expect(console.figure("The rule matches")).to_be_visible()


def exported(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Export").click()
    return Path(download.value.path()).read_bytes()


@pytest.mark.both_browsers
def test_draft_outlasts_all_but_a_question(console, console_url, library, attached, tmp_path):
    long = "topics:\n  boats: yacht\n#" + "x" * 100_000
    page = console.open("search", index=library)
    editor, drafts = page.get_by_label("Rule file"), page.get_by_label("Draft", exact=True)
    page.get_by_role("link", name="Topics").click()
    editor.fill(long)
    page.go_back()
    page.reload()
    page.get_by_role("link", name="Topics").click()
    expect(editor).to_have_value(long)
    page.get_by_label("Index").select_option(attached)
    expect(page.get_by_text("No documents yet")).to_be_visible()
    expect(editor).to_have_value(long)
    editor.fill("topics:\n  elsewhere: keel")  # which leaves the first index's draft as it is
    page.get_by_label("Index").select_option(library)
    expect(editor).to_have_value(long)

    console.open("classes", index=library).get_by_role("link", name="Write a rule").click()
    expect(editor).to_have_value(re.compile(r"^topics:\n  my-topic: .*\n  boats: yacht\n"))
    french = "topics:\n  café: crêpe OR garlic\n"
    (path := tmp_path / "mine.yaml").write_bytes(french.encode("cp1252"))
    page.locator("input[type=file]").set_input_files(path)
    expect(page.get_by_text("mine.yaml, line 2, column 6: this is not UTF-8")).to_be_visible()
    page.get_by_label("Encoding").select_option("cp1252")
    expect(editor).to_have_value(french)
    path.write_bytes(exported(page))
    assert read_rules(path, "cp1252").topics == ("café",)

    page.get_by_role("button", name="Discard").click()
    page.keyboard.press("Escape")
    expect(drafts.locator("option")).to_contain_text(["mine.yaml", "elsewhere", "boats"])
    page.get_by_role("button", name="Discard").click()
    page.get_by_role("dialog").get_by_role("button", name="Discard").click()
    expect(editor).to_have_value(long)
    expect(drafts).not_to_contain_text("mine.yaml")
    with page.context.new_page() as second:
        Console(second, console_url).open("topics", index=library).get_by_label("Rule file").fill(french)
        expect(editor).to_have_value(french)


def test_draft_that_cannot_be_stored_is_kept_in_the_page_and_closing_asks(console, library):
    page = console.open("topics", index=library)
    page.evaluate("""() => {
        for (let size = 1 << 23; size; size >>= 1) try { localStorage[size] = "x".repeat(size) } catch {}
    }""")
    page.get_by_label("Rule file").press_sequentially("#")
    typed = page.get_by_label("Rule file").input_value()
    expect(page.get_by_text("The browser cannot store this draft")).to_be_visible()
    console.open("explain", index=library)
    expect(console.open("topics", index=library).get_by_label("Rule file")).to_have_value(typed)
    page.evaluate("setTimeout(() => location.reload())")
    assert len(console.take_faults(1)) == 1  # the browser's question, which was answered with Stay
    expect(page.get_by_label("Rule file")).to_have_value(typed)


def test_attached_rules_are_shown_to_those_who_may_see_them(console, client, cluster, index, model):
    rules = "topics:\n  boats: yacht AND topic:secret\n  secret:\n    when: keel\n    hidden: true\n"
    classmark.attach(
        client, index, classmark.Model(model.classifier, classmark.Rules.parse(rules)), wait=False
    )
    classmark.index_documents(client, index, corpus.documents(60))
    page = console.open("topics", index=index)
    editor = page.get_by_label("Rule file")
    expect(editor).to_have_value(rules)
    console.open("topics", index=index, **{"class": "food"})
    assert editor.input_value().endswith(rules.removeprefix("topics:\n"))
    expect(page.get_by_label("Topic", exact=True)).to_have_value("my-topic")
    other = "topics:\n  北京: [北京，garlic]\n"
    page.locator("input[type=file]").set_input_files(
        {"name": "a.yaml", "mimeType": "text/yaml", "buffer": other.encode("utf-16")}
    )
    expect(editor).to_have_value(other)
    expect(page.get_by_text("lacks 2 topics of the attached model")).to_contain_text("boats, secret")
    expect(page.locator(".card mark").first).to_have_text("garlic")

    cluster.script["/.classmark/_search"] = [FORBIDDEN] * 100
    page.reload()
    expect(page.get_by_text("lacks 1 topic of the attached model")).not_to_contain_text("secret")
    expect(page.get_by_text("Seeing them takes read access")).to_be_visible()
