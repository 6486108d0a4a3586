"""What holds in every view: the keyboard, narrow screens, hostile text, and empty and error states."""

import json

import pytest
from playwright.sync_api import expect

import classmark
from classmark.ingest.bulk.outcomes import own_error
from tests import corpus
from tests.app.console.driving import FORBIDDEN
from tests.app.gateway.guarded import HANG_UP
from tests.cluster import read_codes

HOSTILE = """"'><img src=x onerror=alert(1)><script>alert(2)</script>"""
CUT_OFF = (
    "names => names.filter(name => name.scrollWidth > name.clientWidth + 1).map(name => name.textContent)"
)


@pytest.mark.both_browsers
def test_keys_change_views_and_a_view_keeps_its_state(console, library):
    page = console.open("search", index=library, q="oven")
    for key, view in (("e", "Explain"), ("r", "Review"), ("c", "Classes"), ("s", "Search")):
        page.keyboard.press("Escape")
        page.keyboard.type(f"g{key}")
        expect(page.get_by_role("heading", level=1)).to_have_text(view)
    page.keyboard.press("/")
    expect(page.get_by_label("Query")).to_be_focused()
    expect(page.get_by_label("Query")).to_have_value("oven")
    page.keyboard.press("Escape")
    # A view that changes its state as it is being left must not take the URL back.
    page.evaluate(
        "() => { document.querySelector('nav a:last-child').click(); document.forms[0].requestSubmit() }"
    )
    expect(page.get_by_role("heading", level=1)).to_have_text("Topics")
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_be_visible()


@pytest.mark.both_browsers
def test_hostile_text_stays_text_and_fits_a_narrow_screen(console, client, index):
    renamed = {"food": HOSTILE, "money": "__proto__", "sport.sailing": "long" * 40}
    texts, labels, titles = corpus.columns(corpus.documents(120))
    model = classmark.train(texts, [renamed.get(label, label) for (label,) in labels], titles)
    classmark.attach(client, index, model, wait=False)
    key, text = f"{HOSTILE}/../?#", f"garlic oven butter &lt;img src=x onerror=alert(3)&gt; {'wide' * 200}"
    classmark.index_documents(client, index, [{"id": key, "title": HOSTILE, "text": text}])
    console.page.set_viewport_size({"width": 340, "height": 700})
    views = {
        "search": {"q": f"garlic {HOSTILE}", "class": HOSTILE},
        "explain": {"doc": key},
        "classes": {"class": HOSTILE},
        "topics": {"rules": "topics:\n  <img src=x>: garlic\n"},
        "review": {},
    }
    for view, params in views.items():
        page = console.open(view, index=index, **params)
        expect(page.locator("main")).to_contain_text("<img src=x onerror=alert(3)>")
        expect(page.locator("main bdi").get_by_text(HOSTILE, exact=True).first).to_be_visible()
        assert page.locator("main :is(img, script)").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), view
        assert page.locator("main :is(.chip, .class-name) bdi").evaluate_all(CUT_OFF) == [], view
    page.get_by_role("button", name="__proto__").click()
    expect(page.get_by_text("1 correction saved")).to_be_visible()
    assert read_codes(client, index)[key]["primary"] == "__proto__"


@pytest.mark.both_browsers
def test_policy_stops_any_string_from_becoming_html(console, library):
    page = console.open("explain", index=library)
    attempt = "() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.name } }"
    assert page.evaluate(attempt) == "TypeError"
    (breach,) = console.take_faults(1)
    assert "trusted" in breach.lower()


@pytest.mark.both_browsers
def test_script_errors_dialogs_and_requests_elsewhere_are_noticed(console, console_url, library):
    page = console.open("explain", index=library)
    page.evaluate("() => { setTimeout(() => { throw new Error('thrown') }) }")
    assert console.take_faults(1) == ["thrown"]
    page.evaluate("() => { setTimeout(() => alert('shown')) }")
    assert console.take_faults(1) == ["shown"]
    page.evaluate("async () => { await (await fetch('/')).text() }")
    assert f"{console_url}/" in console.take_faults(1)


def test_empty_index_says_what_to_do_in_each_view(console, attached):
    advice = {"search": "ingest", "classes": "calibrate", "review": "backfill", "topics": "ingest"}
    for view, verb in advice.items():
        expect(console.open(view, index=attached).get_by_text(f"classmark {verb} {attached}")).to_be_visible()


def test_search_of_an_index_that_is_not_calibrated_says_so(console, small):
    page = console.open("search", index=small, q="the of and")
    expect(page.locator(".route")).to_contain_text(f"classmark calibrate {small}")
    assert console.ids("Routed") == console.ids("Plain") != []


def test_index_without_a_model_names_the_remedy(console, client, index):
    client.indices.create(index=index)
    expect(console.open("search", index=index).get_by_role("alert")).to_contain_text(
        f"classmark attach {index}"
    )


def test_with_no_readable_index_one_can_be_opened_by_name(console, cluster, library):
    cluster.script["/_search"] = [FORBIDDEN] * 1000
    page = console.open("classes")
    expect(page.get_by_role("heading", name="No index has a model yet")).to_be_visible()
    cluster.reset()
    page.get_by_role("textbox").fill(library)
    page.keyboard.press("Enter")
    expect(console.figure("Documents")).to_have_text("420")


def test_cluster_down_is_said_and_trying_again_recovers(console, cluster, library):
    page = console.open("search", index=library)
    cluster.script[f"/{library}/_search"] = [HANG_UP] * 100
    page.get_by_label("Query").fill("comet")
    expect(page.get_by_role("alert")).to_contain_text("The cluster is not answering")
    expect(page.get_by_role("alert")).to_contain_text("broke off its answer")
    cluster.reset()
    refused = {"error": own_error("cluster_unreachable", "Cannot reach the cluster: [Errno 111] Refused")}
    cluster.script[f"/{library}/_search"] = [(503, {}, json.dumps(refused).encode())] * 100
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("alert")).to_contain_text("Check that it is running")
    expect(page.locator("main")).not_to_contain_text("Errno")
    cluster.reset()
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("region", name="Routed")).to_be_visible()
