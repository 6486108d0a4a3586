"""The Review view in a browser, against what the Python calls and the cluster say."""

import hashlib
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

import classmark
from classmark.model.retraining.renaming import revised_taxonomy
from tests import corpus
from tests.app.console.driving import FORBIDDEN, Console, call
from tests.app.gateway.guarded import HANG_UP, RELAY
from tests.app.gateway.roles import EVERYTHING
from tests.cluster import read_codes, read_hits, read_records

DOWN = (503, {}, b'{"error": {"type": "unavailable_shards_exception", "reason": "no shard"}, "status": 503}')


def shown(page):
    return page.locator("article .id")


def expect_saved(page, count):
    expect(page.get_by_role("status").last).to_have_text(
        re.compile(f"^{count} corrections? saved" if count else "^(?!Saving|\\d)")
    )


def choose(page, name):
    page.locator(".answer button", has=page.get_by_text(name, exact=True)).click()


def test_a_label_lasts_and_the_place_and_undo_outlive_a_visit_to_explain(console, client, small):
    before = read_codes(client, small)
    page = console.open("review", index=small, queue="predicted")
    first, second = shown(page).text_content(), page.locator(".answer bdi").nth(1).text_content()
    assert before[first]["confidence"] == min(one["confidence"] for one in before.values() if one["primary"])
    page.keyboard.type("2/MO")  # the next class, begun before its document has come
    expect_saved(page, 1)
    following = shown(page).text_content()
    page.keyboard.type("NEY\n")
    expect_saved(page, 2)
    assert read_codes(client, small)[following]["primary"] == "money"
    page.keyboard.press("j")
    place = shown(page).text_content()
    page.keyboard.press("e")
    expect(page.locator("main > .explain")).to_be_visible()
    page.go_back()
    expect(shown(page)).to_have_text(place)
    page.keyboard.press("u")
    expect_saved(page, 1)
    expect(shown(page)).to_have_text(following)
    classmark.backfill(client, small)
    after = read_codes(client, small)
    assert (after[first]["primary"], after[first]["status"]) == (second, "labelled")
    assert after[following] == before[following]
    assert [(it["id"], it["drawn"]) for it in read_records(client, small).values()] == [(first, "chosen")]


@pytest.mark.both_browsers
def test_two_reviewers_are_told_of_a_clash_and_neither_undoes_the_other(console, colleague, client, small):
    ann, bob = (it.open("review", index=small, queue="predicted") for it in (console, colleague))
    key = shown(ann).text_content()
    choose(ann, "money")
    expect_saved(ann, 1)
    next_key = shown(ann).text_content()
    choose(ann, "money")
    expect_saved(ann, 2)
    choose(bob, "food")
    expect(bob.get_by_role("alert")).to_contain_text(re.compile("Someone else has labelled .* as “money”"))
    expect(ann.get_by_role("alert")).to_have_count(0)
    assert read_codes(client, small)[key]["primary"] == "money"
    bob.get_by_role("button", name="Use mine").click()
    expect_saved(bob, 1)
    assert shown(bob).text_content() not in (key, next_key)
    ann.keyboard.type("uu")
    expect(ann.get_by_role("alert")).to_contain_text("“food”. Nothing was undone")
    assert read_codes(client, small)[key]["primary"] == "food"
    assert {key: it["labels"] for key, it in read_records(client, small).items()} == {key: ["food"]}


def test_of_rivals_through_several_workers_one_wins_and_the_document_agrees(console_url, client, small):
    def answer(body):
        return call(console_url, "correct", index=small, **body).json()

    items, before = call(console_url, "queue", index=small).json()["items"][:3], read_codes(client, small)
    saves = [{"labels": [code], "stamp": code} for code in ("money", "food", "sport.sailing")]
    undo_and_changes = [{"restore": {}}, *({**it, "stamp": f"{it['stamp']} again"} for it in saves)]
    for rivals in (saves, undo_and_changes):
        bodies = [{"id": it["card"]["id"], "seen": it["labelling"], **one} for it in items for one in rivals]
        with ThreadPoolExecutor(len(bodies)) as pool:
            won = [reply for reply in pool.map(answer, bodies) if not reply["clash"]]
        assert [it["item"]["card"]["id"] for it in won] == [it["card"]["id"] for it in items]
        stored, records = read_codes(client, small), read_records(client, small)
        for reply in won:
            key, labels = reply["item"]["card"]["id"], reply["given"]["labels"]
            assert records.get(key, {"labels": []})["labels"] == labels
            assert [stored[key]["primary"]] == labels if labels else stored[key] == before[key]
        items = [it["item"] for it in won]


@pytest.mark.both_browsers
def test_a_failed_save_stays_in_sight_and_can_be_tried_again_after_a_reload(
    console, console_url, client, cluster, small
):
    before = read_codes(client, small)
    page = console.open("review", index=small)
    first = shown(page).text_content()
    cluster.script["/_mapping"] = [FORBIDDEN]
    choose(page, "money")
    expect(page.get_by_role("alert")).to_contain_text("was not saved.")
    expect(page.get_by_role("alert").get_by_role("link")).to_have_attribute("title", first)
    expect_saved(page, 0)
    expect(shown(page)).to_have_text(first)
    page.keyboard.press("j")
    choose(page, "food")
    expect_saved(page, 1)
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("Your label “money” is kept")
    assert read_codes(client, small)[first] == before[first]
    page.evaluate("""() => {
        Storage.prototype.setItem = () => { throw new DOMException("", "QuotaExceededError") }
    }""")
    cluster.script["/_mapping"] = [FORBIDDEN]
    if shown(page).text_content() == first:
        page.keyboard.press("j")
    choose(page, "food")
    unstored = page.get_by_role("alert").filter(has_text="“food” is kept only while this page is open")
    expect(unstored).to_be_visible()
    with page.context.new_page() as tab:
        Console(tab, console_url).open("review", index=small).get_by_role("button", name="Try again").click()
        expect_saved(tab, 1)
    expect(page.get_by_role("alert")).to_have_count(1)
    assert read_codes(client, small)[first]["primary"] == "money"
    unstored.get_by_role("button", name="Try again").click()
    expect_saved(page, 1)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_change_that_an_outage_cuts_short_can_be_repeated_or_discarded(console, client, cluster, small):
    def outage():
        """From the first write of a document on, so that nothing can be taken back."""
        cluster.script = {"/_bulk": [DOWN] * 9, "/_mget": [RELAY] * 2 + [DOWN] * 9}

    page = console.open("review", index=small)
    key, before = shown(page).text_content(), read_codes(client, small)
    uuid = client.indices.get_settings(index=small)[small]["settings"]["index"]["uuid"]
    record = hashlib.sha256(f"{uuid}:{key}".encode()).hexdigest()
    outage()
    cluster.script[record] = [RELAY] * 3 + [DOWN] * 9
    choose(page, "money")
    expect(page.get_by_role("alert")).to_contain_text("not fully")
    page.get_by_role("button", name="Discard").click()
    expect(page.get_by_role("alert")).to_contain_text("once the cluster answers")
    cluster.script = {"/_mapping": [FORBIDDEN]}
    page.get_by_role("button", name="Discard").click()
    expect(page.get_by_role("button", name="Leave it as it is")).to_be_visible()
    assert list(read_records(client, small)) == [key]
    page.get_by_role("button", name="Discard").click()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert (read_codes(client, small), read_records(client, small)) == (before, {})

    cluster.script["/_refresh"] = [RELAY, (400, {}, b"{}")]  # the last step, when the label is in place
    choose(page, "money")
    expect(page.get_by_role("alert")).to_contain_text("not fully")
    page.get_by_role("button", name="Discard").click()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert (read_codes(client, small), read_records(client, small)) == (before, {})

    cluster.script["/_bulk"] = [HANG_UP]
    choose(page, "money")
    page.get_by_role("button", name="Try again").click()
    expect_saved(page, 1)
    cluster.script["/_mapping"] = [FORBIDDEN]
    page.keyboard.press("u")
    page.get_by_role("button", name="Discard").click()
    expect(page.get_by_role("alert")).to_have_count(0)
    outage()
    page.keyboard.press("u")
    expect(page.get_by_role("alert")).to_contain_text("Your undo is kept")
    assert list(read_records(client, small)) == [key]  # or its label would pass for one that it came with
    cluster.script = {}
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert (read_codes(client, small), read_records(client, small)) == (before, {})


def test_a_guessed_further_class_begins_ticked_only_if_it_is_likely(console, client, attached):
    guess = {"status": "classified", "primary": "money", "secondary": "food", "codes": ["money", "food"]}
    for key, text, confidence in (("near miss", "bank loan oven", 0.4), ("likely", "garlic oven", 0.5)):
        body = {"text": text, "classmark": {**guess, "confidence": confidence}}
        client.index(index=attached, id=key, body=body, params={"refresh": "true"})
    page = console.open("review", index=attached, queue="predicted")
    for saved, name in enumerate(("money", "science.space"), 1):
        expect(page.get_by_label("Also food")).to_be_checked(checked=saved == 2)
        choose(page, name)
        expect_saved(page, saved)
    given = {key: it["labels"] for key, it in read_records(client, attached).items()}
    assert given == {"near miss": ["money"], "likely": ["science.space", "food"]}


def test_documents_that_retraining_has_labels_for_come_last_and_show_them(console_url, client, small, model):
    classmark.index_documents(client, small, [{"id": "bare", "text": "orbit oven"}])
    (first,) = call(console_url, "queue", index=small).json()["items"]
    later = call(console_url, "queue", index=small, seen={small: ["bare"]}).json()["items"]
    assert (first["card"]["id"], first["noted"]) == ("bare", [])
    assert {it["noted"][0][0] for it in later} == {"labels"}
    classmark.index_documents(client, small, [{**it, "labels": ["urgent"]} for it in corpus.documents(24)])
    assert len(call(console_url, "queue", index=small).json()["items"]) == len(later)
    classmark.attach(client, small, model.with_taxonomy(revised_taxonomy(model, {}, {"Urgent": "food"})))
    assert [it["card"]["id"] for it in call(console_url, "queue", index=small).json()["items"]] == ["bare"]


def test_a_caller_is_told_only_of_started_classes_that_they_may_see(console_url, client, cluster, small):
    classmark.correct(client, small, "d0", ["Hidden", "Hidden too"], wait=False)
    classmark.correct(client, small, "d1", "Open", wait=False)
    limited = cluster.add_user("limited", EVERYTHING.restricted(small, query={"ids": {"values": ["d1"]}}))
    assert call(console_url, "queue", index=small).json()["started"] == ["Hidden", "Hidden too", "Open"]
    assert call(console_url, "queue", limited, index=small).json()["started"] == ["Open"]


def test_a_label_is_not_given_to_a_text_that_has_changed_since_it_was_shown(console_url, client, small):
    item = call(console_url, "queue", index=small).json()["items"][0]
    body = {"id": item["card"]["id"], "seen": item["labelling"], "digest": item["digest"]}
    classmark.index_documents(client, small, [{"id": body["id"], "text": "quite another matter"}])
    assert call(console_url, "correct", index=small, labels=["money"], **body).json()["clash"]
    elsewhere = call(console_url, "correct", index=small, within="other", labels=["money"], **body)
    assert b"no attached index" in elsewhere.body
    assert not read_records(client, small)


@pytest.mark.both_browsers
def test_a_double_click_or_a_held_key_labels_one_document(console, client, small):
    page = console.open("review", index=small)
    first = page.locator(".answer button").first
    first.dblclick()
    expect_saved(page, 1)
    first.dispatch_event("click", {"detail": 2})  # a slow one's second half, which meets the next document
    for saved, key in enumerate(("Enter", "1"), 2):
        first.focus()
        for _ in range(3):
            page.keyboard.down(key)
            expect_saved(page, saved)
        page.keyboard.up(key)
    page.keyboard.type("11")
    expect_saved(page, 4)
    assert len(read_records(client, small)) == 4


@pytest.mark.parametrize("origin", ["field", "object", "correction"])
def test_confirming_keeps_every_class_and_undo_brings_back_what_was(console, client, index, model, origin):
    classes = ["money", "food", "sport.sailing"]
    carried = {"status": "labelled", "primary": "money", "secondary": "food", "codes": classes}
    given = {"field": {"topic": classes}, "object": {"classmark": carried}}.get(origin, {})
    classmark.attach(client, index, model, label_field="topic", wait=False)
    classmark.index_documents(client, index, [{"id": "d", "text": "orbit comet", **given}])
    if not given:
        classmark.correct(client, index, "d", classes, wait=False)
    before = read_codes(client, index), read_records(client, index)
    page = console.open("review", index=index, queue="labelled")
    page.get_by_label("Also science.space").check()
    page.keyboard.press("1")
    expect_saved(page, 1)
    assert read_records(client, index)["d"]["labels"] == [*classes, "science.space"]
    page.keyboard.press("u")
    expect_saved(page, 0)
    assert (read_codes(client, index), read_records(client, index)) == before


@pytest.mark.both_browsers
def test_the_picker_completes_nothing_unasked_and_starts_only_sound_classes(
    console, console_url, client, small
):
    page = console.open("review", index=small)
    first, box = shown(page).text_content(), page.get_by_label("Another class")
    page.keyboard.type("/mon\n\n")
    expect(page.get_by_text("Choose from the list")).to_be_visible()
    for typed, reason in (
        ("!food", "is no class"),
        ("food; money", "several classes"),
        ("Unclassified", "a status"),
    ):
        box.fill(typed)
        page.keyboard.press("Enter")
        expect(page.get_by_text(reason)).to_be_visible()
        page.keyboard.press("Enter")
        expect(page.get_by_text(reason)).to_be_visible()
    assert not read_records(client, small)
    box.fill("mon")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect_saved(page, 1)
    assert read_codes(client, small)[first]["primary"] == "money"
    page.keyboard.type("/Brand new\n\n")
    expect_saved(page, 2)
    choose(page, "Brand new")
    expect_saved(page, 3)
    page.keyboard.type("/brand - NEW\n")
    expect_saved(page, 4)
    assert call(console_url, "queue", index=small).json()["started"] == ["Brand new"]
    twins = call(
        console_url, "correct", index=small, id=first, labels=["brand  NEW\ufe0f", "Food", "Extra"]
    ).json()
    assert twins["item"]["labelling"]["labels"] == ["Brand new", "food", "Extra"]
    expect(page.get_by_label("Class", exact=True)).to_contain_text("Brand new")
    page.get_by_label("Another class").fill("very " * 20 + "long")
    page.keyboard.type("\n\n")
    expect_saved(page, 5)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.get_by_label("Class", exact=True).focus()
    page.get_by_label("Class", exact=True).select_option("food")
    expect(page.get_by_label("Class", exact=True)).not_to_be_focused()  # or digits would go to the menu


def test_names_outrank_30_000_codes_and_a_newer_model_is_offered(console, console_url, client, small):
    about = call(console_url, "index", index=small).json()
    about["classes"] += [f"subject {number}" for number in range(30_000)]
    about |= {"names": {"food": "Cooking", "money": "food"}, "model": "one that has been replaced"}
    console.page.route("**/console/index", lambda route: route.fulfill(json=about))
    page = console.open("review", index=small)
    page.keyboard.type("/subject")
    expect(page.get_by_role("listbox")).to_contain_text("29,980 more fit")
    page.get_by_label("Another class").fill("food")
    page.keyboard.press("Enter")
    expect_saved(page, 1)
    assert [it["labels"] for it in read_records(client, small).values()] == [["money"]]
    console.page.unroute("**/console/index")
    page.get_by_role("button", name="Show its classes").click()
    expect(page.get_by_label("Class", exact=True).locator("option", has_text="money")).to_have_count(1)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_label_is_saved_past_a_final_pipeline_once_versions_may_rise(console, console_url, client, small):
    counting = {"script": {"source": "ctx.passes = (ctx.passes ?: 0) + 1"}}
    client.ingest.put_pipeline(id=small, body={"processors": [counting]})
    client.indices.put_settings(index=small, body={"index.final_pipeline": small})
    try:
        page = console.open("review", index=small)
        key = shown(page).text_content()
        choose(page, "money")
        page.get_by_role("button", name="They set none").click()
        expect_saved(page, 1)
        choose(page, "money")
        expect_saved(page, 2)
        page.reload()
        choose(page, "money")
        expect(page.get_by_role("button", name="They set none")).to_be_visible()
        source = read_hits(client, small)[key]["_source"]
        assert (source["classmark"]["primary"], source.get("passes")) == ("money", None)
        client.index(index=small, id="v", body={}, params={"version": 1000, "version_type": "external"})
        assert b"external versions" in call(console_url, "correct", index=small, id="v", labels=["food"]).body
    finally:
        client.indices.put_settings(index=small, body={"index.final_pipeline": None})
        client.ingest.delete_pipeline(id=small)


def test_review_draws_a_fair_sample_for_a_model_whose_confidence_is_not_measured(console, client, index):
    records = corpus.documents(120)
    classmark.attach(client, index, classmark.discover([it["text"] for it in records], classes=6).model)
    classmark.index_documents(client, index, records)
    page, seen = console.open("review", index=index), []
    expect(page.get_by_text("120 model-labelled documents. Confidence is not measured")).to_be_visible()
    expect(page.get_by_role("button", name="At random", pressed=True)).to_be_visible()
    for _ in range(10):
        seen.append(shown(page).text_content())
        page.keyboard.press("j")
    stored = read_codes(client, index)
    assert seen != sorted(seen, key=lambda key: stored[key]["confidence"])
    page.keyboard.press("1")
    expect_saved(page, 1)
    assert [it["drawn"] for it in read_records(client, index).values()] == ["random"]
    expect(page.locator(".answers")).not_to_contain_text("%")


def test_review_reaches_every_document_once_across_batches(console, client, small):
    waiting = list(read_codes(client, small))
    page, seen = console.open("review", index=small), []
    for _ in waiting:
        seen.append(shown(page).text_content())
        page.keyboard.press("j")
    expect(page.get_by_text("That was the last one")).to_be_visible()
    assert sorted(seen) == sorted(waiting)
    page.keyboard.type("/bank")  # with no box to take it, and a `k` in it
    expect(page.get_by_text("That was the last one")).to_be_visible()
