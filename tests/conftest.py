"""A real OpenSearch for the tests: the one at CLASSMARK_TEST_URL, or else a node that they start."""

import os
import uuid

import pytest
from hypothesis import settings

import classmark
from classmark.local.node import Node, free_port
from classmark.mappings.binding.attach import attach
from classmark.mappings.cluster.connection import connect
from tests import corpus, thesaurus
from tests.lanes import lane_of

pytest_plugins = ["tests.distribution.wheel", "tests.kernels", "tests.gateway_fixtures", "tests.routed"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# These nodes live too briefly to repay Java's optimising compiler or its concurrent collector.
os.environ.setdefault("OPENSEARCH_JAVA_OPTS", "-XX:TieredStopAtLevel=1 -XX:-UseG1GC -XX:+UseSerialGC")


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(lane_of(item)))


@pytest.fixture(scope="session")
def make_node():
    """Makes nodes, not yet started, and removes them at the end."""
    nodes = []

    def make():
        nodes.append(Node.temporary())
        return nodes[-1]

    yield make
    for node in nodes:
        node.remove()


@pytest.fixture(scope="session")
def node_url(make_node):
    version = os.environ.get("CLASSMARK_TEST_VERSION")
    settings = {"script.max_compilations_rate": "1000/1m"}  # the generated writes bring many scripts
    return (
        os.environ.get("CLASSMARK_TEST_URL") or make_node().start(free_port(), version, settings=settings).url
    )


@pytest.fixture
def two_nodes(make_node):
    """A running cluster of two, as (manager, other). It survives the loss of `other`."""
    manager, other, transport = make_node(), make_node(), free_port()
    shared = {
        "cluster.name": f"pair-{transport}",
        "discovery.type": "zen",
        "discovery.seed_hosts": f"127.0.0.1:{transport}",
        "cluster.initial_cluster_manager_nodes": "manager",
    }
    url = manager.start(
        free_port(), settings={**shared, "node.name": "manager", "transport.port": transport}
    ).url
    other.start(free_port(), settings={**shared, "node.name": "other", "node.roles": "data,ingest"})
    connect(url).cluster.health(params={"wait_for_nodes": 2})
    yield manager, other
    manager.remove()
    other.remove()


@pytest.fixture(scope="session")
def client(node_url):
    with connect(node_url) as connected:
        yield connected


@pytest.fixture
def index(client):
    """A name nobody has used. Indices, streams and templates whose names start with it are deleted after."""
    name = f"test-{uuid.uuid4().hex[:12]}"
    yield name
    for path in (
        "_data_stream/",
        "",
        "_index_template/",
        "_component_template/classmark-",
        "_component_template/",
    ):
        client.transport.perform_request("DELETE", f"/{path}{name}*", params={"ignore": 404})
    for template, body in client.indices.get_template().items():
        if body["index_patterns"][0].startswith(name):
            client.indices.delete_template(name=template)


@pytest.fixture(scope="session")
def model():
    return classmark.train(*corpus.columns(corpus.documents()))


@pytest.fixture(scope="session")
def other_model():
    """A model with other classes: only the part of each label before the dot."""
    texts, labels, titles = corpus.columns(corpus.documents(seed=1))
    return classmark.train(texts, [f"broad-{label.split('.')[0]}" for (label,) in labels], titles)


@pytest.fixture(scope="session")
def subjects_model(tmp_path_factory):
    (path := tmp_path_factory.mktemp("thesaurus") / "thesaurus.ttl").write_text(thesaurus.turtle())
    return classmark.train(*thesaurus.documents(), taxonomy=path)


@pytest.fixture
def attached(client, index, model):
    """A new, empty index with `model` attached. No gateway has seen its name, so nothing need wait."""
    attach(client, index, model, wait=False)
    return index
