"""Connections, threads and headers: one worker with few descriptors, in front of a mock."""

import http.client
import io
import os
import re
import resource
import socket
import threading
import time
import tracemalloc
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue
from urllib.parse import urlsplit

import pytest

from classmark.http.messages import Call
from classmark.http.upstream import Upstream
from classmark.server.limits import Limits
from classmark.server.worker import Threads
from tests.certificates import Certificates
from tests.gateway_fixtures import RunningGateway
from tests.mock_cluster import MockCluster, reply

CONNECTIONS = 32  # what 192 descriptors allow
GET = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"
UNFINISHED = b"POST /_bulk HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\n\r\n{"
linux = pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="reads Linux's account of a process")


@pytest.fixture(scope="module")
def _mock():
    with MockCluster() as mock:
        yield mock


@pytest.fixture
def cluster(_mock):
    _mock.seen, _mock.answer = [], lambda _: reply()
    return _mock


@pytest.fixture(scope="module")
def small(_mock):
    with RunningGateway(_mock.url, "--workers", 1, ulimit="-n 192") as gateway:
        yield gateway


@pytest.fixture
def dial(small, cluster):
    """Opens a connection, and sends some bytes."""
    with ExitStack() as stack:

        def connect(sent=b"", to=small, tls=None):
            connection = socket.create_connection(("127.0.0.1", urlsplit(to.url).port), timeout=30)
            if tls:
                connection = tls.wrap_socket(connection, server_hostname="127.0.0.1")
            stack.enter_context(connection).sendall(sent)
            return connection

        yield connect


def answer_on(connection):
    answer = http.client.HTTPResponse(connection)
    answer.begin()
    answer.body = answer.read()
    return answer


def statuses_until_closed(connection):
    return re.findall(rb"HTTP/1.1 (\d+)", b"".join(iter(lambda: connection.recv(65_536), b"")))


def soon(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def held(gateway, kind):
    return len(list(Path(f"/proc/{gateway.workers()[-1]}/{kind}").iterdir()))


@pytest.mark.parametrize(
    ("descriptors", "address_space", "connections", "threads"),
    [
        (1024, None, 288, 288),
        (8000, None, 3840, 2000),
        (10**6, None, 6000, 2000),
        (10**6, 6 << 30, 6000, 512),
    ],
)
def test_limits_follow_from_descriptors_and_address_space(descriptors, address_space, connections, threads):
    assert Limits.within(descriptors, address_space) == Limits(descriptors, connections, threads)


def test_past_the_limit_the_longest_idle_connection_is_closed(small, dial):
    idle = [dial() for _ in range(3 * CONNECTIONS)]
    assert answer_on(dial(GET)).status == 200
    assert idle[0].recv(1) == b""
    idle[-1].sendall(GET)
    assert answer_on(idle[-1]).status == 200
    assert f"takes {CONNECTIONS} connections" in small.log()
    assert small.log().count("at its limit") == 1


def test_at_the_limit_stalled_clients_give_way_and_are_told_to_try_again(dial):
    stalled = [dial(UNFINISHED) for _ in range(CONNECTIONS)]
    assert answer_on(dial(GET)).status == 200
    assert statuses_until_closed(stalled[0]) == [b"504"]


def test_at_the_limit_requests_that_wait_for_the_cluster_are_left_alone(cluster, dial):
    def answer(_):
        time.sleep(1.2)  # longer than a client may stall
        return reply()

    cluster.answer = answer
    working = [dial(GET) for _ in range(CONNECTIONS)]
    newcomer = dial(GET.replace(b"/", b"/_classmark/metrics", 1))
    answers = [answer_on(connection) for connection in [*working, newcomer]]
    assert {answer.status for answer in answers} == {200}
    assert any(answer.will_close for answer in answers)  # or clients that never pause would keep their places


@linux
def test_a_worker_that_runs_out_of_descriptors_takes_newcomers_when_it_has_some_again(small, dial):
    idle = dial(GET)
    assert answer_on(idle).status == 200
    (worker,) = small.workers()
    resource.prlimit(worker, resource.RLIMIT_NOFILE, (3, 192))
    try:
        newcomer = dial(GET)
        assert idle.recv(1) == b""
    finally:
        resource.prlimit(worker, resource.RLIMIT_NOFILE, (192, 192))
    assert answer_on(newcomer).status == 200
    assert small.workers() == [worker]


def test_requests_sent_together_are_all_answered_in_order(cluster, dial):
    first = b"POST /_a HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{}\r\n"
    last = b"GET /_b HTTP/1.1\r\nHost: localhost\r\nConnection: te, close\r\n\r\n"
    assert statuses_until_closed(dial(first + GET + last)) == [b"200"] * 3
    assert [request.target for request in cluster.seen] == ["/_a", "/", "/_b"]


@linux
def test_idle_tls_connections_cost_no_thread_and_a_refused_thread_costs_no_request(
    cluster, dial, start_gateway, tmp_path
):
    pem = Certificates.make(tmp_path)
    gateway = start_gateway(cluster.url, "--workers", 1, "--tls-cert", pem.identity)
    first = dial(GET, gateway, pem.client())
    assert answer_on(first).status == 200
    for _ in range(500):
        dial(to=gateway)
    spoken = [dial(GET, gateway, pem.client()) for _ in range(40)]
    assert {answer_on(connection).status for connection in spoken} == {200}
    assert soon(lambda: held(gateway, "task") < 25)
    assert held(gateway, "fd") > 540

    # The parser reads no further than a body's end, so that the second request stays with TLS.
    first.sendall(GET[:-2] + b"Content-Length: 2\r\nExpect: 100-continue\r\n\r\n")
    assert b"100 Continue" in first.recv(100)
    first.sendall(b"{}" + GET[:-2] + b"Connection: close\r\n\r\n")
    assert statuses_until_closed(first) == [b"200"] * 2

    for connection in spoken:
        connection.sendall(b"GET / HT")
    assert soon(lambda: held(gateway, "task") > len(spoken))
    (worker,) = gateway.workers()
    size = int(Path(f"/proc/{worker}/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
    resource.prlimit(worker, resource.RLIMIT_AS, (size + (3 << 20),) * 2)  # less than a stack
    assert answer_on(dial(GET, gateway, pem.client())).status == 200
    assert "at its limit" in gateway.log()
    assert gateway.workers() == [worker]


def test_a_task_waits_while_no_thread_can_be_started(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    done = SimpleQueue()
    threads = Threads(done.put, most=4)
    threads.put("task")
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        threads.resize(1)
    assert (threads.count, done.empty()) == (0, True)
    threads.resize(1)
    assert done.get(timeout=30) == "task"


def test_headers_reach_the_cluster_under_their_own_names_and_on_their_own_lines(cluster, dial):
    kept = [
        ("opendistro_security_impersonate_as", "ann"),
        ("security_tenant", "with underscore"),
        ("security-tenant", "with hyphen"),
        ("x-opaque-id", "one, two"),
        ("x-opaque-id", "three"),
    ]
    hop = [("Connection", "keep-alive, X-Hop"), ("Connection", "x_hop"), ("x-hop", "1"), ("X_Hop", "2")]
    lines = "".join(f"{name}: {value}\r\n" for name, value in hop + kept)
    assert answer_on(dial(GET[:-2] + lines.encode() + b"\r\n")).status == 200
    assert cluster.seen[0].headers.items() == [("host", urlsplit(cluster.url).netloc), *kept]


@pytest.mark.parametrize(
    "line",
    [
        b"SCRIPT_NAME: /_classmark",
        b"Content_Length: 5",
        b"Transfer_Encoding: chunked",
        b"Content_Encoding: gzip",
    ],
)
def test_a_header_that_resembles_one_of_ours_changes_nothing(cluster, dial, line):
    own = b"GET /_classmark/metrics HTTP/1.1\r\nHost: localhost\r\n%b\r\n\r\n" % line
    relayed = (
        b"POST /_a HTTP/1.1\r\nHost: localhost\r\n%b\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{}"
    )
    assert statuses_until_closed(dial(own + relayed % line)) == [b"200"] * 2
    (seen,) = [one for one in cluster.seen if one.body]  # the metrics look the indices up
    name, value = line.decode().split(": ")
    assert (seen.body, seen.headers[name]) == (b"{}", value)


def test_reply_headers_come_back_likewise(cluster, dial):
    lines = b"a_b: 1\r\na-b: 2\r\na_b: 3\r\nConnection: X-Hop\r\nx-hop: 4\r\nTransfer-Encoding: chunked\r\n"
    cluster.answer = lambda _: b"HTTP/1.1 200 OK\r\n%b\r\n2\r\n{}\r\n0\r\ntrailing: 5\r\n\r\n" % lines
    answer = answer_on(dial(GET))
    relayed = [header for header in answer.getheaders() if header[0] not in ("Server", "Date", "Connection")]
    assert (relayed, answer.body) == (
        [("a_b", "1"), ("a-b", "2"), ("a_b", "3"), ("content-length", "2")],
        b"{}",
    )


def test_a_body_in_a_file_is_sent_whole_each_time(cluster):
    content, upstream = os.urandom(700_000), Upstream(cluster.url, None)
    call = Call("POST", "/_bulk", "", {}, io.BytesIO(content))
    assert [upstream.send(call).status for _ in range(2)] == [200] * 2
    assert [request.body for request in cluster.seen] == [content] * 2


def test_a_large_reply_is_held_once(cluster):
    whole = reply(bytes(8_000_000))
    cluster.answer = lambda _: whole
    tracemalloc.start()
    try:
        assert len(Upstream(cluster.url, None).send(Call("GET", "/", "", {})).body) == 8_000_000
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
