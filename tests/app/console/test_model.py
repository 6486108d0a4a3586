"""The Model view: a job from its start to an attached model, seen by several people and several workers."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

import classmark
from classmark.mappings.binding.binding import read_bindings
from classmark.mappings.binding.indices import find_indices
from classmark.mappings.cluster.paging import all_hits
from classmark.mappings.cluster.store import STORE_INDEX, has_blob, read_record, replace_record
from classmark.retraining import adoption, candidate
from classmark.retraining.job import Jobs
from classmark.retrieval.calibration import trials
from classmark.retrieval.routing.state import RoutingState
from tests import corpus, routed
from tests.app.console.driving import Console, call
from tests.app.gateway.guarded import HANG_UP
from tests.cluster import read_codes
from tests.gateway_fixtures import until

CHESS = ["bishop rook gambit", "the rook and pawn", "gambit of a pawn", "bishop takes pawn", "rook gambit"]


def ended(url, index):
    def job():
        found = call(url, "job", index=index).json()["job"]
        return found if found["state"] not in ("training", "attaching") else None

    return until(job)


def kept_for(client, index):
    """What the store holds of this index's jobs."""
    (found,) = find_indices(client, index)
    client.indices.refresh(index=STORE_INDEX)
    keys = (hit["_id"] for hit in all_hits(client, STORE_INDEX, {"_source": False}))
    return sorted(key.split(":")[0] for key in keys if found.uuid in key and not key.startswith("backfill"))


@pytest.fixture
def reviewed(client, index, model):
    """The model's own documents are not in it. Some have a label, of a class that it lacks."""
    classmark.attach(client, index, model, label_field="topic", wait=False)
    games = [
        {"id": f"c{n}", "text": f"{first} {second}", "topic": "chess"}
        for n, (first, second) in enumerate((first, second) for first in CHESS for second in CHESS[:3])
    ]
    others = [{**it, "labels": None} for it in corpus.documents(30, seed=4)]
    slip = {"id": "slip", "text": "garlic butter oven", "topic": "ches"}
    classmark.index_documents(
        client, index, [*games, slip, *others, {"id": "new", "text": "pawn and bishop"}]
    )
    return index


@pytest.mark.both_browsers
def test_retraining_is_compared_shared_and_attached_with_the_callers_rights(
    console, console_url, cluster, client, reviewed, model
):
    page = console.open("model", index=reviewed)
    expect(console.figure("Labels in the index")).to_have_text("16")
    page.get_by_role("button", name="Retrain").dblclick()
    expect(page.get_by_role("progressbar")).to_be_visible()
    second = call(console_url, "retrain", index=reviewed, model=model.id)
    assert (second.status, "already" in second.json()["error"]["reason"]) == (400, True)

    page.reload()
    job = page.get_by_role("region", name="Job")
    expect(job).to_contain_text("which are no random sample, the candidate is better, beyond chance.")
    expect(job).to_contain_text("right on 0 of 15 held-out labels")
    expect(job.locator(".row", has_text="New classes")).to_contain_text("chess15 labels, would get 1 of 32")
    expect(job).to_contain_text('once it has 3 labels, so "ches" must wait')
    expect(job.locator(".card").first).to_contain_text("now right")
    attach = job.get_by_role("button", name="Attach…")
    expect(attach).to_have_class("primary")
    shown = call(console_url, "job", index=reviewed).json()
    assert "rook" not in str(shown["job"])
    assert read_bindings(client, reviewed)[reviewed].model == model.id

    fair = {"judged": 10, "right_before": 9, "right_after": 2, "gained": 0, "lost": 7, "p_value": 0.016}
    shown["job"]["candidate"]["training"]["comparison"]["at_random"] = fair | {"is_beyond_chance": True}
    shown = call(console_url, "model", index=reviewed).json() | shown
    page.route("**/console/{model,job}", lambda route: route.fulfill(json=shown))
    page.reload()
    expect(job).to_contain_text("On the 10 labels that were drawn at random, the candidate is worse")
    assert (console.figure("Candidate").text_content(), attach.get_attribute("class")) == ("20%", None)
    page.unroute_all()

    with page.context.new_page() as other:
        Console(other, console_url).open("model", index=reviewed).get_by_role(
            "button", name="Attach…"
        ).click()
        other.get_by_role("dialog").get_by_role("button", name="Attach").click()
        expect(other.get_by_role("heading", name="Attaching the candidate")).to_be_visible()
    expect(job).to_contain_text("Reclassified 47 documents.")
    expect(console.figure("Attached model")).to_have_text("7 classes")
    binding, codes = read_bindings(client, reviewed)[reviewed], read_codes(client, reviewed)
    assert (binding.previous.model, binding.fields.label) == (model.id, "topic")
    assert {it["model"] for it in codes.values()} == {binding.model}
    assert (codes["new"]["primary"], codes["c0"]["status"]) == ("chess", "labelled")
    for seen in cluster.seen:
        if seen.user == "gateway":
            assert seen.method == "GET" or seen.target.startswith("/.classmark-corrections/_search"), seen
    job.get_by_role("button", name="Dismiss").click()
    expect(job).to_be_hidden()
    until(lambda: kept_for(client, reviewed) == [])


def test_names_are_kept_as_typed_and_a_discarded_candidate_leaves_nothing(
    console, console_url, client, small, model
):
    classmark.correct(client, small, "d0", "fod")
    page = console.open("classes", index=small, **{"class": "fod"})
    page.get_by_role("link", name="Rename or merge").click()
    page.get_by_label("Name of fod").fill("other")
    expect(page.locator(".names")).to_contain_text("can only be merged")
    page.get_by_label("Name of fod").fill("sport.sailing")
    page.get_by_label("Find a class to rename").fill("food")
    page.get_by_label("Name of food").fill("MONEY")
    expect(page.locator(".names")).to_contain_text("merges into money")
    page.get_by_label("Name of food").fill("!food")
    expect(page.get_by_role("button", name="Make a candidate")).to_be_disabled()
    page.get_by_label("Name of food").fill("<b>Cooking</b>")
    page.locator(".names a").click()
    page.reload()
    page.get_by_role("link", name="Model", exact=True).click()
    page.get_by_role("button", name="Make a candidate").click()
    job = page.get_by_role("region", name="Job")
    expect(job.locator(".renamed")).to_have_text(["fod→sport.sailing", "food→<b>Cooking</b>"])
    assert kept_for(client, small) == ["candidate", "retraining"]
    made = call(console_url, "job", index=small).json()["job"]["candidate"]["model"]
    job.get_by_role("button", name="Discard").click()
    page.get_by_role("dialog").get_by_role("button", name="Discard").click()
    expect(job).to_be_hidden()
    assert (kept_for(client, small), has_blob(client, f"model:{made}")) == ([], False)
    expect(page.get_by_label("Name of food")).to_have_value("<b>Cooking</b>")


def test_only_an_operator_may_and_only_over_the_model_that_they_saw(
    console_url, cluster, client, reviewed, model, other_model
):
    viewer, reviewer, operator = (
        cluster.add_user(name, cluster.role(name)) for name in ("viewer", "reviewer", "operator")
    )
    reader = cluster.add_user("reader", cluster.role("viewer"), cluster.role("gateway"))  # reads .classmark
    assert call(console_url, "model", reader, index=reviewed).json()["may_retrain"] is False
    assert call(console_url, "model", operator, index=reviewed).json()["may_retrain"] is True
    assert call(console_url, "model", viewer, index=reviewed).json()["may_retrain"] is False
    assert call(console_url, "retrain", reviewer, index=reviewed, model=model.id).status == 403
    assert call(console_url, "retrain", operator, index=reviewed, model=other_model.id).status == 400
    assert call(console_url, "retrain", operator, index=reviewed, model=model.id).status == 200
    job = ended(console_url, reviewed)
    assert job["state"] == "ready", job
    for name in ("adopt", "discard"):
        assert call(console_url, name, reviewer, index=reviewed, job=job["id"]).status == 403
        assert call(console_url, name, operator, index=reviewed, job="earlier").status == 400
    classmark.attach(client, reviewed, other_model, wait=False)
    assert call(console_url, "adopt", operator, index=reviewed, job=job["id"]).status == 200
    assert "has been changed meanwhile" in ended(console_url, reviewed)["error"]
    assert read_bindings(client, reviewed)[reviewed].model == other_model.id
    assert not [action for name, action in cluster.refused if name == "operator"]


@pytest.mark.skipif(not Path("/proc/self/cmdline").exists(), reason="reads Linux's account")
def test_a_job_holds_no_credentials_and_says_when_it_has_died(console, cluster, client, reviewed, model):
    def children():
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                parent = (process / "stat").read_text().rpartition(")")[2].split()[1]
                is_ours = f"--url\0{cluster.url}\0" in Path(f"/proc/{parent}/cmdline").read_text()
                if is_ours and "retraining.work" in (process / "cmdline").read_text():
                    found.append(process)
        return found

    page = console.open("model", index=reviewed)
    page.get_by_role("button", name="Retrain").click()
    (child,) = until(children)
    assert b"secret" not in (child / "environ").read_bytes() + (child / "cmdline").read_bytes()
    os.kill(int(child.name), signal.SIGKILL)
    job = page.get_by_role("region", name="Job")
    expect(job).to_contain_text("Its process ended with status -9")

    job.get_by_role("button", name="Try again").click()
    until(children)
    job.get_by_role("button", name="Stop").click()
    page.get_by_role("dialog").get_by_role("button", name="Stop").click()
    until(lambda: not children())
    until(lambda: kept_for(client, reviewed) == [])

    key = f"retraining:{find_indices(client, reviewed)[0].uuid}"
    abandoned = {"id": "a", "index": reviewed, "replaces": model.id, "names": {}, "merges": {}, "heard": 1.0}
    replace_record(client, key, read_record(client, key), abandoned)
    page.reload()
    expect(job).to_contain_text("Nothing more has been heard from the job")
    cluster.script[f"/{reviewed}/_refresh"] = [HANG_UP] * 10
    page.get_by_role("button", name="Retrain").click()
    expect(job).to_contain_text("The cluster stopped answering.")


def test_a_merge_keeps_peoples_labels_and_routing(client, index, monkeypatch):
    monkeypatch.setattr(trials, "SOURCES", 10)
    monkeypatch.setattr("classmark.mappings.binding.binding.CACHE_SECONDS", 0.0)
    records = corpus.documents(130, seed=6)
    found = classmark.discover(
        [it["text"] for it in records], [it["title"] for it in records], classes=6
    ).model
    kept, gone, *_ = found.classes
    classmark.attach(client, index, found, title_field="")
    classmark.index_documents(client, index, records)  # their field `labels` is of another scheme
    classmark.correct(client, index, "d1", gone)
    routed.calibrate(client, index, sources=10, mode="filter", keep=0.9)
    classmark.pin(client, index, "orbit", gone)

    merged, account = candidate.make_candidate(client, index, found.id, {}, {gone: kept})
    assert (account.classes, account.gained, account.lost, account.training.labelled) == (5, [], [], 1)
    assert "own field of labels was left out" in account.notes[0]
    steps = []
    assert adoption.adopt(client, index, merged, found.id, steps.append).calibrated == 1
    assert ("Reclassifying", 130, 130) in [(it.doing, it.done, it.total) for it in steps]
    codes, state = read_codes(client, index), RoutingState.of(read_bindings(client, index)[index])
    assert (codes["d1"]["primary"], codes["d1"]["status"]) == (kept, "labelled")
    assert gone not in {it["primary"] for it in codes.values()}
    assert (state.mode, state.keep, state.pins, bool(state.table)) == ("filter", 0.9, {"orbit": [kept]}, True)

    assert classmark.read_labelled(client, index, label_field="none").labels == [[kept]]


def test_corrections_do_not_let_a_field_of_tags_into_training(client, attached, model, monkeypatch):
    monkeypatch.setattr("classmark.mappings.binding.binding.CACHE_SECONDS", 0.0)
    tagged = [{"id": f"t{n}", "text": text, "labels": ["bug"]} for n, text in enumerate(CHESS[:4])]
    classmark.index_documents(
        client, attached, [*tagged, *({"id": f"d{n}", "text": "oven"} for n in range(5))]
    )
    with pytest.raises(
        classmark.ClassmarkError, match=r"no label to learn from.*field of labels was left out"
    ):
        candidate.make_candidate(client, attached, model.id, {}, {})
    for number in range(5):
        classmark.correct(client, attached, f"d{number}", "food")
    monkeypatch.setattr(candidate, "MOST_LABELS", 5)  # the tags do not count towards it
    account = candidate.make_candidate(client, attached, model.id, {}, {})[1]
    assert (account.training.labelled, account.gained) == (5, [])
    monkeypatch.setattr(candidate, "MOST_LABELS", 4)
    with pytest.raises(classmark.ClassmarkError, match="at most 4 labelled"):
        candidate.make_candidate(client, attached, model.id, {}, {})


def test_a_slip_is_merged_into_a_class_without_training(client, small, model, monkeypatch):
    monkeypatch.setattr("classmark.mappings.binding.binding.CACHE_SECONDS", 0.0)
    classmark.correct(client, small, "d0", "fod")
    mended, account = candidate.make_candidate(client, small, model.id, {}, {"fod": "food"})
    adoption.adopt(client, small, mended, model.id)
    stored = read_codes(client, small)["d0"]
    assert (account.training, stored["codes"], stored["status"]) == (None, ["food"], "labelled")


def test_an_index_that_backfill_refuses_gets_the_model_and_a_remedy(
    client, small, model, other_model, monkeypatch
):
    monkeypatch.setattr("classmark.mappings.binding.binding.CACHE_SECONDS", 0.0)
    client.indices.put_settings(index=small, body={"gc_deletes": "1s"})
    (note,) = adoption.adopt(client, small, other_model, model.id).notes
    assert "still needs `classmark backfill`" in note
    assert "--raise-versions" in note


def test_a_job_outlasts_a_rollover_and_reaches_only_whole_attached_indices(
    console_url, client, index, model, other_model
):
    old, new, alias, part = (f"{index}-{it}" for it in ("old", "new", "all", "part"))
    for name in (old, new):
        classmark.attach(client, name, model, wait=False)
        client.indices.put_alias(index=name, name=alias)
    uuids = [find_indices(client, name)[0].uuid for name in (new, old)]
    jobs = Jobs(client, uuids[1])
    job = jobs.begin(alias, model.id, {}, {}, 0)
    assert call(console_url, "job", index=alias).json()["job"]["id"] == job.id
    assert "already" in call(console_url, "retrain", index=alias, model=model.id).json()["error"]["reason"]
    jobs.report(replace(job, state="done"))
    assert (Jobs.for_next(client, uuids).uuid, jobs.current()) == (uuids[0], None)

    client.indices.put_alias(index=new, name=part, body={"filter": {"ids": {"values": ["1"]}}})
    assert "shows only some documents" in call(console_url, "model", index=part).json()["obstacle"]
    classmark.detach(client, old, wait=False)
    with pytest.raises(classmark.ClassmarkError, match="has no model"):
        candidate.make_candidate(client, alias, model.id, {}, {})
    with pytest.raises(classmark.ClassmarkError, match="meanwhile"):
        adoption.adopt(client, alias, other_model, model.id)
    assert {name: it.model for name, it in read_bindings(client, alias).items()} == {new: model.id}
