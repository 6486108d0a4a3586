"""The Classes view in a browser, against what the Python calls and the cluster say."""

from collections import Counter

from playwright.sync_api import expect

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
