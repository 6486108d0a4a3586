"""A calibrated index for the tests of routing, and ways to compare its answers."""

import dataclasses
import uuid

import pytest
from msgspec.structs import replace

import classmark
from classmark.mappings.binding.binding import read_bindings
from classmark.mappings.binding.catalog import Catalog
from classmark.mappings.binding.indices import find_indices
from classmark.mappings.binding.shapes import shapes_name
from classmark.mappings.cluster.connection import Caller
from classmark.mappings.cluster.store import STORE_INDEX, get_blob, put_blob, read_record
from classmark.retrieval.audit.judge import standing
from classmark.retrieval.calibration import proving, trials
from classmark.retrieval.executor import Executor
from classmark.retrieval.routing.planner import Planner
from classmark.retrieval.routing.state import RoutingState, delete_table, update_state
from classmark.retrieval.verdicts.evidence import Moments
from classmark.retrieval.verdicts.options import SPLIT
from tests import corpus

SPACE = {"multi_match": {"query": "orbit planet the", "fields": ["title", "text"]}}
RARE = {"id": "rare", "title": "quokka", "text": "recipe butter oven garlic quokka flour quokka"}


def records(count=1200, seed=7):
    made = corpus.documents(count, seed)
    return [{**one, "year": 2000 + n // 6 % 2, "shelf": one["labels"][0]} for n, one in enumerate(made)]


def fill(client, index, model, documents, **options):
    classmark.attach(client, index, model, wait=False, **options)
    classmark.index_documents(client, index, documents)


def calibrate(client, index, queries=None, sources=60, fields=0, **options):
    """On a few hundred queries, where a user's takes thousands. Only `filter` routes so small an index."""
    options.setdefault("mode", "filter")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trials, "SOURCES", sources)
        patch.setattr(proving, "_MOST_FIELDS", fields)  # that get a `match` shape of their own
        (report,) = classmark.calibrate(client, index, queries, **options)
    return report


def given_verdict(client, index, body, option):
    """Record that the shape of `body` has earned `option`, as it would on a large index, or none."""
    planner = Planner(Catalog(client))
    inquiry = Executor(planner, Caller.of(client)).read(index, body, {}, "auto")
    inquiry = inquiry if option == SPLIT else inquiry.for_hits
    earned = replace(
        standing(planner, inquiry),
        width=None if option == SPLIT else 0,
        learning=(),
        quickest=option,
        speeds={option.timed_as: Moments(60, 1, 0)} if option else {},
    )
    planner.tables.verdicts.update(inquiry.targets[0].state.table, lambda _: {earned.status.id: earned})


def as_if_confirmed(client, index):
    """So that searches are audited as rarely as on a site that has had traffic."""
    Planner(Catalog(client)).tables.verdicts.update(
        state_of(client, index).table,
        lambda shapes: {key: replace(one, confirming={}) for key, one in shapes.items()},
    )


def shapes_of(client, index):
    """By outline and length."""
    return {(one.outline, one.length): one for one in classmark.status(client, index).indices[0].shapes}


def state_of(client, index):
    return RoutingState.of(read_bindings(client, index)[index])


def ranking(response):
    """A wrapped query adds its terms' scores in another order, which can change their last digit."""
    return [(hit["_index"], hit["_id"], round(hit["_score"], 4)) for hit in response["hits"]["hits"]]


def untimed(response):
    return {key: value for key, value in response.items() if key != "took"}


@pytest.fixture
def copied(client, calibrated, index):
    """A copy of the calibrated index, with a table and verdicts of its own, for a test to change."""
    table = f"routing:{uuid.uuid4().hex}"
    original = state_of(client, calibrated).table
    described = client.indices.get(index=calibrated)[calibrated]
    settings = {"sort": described["settings"]["index"]["sort"]}
    client.indices.create(index=index, body={"mappings": described["mappings"], "settings": settings})
    client.reindex(body={"source": {"index": calibrated}, "dest": {"index": index}}, refresh=True)
    put_blob(client, table, get_blob(client, original))
    client.index(
        index=STORE_INDEX, id=shapes_name(table), body=read_record(client, shapes_name(original)).values
    )
    (described,) = find_indices(client, index)

    def own(state, _):
        return dataclasses.replace(
            state, table=table, census=dataclasses.replace(state.census, uuid=described.uuid)
        )

    update_state(client, index, own, wait=False)
    yield index
    delete_table(client, table)


@pytest.fixture(scope="session")
def calibrated(client, model):
    """Tests must leave it as they find it."""
    index = f"test-routed-{uuid.uuid4().hex[:12]}"
    fill(client, index, model, [*records(), RARE])
    calibrate(client, index, sources=150, fields=2)
    as_if_confirmed(client, index)
    yield index
    table = state_of(client, index).table
    client.indices.delete(index=index)
    delete_table(client, table)
