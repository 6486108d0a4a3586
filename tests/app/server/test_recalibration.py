"""What a gateway keeps out of its workers: calibration, and the libraries that serving does not need."""

import logging
import os
import re
import signal
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from classmark.mappings.binding.indices import find_indices
from classmark.mappings.cluster.access import Access
from classmark.retrieval.routing.state import update_state
from classmark.server.recalibration import Recalibration
from tests.app.console.calls import CALLS
from tests.app.gateway.guarded import Guarded
from tests.app.gateway.samples import FOOD, bulk_of
from tests.gateway_fixtures import send, until
from tests.routed import SPACE, calibrate, fill, records, state_of

UNNEEDED = (
    r"sklearn|scipy|ir_measures|python_calamine|xopen|classmark\.retrieval\.calibration"
    r"|classmark\.files\.(?!opening$|rules$)"  # the console decodes rule files with those two
)


@pytest.fixture
def due(client, index, model):
    """An index that seems to have been copied since its calibration."""

    def outdated(state, _):
        return replace(state, calibrated_at=0, census=replace(state.census, uuid="other"))

    fill(client, index, model, records(130))
    calibrate(client, index, sources=10)
    update_state(client, index, outdated, wait=False)
    return index


def test_workers_import_only_what_serving_needs(client, node_url, due, start_gateway):
    gateway, before = start_gateway(node_url, env={"PYTHONVERBOSE": "1"}), state_of(client, due).table
    assert send(gateway.url, "POST", f"/{due}/_bulk", bulk_of([FOOD])).status == 200
    assert send(gateway.url, "POST", f"/{due}/_search", {"query": SPACE}).status == 200
    for name, body in CALLS.items():
        assert send(gateway.url, "POST", f"/_classmark/console/{name}", {"index": due, **body}).status == 200
    until(lambda: re.search("Calibrated|Cannot calibrate", gateway.log()))
    assert state_of(client, due).table != before
    imported = re.findall(r"import '([\w.]+)' #", gateway.log())
    assert "classmark.server.worker" in imported
    assert not [name for name in imported if re.match(UNNEEDED, name)]


@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="reads Linux's account")
def test_calibration_shows_no_password_and_ends_with_its_worker(client, node_url, due, start_gateway):
    def read(path):
        with suppress(OSError):
            return Path(path).read_text()
        return ""

    def children():
        lists = Path(f"/proc/{worker}/task").glob("*/children")
        return [pid for pid in " ".join(map(read, lists)).split() if "recal" in read(f"/proc/{pid}/cmdline")]

    gateway = start_gateway(
        node_url, "--workers", 1, env={"CLASSMARK_USER": "a", "CLASSMARK_PASSWORD": "s3cret"}
    )
    before = state_of(client, due).table
    send(gateway.url, "POST", f"/{due}/_search", {"query": SPACE})
    (worker,) = gateway.workers()
    (child,) = until(children)
    assert "s3cret" not in read(f"/proc/{child}/cmdline")
    until(lambda: "scipy" in read(f"/proc/{child}/maps"))
    os.kill(worker, signal.SIGKILL)
    until(lambda: not read(f"/proc/{child}/cmdline"))
    assert state_of(client, due).table == before


def test_a_failure_is_logged_once_and_holds_other_gateways_back(client, node_url, due, caplog):
    (index,), state = find_indices(client, due), state_of(client, due)
    with Guarded(node_url) as cluster:
        for _ in range(2):
            recalibration = Recalibration(client, Access(cluster.url), logging.getLogger(__name__))
            recalibration.notice(index, state, changed=1)
            with recalibration._working:
                assert caplog.text.count("again: The cluster at") == caplog.text.count("credentials") == 1
