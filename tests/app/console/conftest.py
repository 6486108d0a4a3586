"""Browsers and one gateway, in front of a cluster that checks credentials and records who asked what.

A test runs in Chromium, which costs less, or in Firefox where there is none. One marked `both_browsers` runs
in both. With CLASSMARK_TEST_BROWSERS=chromium,firefox or one of the two, every test runs in just those.
"""

import os
import uuid

import pytest
from playwright.sync_api import expect

import classmark
from tests import corpus, routed
from tests.app.console.driving import Console
from tests.app.gateway.guarded import OWN_ENVIRONMENT, Guarded
from tests.browser import BROWSERS, browsers
from tests.gateway_fixtures import RunningGateway
from tests.programs import can_have_chromium

_CREDENTIALS = {"username": "admin", "password": "admin-secret"}

expect.set_options(timeout=90_000)  # a first request may compile kernels


def pytest_configure(config):
    config.addinivalue_line("markers", "both_browsers: uses something in which browsers may differ")


def pytest_generate_tests(metafunc):
    if "browser_name" in metafunc.fixturenames:
        one = "chromium" if can_have_chromium() else "firefox"
        usual = list(BROWSERS) if metafunc.definition.get_closest_marker("both_browsers") else [one]
        chosen = os.environ.get("CLASSMARK_TEST_BROWSERS")
        metafunc.parametrize("browser_name", chosen.split(",") if chosen else usual)


@pytest.fixture(scope="package")
def cluster(node_url):
    with Guarded(node_url) as guarded:
        yield guarded


@pytest.fixture(autouse=True)
def _forget_requests_and_cues(cluster, console_url):
    cluster.reset()


@pytest.fixture(scope="package")
def console_url(cluster):
    with RunningGateway(cluster.url, env=OWN_ENVIRONMENT) as gateway:
        yield gateway.url


@pytest.fixture(scope="package")
def _signed_in():
    with browsers(http_credentials=_CREDENTIALS) as context_of:
        yield context_of


@pytest.fixture
def console(_signed_in, browser_name, console_url):
    """A tab of `admin`'s. A script error, a breach of the policy or a request elsewhere fails the test."""
    with _signed_in(browser_name).new_page() as page:
        opened = Console(page, console_url)
        yield opened
        if page.url.startswith(opened.url):
            page.evaluate("localStorage.clear()")  # the next test shares it
        assert opened.faults == []


@pytest.fixture
def colleague(console, console_url):
    """The same, with storage of its own."""
    with console.page.context.browser.new_context(http_credentials=_CREDENTIALS) as context:
        opened = Console(context.new_page(), console_url)
        yield opened
        assert opened.faults == []


@pytest.fixture(scope="package")
def library(client, model):
    """A calibrated index that no test changes."""
    name = f"test-{uuid.uuid4().hex[:12]}"
    classmark.attach(client, name, model, wait=False)
    classmark.index_documents(client, name, corpus.documents(420, seed=2))
    routed.calibrate(client, name, sources=100, mode="auto")
    yield name
    client.indices.delete(index=name)


@pytest.fixture
def small(client, attached):
    """A few short documents, so that the model is unsure of some, in an index that is not calibrated."""
    records = [{**record, "title": ""} for record in corpus.documents(24, seed=3, length=6)]
    classmark.index_documents(client, attached, records)
    return attached
