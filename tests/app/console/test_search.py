"""The Search view in a browser, against what the Python calls and the cluster say."""

import re

from playwright.sync_api import expect

import classmark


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
