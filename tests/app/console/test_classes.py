"""The Classes view in a browser, against what the Python calls and the cluster say."""

from collections import Counter

from playwright.sync_api import expect

from tests.app.console.driving import call
from tests.cluster import read_codes, read_hits, write_plainly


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


def test_long_names_are_whole_and_few_of_30_000_classes_are_drawn(console, console_url, small):
    long_name = "the cooking of " + "very " * 30 + "slow dishes"

    about = call(console_url, "index", index=small).json()
    about["classes"] += [f"subject {number}" for number in range(30_000)]
    about["names"] = {"food": long_name}
    console.page.route("**/console/index", lambda route: route.fulfill(json=about))
    page = console.open("classes", index=small, **{"class": "food"})
    expect(page.locator(".taxonomy button")).to_have_count(500)
    names = page.locator(".class-name bdi", has_text=long_name)
    expect(names).to_have_count(2)
    assert names.evaluate_all("all => all.every((it) => it.scrollWidth <= it.parentElement.clientWidth)")
    page.get_by_label("Find a class").fill("subject 29999")
    expect(page.locator(".taxonomy button")).to_have_count(1)
    page.get_by_role("link", name="Rename or merge").click()
    expect(page.locator(".names input")).to_have_value(long_name)
    page.get_by_label("Find a class to rename").fill("subject")
    expect(page.locator(".names")).to_contain_text("Type a name to find the other 29,950.")
