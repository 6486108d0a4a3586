"""Starting, TLS, sharing and stopping."""

import os
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from opensearchpy import ConnectionTimeout, OpenSearch

from classmark.mappings.binding.attach import attach
from tests.app.gateway.guarded import ADMIN, Guarded
from tests.app.gateway.samples import FOOD, bulk_of, count, stored
from tests.certificates import Certificates
from tests.gateway_fixtures import SERVE, send


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    return Certificates.make(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def tls_cluster(node_url, pem):
    with Guarded(node_url, pem.server()) as cluster:
        yield cluster


def test_tls_on_both_sides_and_the_gateways_certificate_is_never_lent(
    client, attached, tls_cluster, pem, start_gateway
):
    cluster_side = ["--ca-cert", pem.authority, "--client-cert", pem.identity, "--client-key", pem.identity]
    own_side = ["--tls-cert", pem.identity, "--tls-client-ca", pem.authority]
    gateway = start_gateway(tls_cluster.url, *cluster_side, *own_side)
    caller = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    caller.load_verify_locations(pem.authority)
    with pytest.raises(OSError):
        send(gateway.url, "GET", "/", headers=ADMIN, tls=caller)
    caller.load_cert_chain(pem.identity)
    assert send(gateway.url, "PUT", f"/{attached}/_doc/1", FOOD, tls=caller).status == 401
    assert send(gateway.url, "PUT", f"/{attached}/_doc/1", FOOD, ADMIN, tls=caller).status == 201
    assert stored(client, attached)["primary"] == "food"


def test_a_cluster_whose_certificate_is_not_trusted_gets_nothing(tls_cluster, start_gateway):
    gateway = start_gateway(tls_cluster.url.replace("://", "://gateway:own-secret@"))
    answer = send(gateway.url, "PUT", "/papers/_doc/1", FOOD, ADMIN)
    assert (answer.status, tls_cluster.seen) == (503, [])
    assert b"certificate" in answer.body
    assert "secret" not in gateway.log() + answer.body.decode()
    health = send(gateway.url, "GET", "/_classmark/health")
    assert (health.status, health.json()) == (503, {"status": "unavailable"})


def test_a_port_in_use_is_one_message(gateway_url):
    done = subprocess.run([*SERVE, "--port", str(urlsplit(gateway_url).port)], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1
    assert "--port" in done.stderr


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="confines a process to one core")
def test_there_is_a_worker_for_each_core_that_the_process_may_use():
    script = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from classmark.cli.serve import _default_workers
print(_default_workers())
"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b"1\n"


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="reads Linux's account of a process")
def test_workers_map_one_copy_of_a_model(gateway, attached, model):
    def mapped_files():
        maps = [Path(f"/proc/{pid}/maps").read_text().splitlines() for pid in gateway.workers()]
        return [{line.split()[4] for line in lines if line.endswith(model.id)} for lines in maps]

    for _ in range(500):
        send(gateway.url, "POST", "/_classmark/classify", {"index": attached, "documents": [FOOD]})
        if all(inodes := mapped_files()):
            break
    assert len(inodes[0]) == 1
    assert inodes == [inodes[0]] * 2


def test_sigterm_finishes_the_requests_under_way(client, node_url, attached, start_gateway):
    gateway, body = start_gateway(node_url), bulk_of([FOOD] * 10)
    address = urlsplit(gateway.url).hostname, urlsplit(gateway.url).port
    head = "Host: localhost\r\nContent-Type: application/json\r\nExpect: 100-continue"
    with socket.create_connection(address) as idle, socket.create_connection(address) as busy:
        busy.sendall(
            f"POST /{attached}/_bulk HTTP/1.1\r\n{head}\r\nContent-Length: {len(body)}\r\n\r\n".encode()
        )
        assert b"100 Continue" in busy.recv(100)
        gateway.process.terminate()
        assert idle.recv(1) == b""
        busy.sendall(body)
        assert b"200 OK" in busy.recv(100)
    assert gateway.process.wait(timeout=60) == 0
    assert count(client, attached, primary="food") == 10


def test_no_kernel_is_compiled_or_loaded_once_the_gateway_listens(
    client, node_url, index, model, start_gateway
):
    gateway = start_gateway(node_url, env={"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"})
    attach(client, index, model, wait=False)
    send(gateway.url, "POST", f"/{index}/_bulk", bulk_of([FOOD, {"text": "<b>\u00e9\u4e2d\U0001f600</b>"}]))
    before, after = gateway.log().split("Listening at")
    assert "[cache]" in before
    assert "[cache]" not in after


_COMPILING_UNTIL = """
import os, time, numba
from classmark.server import warming

def compiling():
    numba.njit(lambda: 0)()
    while not os.path.exists({!r}):
        time.sleep(0.02)

warming._blank_model = lambda made=warming._blank_model: compiling() or made()
warming.warm_up_routing = compiling
"""


def test_a_gateway_that_still_compiles_answers_reads_and_holds_writes_for_their_class(
    client, node_url, attached, start_gateway, monkeypatch, tmp_path
):
    done = tmp_path / "compiled"
    slow = [*SERVE[:2], _COMPILING_UNTIL.format(str(done)) + SERVE[2], *SERVE[3:]]
    monkeypatch.setattr("tests.gateway_fixtures.SERVE", slow)
    url = start_gateway(node_url).url
    with ThreadPoolExecutor() as pool:
        write = pool.submit(send, url, "PUT", f"/{attached}/_doc/1", FOOD)
        try:
            with pytest.raises(ConnectionTimeout), OpenSearch(url, timeout=0.2, max_retries=0) as impatient:
                impatient.index(index=attached, body=FOOD)
            found = send(url, "POST", f"/{attached}/_search", {"query": {"match": {"text": "garlic"}}})
            assert found.json()["hits"]["hits"] == []
            assert send(url, "GET", "/_classmark/health").json() == {"status": "starting"}
            assert not write.done()
        finally:
            done.touch()
    assert (write.result().status, count(client, attached)) == (201, 1)
    assert stored(client, attached)["primary"] == "food"
