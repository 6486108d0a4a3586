"""Each role of docs/security.md does its work, on either product, and a narrow role is no fault."""

import logging
from dataclasses import replace

import pytest

import classmark
from classmark.mappings.binding.binding import update_bindings, wait_for_gateways
from classmark.mappings.binding.catalog import Catalog
from classmark.mappings.binding.corrections import read_revision
from classmark.mappings.binding.indices import find_indices
from classmark.mappings.cluster.access import Access
from classmark.mappings.cluster.connection import ClusterError
from classmark.retrieval.calibration import trials
from classmark.server.recalibration import Recalibration
from tests import corpus
from tests.app.console.calls import CALLS
from tests.app.gateway.guarded import ADMIN, OWN, OWN_ENVIRONMENT, SHIPPER, Guarded, basic
from tests.app.gateway.roles import ELASTICSEARCH, OPENSEARCH, PRODUCTS, Role
from tests.app.gateway.samples import FOOD, SPACE, bulk_of, count, stored
from tests.cluster import write_plainly
from tests.gateway_fixtures import RunningGateway, send
from tests.routed import SPACE as SPACE_QUERY
from tests.routed import state_of

LOG = logging.getLogger(__name__)


@pytest.fixture(scope="module", params=PRODUCTS)
def _pair(request, node_url):
    with (
        Guarded(node_url, as_elasticsearch=request.param == ELASTICSEARCH) as cluster,
        RunningGateway(cluster.url, env=OWN_ENVIRONMENT) as gateway,
    ):
        yield cluster, gateway


@pytest.fixture
def cluster(_pair):
    _pair[0].reset()
    _pair[0].add_user("gateway", _pair[0].role("gateway"), headers=OWN)
    return _pair[0]


@pytest.fixture
def served(_pair):
    return _pair[1]


def user(cluster, name):
    return cluster.add_user(name, cluster.role(name))


def narrow(cluster, pattern):
    """The gateway's role for these indices alone, and without the right to read templates."""
    role = cluster.role("gateway", pattern).only_on(pattern).without("indices:admin/*template/*")
    cluster.add_user("gateway", role, headers=OWN)


def console(gateway, name, headers, /, **body):
    return send(gateway.url, "POST", f"/_classmark/console/{name}", body, headers)


def test_the_operator_runs_every_command_and_the_gateway_calibrates_again(
    client, cluster, index, model, monkeypatch, caplog
):
    monkeypatch.setattr(trials, "SOURCES", 10)
    monkeypatch.setattr("classmark.mappings.binding.binding.CACHE_SECONDS", 0.0)
    operator, records = cluster.client(user(cluster, "operator")), corpus.documents(130)
    classmark.attach(operator, f"{index}-later-*", model)
    classmark.attach(
        operator, index, model, sort=False, title_field=""
    )  # one field has fewer shapes to prove
    classmark.index_documents(operator, index, records[:120])
    write_plainly(client, index, records[120:])
    classmark.backfill(operator, index)
    classmark.correct(operator, index, "d1", "food")
    classmark.calibrate(operator, index)
    classmark.reorganize(operator, index, swap=True)
    (status,) = classmark.status(operator, index).indices
    assert (status.current, status.sorted, status.calibrated, status.problem) == (130, True, True, None)
    assert len(classmark.read_labelled(operator, index).texts) == 130

    own = cluster.add_user("own", cluster.role("gateway"), cluster.role("recalibration"))
    (copy,), before = find_indices(client, index), state_of(client, status.index)
    upkeep = Recalibration(cluster.client(own), Access(cluster.url, user="own", password="own-secret"), LOG)
    upkeep.notice(copy, replace(before, calibrated_at=0), changed=1)
    with upkeep._working:
        assert state_of(client, copy.name).census.uuid == copy.uuid, caplog.text
    for name in (index, f"{index}-later-*"):
        classmark.detach(operator, name)
    assert cluster.refused == []


def test_a_writers_documents_are_classified_and_a_reviewers_correction_lasts(
    client, cluster, served, attached
):
    reviewer = user(cluster, "reviewer")
    send(served.url, "POST", f"/{attached}/_bulk", bulk_of([FOOD, FOOD]), SHIPPER)
    for labels in ([], ["money"]):
        assert console(served, "correct", reviewer, index=attached, id="1", labels=labels).status == 200
    assert console(served, "queue", reviewer, index=attached).json()["counts"]["labelled"] == 1
    wait_for_gateways()
    answer = send(served.url, "POST", f"/{attached}/_bulk", bulk_of([SPACE, SPACE]), SHIPPER)
    assert "warning" not in answer.headers
    assert [stored(client, attached, key)["primary"] for key in "01"] == ["science.space", "money"]
    assert not [action for name, action in cluster.refused if name == "gateway"]


def test_a_viewer_gets_routed_searches_and_every_view_but_cannot_correct(cluster, served, calibrated):
    viewer = user(cluster, "viewer")
    found = send(served.url, "POST", f"/{calibrated}/_search", {"query": SPACE_QUERY}, viewer).json()
    assert "science.space" in found["classmark"]["classes"]
    assert calibrated in console(served, "indices", viewer).json()["indices"]
    for name, body in CALLS.items():
        assert console(served, name, viewer, index=calibrated, **body).status == (
            403 if name == "correct" else 200
        ), name
    assert not [action for name, action in cluster.refused if name == "gateway"]


def test_coverage_tells_a_viewer_what_only_the_store_knows(client, cluster, served, attached):
    update_bindings(client, attached, lambda it: replace(it, routing={"table": "routing:lost"}), wait=False)
    (status,) = console(served, "coverage", user(cluster, "viewer"), index=attached).json()["indices"]
    assert f"classmark calibrate {attached}" in status["problem"]


def test_what_lies_outside_the_gateways_role_passes_without_a_fault(client, cluster, served, attached):
    narrow(cluster, f"{attached}-mine*")
    answers = [
        send(served.url, "PUT", f"/{attached}/_doc/1", FOOD, ADMIN),
        send(served.url, "POST", f"/{attached}/_bulk", bulk_of([FOOD]), ADMIN),
        send(served.url, "PUT", f"/{attached}-mine/_doc/1", FOOD, ADMIN),
        *(
            send(served.url, "POST", f"/{name}/_search", {"query": SPACE_QUERY}, ADMIN)
            for name in (attached, f"{attached}*")
        ),
        console(served, "indices", ADMIN),
    ]
    assert [(it.status < 300, it.headers["warning"]) for it in answers] == [(True, None)] * len(answers)
    assert (count(client, attached), count(client, attached, primary="food")) == (2, 0)
    assert send(served.url, "GET", "/_classmark/health").json() == {"status": "ok"}
    why = f"may not look up '{attached}'"
    assert why in served.log()
    opened = console(served, "index", ADMIN, index=attached)
    assert opened.status == 400
    assert why in opened.json()["error"]["reason"]


def test_a_refusal_is_logged_once(cluster, attached, caplog):
    narrow(cluster, "other*")
    catalog = Catalog(cluster.client(OWN), log=LOG)
    for _ in range(3):
        assert (catalog.annotator(attached), catalog.indices(attached), catalog.indices("")) == (None, (), ())
        catalog.forget()
    assert caplog.text.count(f"may not look up '{attached}'") == 1


def test_a_refusal_is_a_fault_while_the_index_is_known_to_be_attached(client, cluster, attached):
    catalog = Catalog(cluster.client(OWN), log=LOG)
    assert catalog.annotator(attached)
    narrow(cluster, "other*")
    catalog.forget()
    with pytest.raises(ClusterError, match="is attached, and the gateway may no longer"):
        catalog.annotator(attached)
    narrow(cluster, attached)
    client.indices.delete(index=attached)
    catalog.forget()
    assert catalog.annotator(attached) is None


def test_a_wrong_password_or_a_refused_store_is_a_fault(cluster, attached):
    for headers, status in [(basic("gateway", "wrong"), 401), (cluster.add_user("own", Role()), 403)]:
        with pytest.raises(ClusterError) as raised:
            Catalog(cluster.client(headers), log=LOG).annotator(attached)
        assert raised.value.status == status


def test_refused_corrections_are_never_taken_for_none(cluster):
    with pytest.raises(ClusterError, match="indices:data/read/search"):
        read_revision(cluster.client(user(cluster, "viewer")), "set")


def test_a_command_names_the_right_that_it_lacks(cluster, attached):
    outsider = cluster.client(cluster.add_user("outsider", cluster.role("operator", "other*")))
    with pytest.raises(ClusterError, match=r"HTTP 403.*indices:admin/get"):
        classmark.index_documents(outsider, attached, [FOOD])
    with pytest.raises(ClusterError, match=r"HTTP 403.*indices:data/read/search"):
        classmark.status(outsider, attached)


def test_the_roles_allow_what_only_some_clusters_and_writes_call_for(cluster, attached):
    policies = {
        OPENSEARCH: [("GET", f"/_plugins/_ism/explain/{attached}")]
        + [("POST", f"/_plugins/_ism/{verb}/{attached}") for verb in ("add", "remove", "change_policy")],
        ELASTICSEARCH: [("GET", f"/{attached}/_ilm/explain"), ("POST", f"/{attached}/_ilm/remove")],
    }
    for method, path in policies[cluster.product]:
        send(cluster.url, method, path, None, user(cluster, "operator"))
    for name in ("operator", "reviewer"):
        send(cluster.url, "POST", f"/{attached}/_update/absent", {"doc": {}}, user(cluster, name))
    own = cluster.client(OWN)
    own.get_script(id="absent", ignore=404)
    own.indices.get_mapping(index=attached)
    own.mget(index=attached, body={"ids": ["1"]})
    own.msearch(index=attached, body=[{}, {}])
    assert cluster.refused == []
