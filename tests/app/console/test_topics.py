"""The Topics view in a browser, against what the Python calls and the cluster say."""

from pathlib import Path

from playwright.sync_api import expect

from tests.cluster import read_hits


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
