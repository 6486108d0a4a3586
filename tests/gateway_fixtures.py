"""Real gateways for tests: `classmark serve` in a process of its own."""

import http.client
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from opensearchpy import OpenSearch

from tests.kernels import compile_for_gateways

SERVE = [sys.executable, "-c", "from classmark.cli.main import main; main()", "serve"]


class RunningGateway:
    """A gateway on a free port, in front of `cluster_url`. Leaving the `with` block kills it."""

    def __init__(self, cluster_url, *options, env=None, ulimit=None):
        compile_for_gateways()
        serve = ["sh", "-c", f'ulimit {ulimit} && exec "$@"', "sh", *SERVE] if ulimit else SERVE
        self._directory = tempfile.TemporaryDirectory()
        self._log = Path(self._directory.name, "log")
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*serve, "--url", cluster_url, "--port", "0", "--workers", "2", *map(str, options)],
                env={**os.environ, "TMPDIR": self._directory.name, **(env or {})},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        while not (listening := re.search(r"Listening at: (\S+)", self.log())):
            assert self.process.poll() is None, self.log()
            time.sleep(0.05)
        self.url = listening[1]

    def log(self):
        return self._log.read_text()

    def workers(self):
        """The process ids of the workers that have started."""
        return [int(pid) for pid in re.findall(r"Booting worker with pid: (\d+)", self.log())]

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._directory.cleanup()


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


def send(url, method, target, body=None, headers=None, tls=None):
    """One request, its target and bytes exactly as given. A dict goes as JSON, an iterator in chunks."""
    address = urlsplit(url).netloc
    connection = (
        http.client.HTTPSConnection(address, context=tls) if tls else http.client.HTTPConnection(address)
    )
    body = json.dumps(body).encode() if isinstance(body, dict) else body
    try:
        connection.request(method, target, body, {"Content-Type": "application/json", **(headers or {})})
        reply = connection.getresponse()
        return Answer(reply.status, reply.headers, reply.read())
    finally:
        connection.close()


def until(condition):
    deadline = time.monotonic() + 300  # a first run compiles kernels
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@pytest.fixture(scope="session")
def gateway(node_url):
    with RunningGateway(node_url) as running:
        yield running


@pytest.fixture(scope="session")
def gateway_url(gateway):
    return gateway.url


@pytest.fixture(scope="session")
def gateway_client(gateway_url):
    """The stock client, pointed at the gateway."""
    with OpenSearch(gateway_url, timeout=120, max_retries=0) as client:
        yield client


@pytest.fixture
def start_gateway():
    """Starts gateways with options of the test's own, and stops them after it."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(RunningGateway(*arguments, **options))
