"""The Search view in a browser, against what the Python calls and the cluster say."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

import classmark
from classmark.mappings.binding.indices import find_indices
from classmark.retraining.job import Jobs
from classmark.retrieval.routing.state import update_state
from classmark.retrieval.verdicts.options import CLASSES
from tests import routed
from tests.app.console.driving import call
from tests.app.gateway.guarded import HANG_UP


def found(response):
    return [hit["_id"] for hit in response["hits"]["hits"]]


def test_search_shows_both_rankings_the_route_and_what_it_lost(console, client, library):
    classmark.pin(client, library, "yacht bank", ["money"])  # a route that is sure to lose results
    plain, pinned = (classmark.search(client, library, "yacht bank", mode=mode) for mode in ("off", "filter"))
    lost = [one for one in found(plain) if one not in found(pinned)]
    page = console.open("search", index=library)
    page.keyboard.type("yacht bank\n")
    expect(console.figure("Kept")).to_have_text(f"{10 - len(lost)} of the plain top 10")
    assert (console.ids("Plain"), console.ids("Routed")) == (found(plain), found(pinned))
    assert page.locator(".card:has(.lost) .id").all_text_contents() == lost != []
    expect(console.figure("Searched")).to_contain_text(f"{pinned['classmark']['share']:.0%}")
    expect(page.locator(".route .chip bdi")).to_have_text(["money"])


def test_search_follows_the_indexs_calibration_mode_and_shapes_as_they_change(
    console, client, cluster, copied
):
    calibrated = routed.state_of(client, copied)

    def become(**changes):
        update_state(client, copied, lambda *_: replace(calibrated, **changes), wait=False)

    become(table=None)
    page = console.open("search", index=copied, q="rocket orbit the", shapes="open")
    expect(page.get_by_role("heading", name="Not calibrated")).to_be_visible()
    become(mode="off")
    expect(page.get_by_text("That is because routing is off")).to_be_visible()
    expect(page.get_by_text("The mode is off, which narrows no search")).to_be_visible()
    page.get_by_role("button", name="Try routing it anyway").click()
    expect(page.locator(".figures")).to_contain_text("was skipped")
    page.get_by_role("button", name="As set: off").click()
    expect(page.get_by_text("That is because routing is off")).to_be_visible()

    become(mode="shadow")
    routed.given_verdict(client, copied, {"query": {"match_phrase": {"text": "rocket orbit"}}}, CLASSES[0])
    expect(page.locator(".figures")).to_contain_text("Shadow skips nothing")
    shapes = classmark.status(client, copied).indices[0].shapes
    rows = page.locator(".shapes tbody tr")
    expect(rows).to_have_count(len(shapes))
    shape = next(one for one in shapes if one.speed)
    cells = rows.filter(has_text=shape.id).locator("td").all_inner_texts()
    outline, _, _, kept, _, speed, compared = (cell.splitlines()[0] for cell in cells)
    assert (outline, speed, int(compared.split()[0])) == (
        shape.outline,
        f"{shape.speed:.2f}×",
        shape.compared,
    )
    assert 0 <= round(100 * shape.kept - float(kept.rstrip("%")), 6) < 0.1  # never rounded up to the aim

    cluster.script[f"/{copied}/_search"] = [HANG_UP] * 100
    expect(page.get_by_text("These figures are from")).to_be_visible()


def test_alias_has_the_state_and_the_fields_of_all_its_indices(
    console, console_url, client, library, index, other_model
):
    classmark.attach(client, index, other_model, text_field="body", wait=False)
    classmark.index_documents(client, index, [{"id": "d0", "body": "quokka rocket"}])
    alias = f"{index}-alias"
    client.indices.put_alias(index=library, name=alias)
    client.indices.put_alias(index=index, name=alias, body={"is_write_index": True})
    page = console.open("search", index=alias, q="quokka rocket")
    remarks = ["1 of the 2 indices behind this name is not calibrated", "is classified by another model"]
    expect(page.locator(".route .caution")).to_contain_text(remarks)
    expect(page.get_by_role("button", name="As set: auto")).to_be_visible()
    page.get_by_label("Query").fill("quokka")
    page.get_by_role("region", name="Plain").locator(".card", has_text="quokka").locator(
        ".card-title"
    ).click()
    expect(page.get_by_label("Text", exact=True)).to_have_value("quokka rocket")
    other = call(console_url, "document", index=alias, id="d0", within=library).json()
    assert other["text"] == client.get(index=library, id="d0")["_source"]["text"]
    expect(console.open("classes", index=alias).locator(".route .caution")).to_contain_text(remarks)
    jobs = Jobs(client, find_indices(client, index)[0].uuid)
    job = jobs.begin(index, other_model.id, {}, {}, 0)
    expect(console.open("model", index=alias).get_by_text(f"{index} has a job of its own")).to_be_visible()
    jobs.discard(job.id)
    client.indices.delete_alias(index=library, name=alias)


def test_facet_narrows_the_search_but_not_what_is_said_of_the_query(console, cluster, calibrated):
    page = console.open("search", index=calibrated, q="rocket orbit the")
    expect(console.figure("Likeliest class")).to_have_text("science.space")
    everything = console.ids("Plain")
    page.get_by_role("complementary").get_by_role("button", name="food").click()
    classes = page.get_by_role("region", name="Plain").locator(".card .chip:first-child bdi")
    expect(classes).to_have_text(["food"] * 10)
    expect(console.figure("Likeliest class")).to_have_text("science.space")
    assert console.params == {"index": calibrated, "q": "rocket orbit the", "class": "food"}
    cluster.reset()
    page.get_by_role("button", name="Time this query").click()
    expect(page.get_by_text(re.compile(r"[\d.]+ ms plain, [\d.]+ ms routed"))).to_be_visible()
    timed = [seen.body for seen in cluster.seen if "request_cache=false" in seen.target]
    assert len(timed) >= 30 and all(b'"food"' in body for body in timed)
    page.go_back()
    expect(page.get_by_role("region", name="Plain").locator(".id")).to_have_text(everything)

    page = console.open("search", index=calibrated, q="quokka", **{"class": "money"})
    expect(page.locator(".notice")).to_contain_text("Nothing in moneyOutside it, the query finds 1 document.")
    expect(page.get_by_role("complementary").locator("[aria-pressed=true]")).to_have_text("money0")
    page.get_by_role("complementary").get_by_role("button", name="food").click()
    expect(page.get_by_role("region", name="Plain").locator(".id")).to_have_text(["rare"])


@pytest.mark.both_browsers
def test_back_returns_to_each_submitted_query_and_boost_skips_nothing(console, library):
    page = console.open("search", index=library)
    query = page.get_by_label("Query")
    page.get_by_role("button", name="Try a random").click()
    expect(page.get_by_role("region", name="Routed")).to_be_visible()
    example = query.input_value()
    assert console.params["q"] == example != ""
    for words in ("garlic", "comet"):
        for typed in (words[:3], words):  # with pauses, in which it is searched for
            query.fill(typed)
            expect(page).to_have_url(re.compile(f"q={typed}$"))
        query.press("Enter")
    page.get_by_role("button", name="Boost").click()
    expect(page.locator(".figures")).to_contain_text("skips nothing")
    page.go_back()
    expect(page.get_by_role("button", name="As set")).to_have_attribute("aria-pressed", "true")
    for earlier in ("garlic", example):
        page.go_back()
        expect(query).to_have_value(earlier)
