"""`calibrate`: measure what routing keeps on an index, and only then let searches be routed."""

import random
import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import msgspec
from opensearchpy import OpenSearch

from classmark.engine.errors import ClassmarkError
from classmark.engine.progress import Progress, unwatched
from classmark.engine.text.tokeniser import hash_words
from classmark.mappings.binding.binding import Binding, not_attached, read_bindings
from classmark.mappings.binding.definition import read_definition
from classmark.mappings.binding.indices import Index, find_indices
from classmark.mappings.binding.leftovers import clear_leftovers
from classmark.mappings.binding.shapes import ShapeStatus, shape_statuses, shapes_name
from classmark.mappings.cluster.connection import ClusterError, cluster_errors
from classmark.mappings.cluster.store import get_model, put_blob, read_record, replace_record
from classmark.retrieval.calibration.fitting import FEWEST_QUERIES, fit_policy
from classmark.retrieval.calibration.index_reader import IndexReader, should_exclude
from classmark.retrieval.calibration.proving import (
    MOST_SEARCHES,
    HeldOut,
    check_search,
    prove_shapes,
    why_never_routed,
)
from classmark.retrieval.calibration.trials import Experiment
from classmark.retrieval.query.templates import Template, checked_template
from classmark.retrieval.routing.inquiry import Target
from classmark.retrieval.routing.policy import PAYING_SHARE, Length
from classmark.retrieval.routing.router import Circumstances, Router
from classmark.retrieval.routing.state import (
    Census,
    Measured,
    RoutingState,
    check_mode,
    delete_table,
    log_name,
    searches_name,
    update_state,
)
from classmark.retrieval.verdicts.options import CLASSES

FEWEST_DOCUMENTS = 100
MOST_LOGGED = 3000


@dataclass(frozen=True)
class Calibration:
    """The outcome for one concrete index. `reason` says why routing does not pay, if it does not.

    Under `auto` it pays if it saves time on some shape. In other modes, narrow routes are enough.
    """

    index: str
    pays: bool
    reason: str | None
    keep: float
    mode: str
    route_facets: bool
    sorted: bool
    documents: int
    classified: int
    lengths: tuple[Measured, ...]
    shapes: tuple[ShapeStatus, ...]
    never_routed: dict[int, str]
    """Why searches like some of those given always run whole, by their number from 1."""


def calibrate(
    client: OpenSearch,
    index: str,
    queries: Iterable[str] | None = None,
    *,
    searches: Iterable[Template] = (),
    keep: float = 0.95,
    route_facets: bool = False,
    mode: str = "auto",
    track: Progress = unwatched,
) -> list[Calibration]:
    """Calibrate each attached index behind `index`, so that routed searches keep `keep` of the plain top 10.

    `queries` is a log of real ones; without it they are drawn from documents. `searches` are bodies
    with `{{query}}` in a string, whose shapes are proven too. Every gateway obeys on return.
    """
    if not 0 < keep < 1:
        raise ClassmarkError(
            f"--keep is a share of the top 10, between 0 and 1, such as 0.95. It was {keep}."
        )
    if isinstance(queries, str):
        raise ClassmarkError("queries is a list of texts. For a file, use `classmark calibrate --queries`.")
    if isinstance(searches, Mapping | str):
        raise ClassmarkError("searches is a list of search bodies. Put yours in one.")
    bodies = [checked_template(body, f"Search {number}") for number, body in enumerate(searches, 1)]
    if len(bodies) > MOST_SEARCHES:
        raise ClassmarkError(
            f"{len(bodies)} searches are over the limit of {MOST_SEARCHES}. Let traffic prove the rest."
        )
    settings = RoutingState(check_mode(mode), keep, route_facets)
    distinct = list(dict.fromkeys(query.strip() for query in queries or () if isinstance(query, str)))
    log = random.Random(0).sample(distinct, min(len(distinct), MOST_LOGGED))
    with cluster_errors(client):
        names = read_bindings(client, index)
        attached = [found for found in find_indices(client, index) if found.name in names]
        for found, (number, body) in product(attached, enumerate(bodies, 1)):
            check_search(client, found.name, body, f"search {number}")
        reports = [calibrate_index(client, found, settings, log, bodies, track) for found in attached]
    clear_leftovers(client)
    return reports


def calibrate_index(
    client: OpenSearch,
    index: Index,
    settings: RoutingState,
    log: Sequence[str],
    searches: Sequence[Template] = (),
    track: Progress = unwatched,
) -> Calibration:
    if index.binding is None:
        raise not_attached(index.name)
    started, model = time.time(), get_model(client, index.binding.model)
    reader = IndexReader(client, index, model, index.binding.fields)
    client.indices.refresh(index=index.name, params={"ignore": 403})
    census = Census(*reader.census(), index.uuid)
    state = replace(settings, table=None, census=census, lengths=(), proves_shapes=True)
    shapes: list[ShapeStatus] = []
    reason = _unfit(census, reader, index.name)
    if reason is None:
        experiment = Experiment(reader, model, census.classified, log, track)
        router, lengths, held_out = _measure(experiment, reader, settings.keep, census)
        state = replace(state, table=(table := f"routing:{secrets.token_hex(12)}"))
        proven = prove_shapes(
            client, Target(index, index.binding, state, lambda: router), held_out, searches, track
        )
        record = msgspec.to_builtins(proven)
        put_blob(client, log_name(table), msgspec.json.encode(log))
        put_blob(client, searches_name(table), msgspec.json.encode(searches))
        put_blob(client, table, router.to_bytes())
        replace_record(client, shapes_name(table), read_record(client, shapes_name(table)), record)
        shapes = shape_statuses(record, read_definition(client, index.name))
        # The first shape of each length is the one that routes were fitted to.
        speeds = {one.status.length: one.speed(CLASSES[0]) for one in reversed(proven.values())}
        timed = (replace(one, speedup=speeds.get(one.name) if one.pays else None) for one in lengths)
        state = replace(state, lengths=tuple(timed))
        reason = _why_not(state, shapes)
    now = time.time()
    state = replace(state, calibrated_at=now, seconds=now - started)
    _publish(client, index, state, settings.table)
    reasons = (why_never_routed(one, index.binding.fields, state.route_facets) for one in searches)
    never_routed = {number: why for number, why in enumerate(reasons, 1) if why}
    return Calibration(
        index.name, reason is None, reason, state.keep, state.mode, state.route_facets, index.sorted,
        census.documents, census.classified, state.lengths, tuple(shapes), never_routed,
    )  # fmt: skip


def _measure(
    experiment: Experiment, reader: IndexReader, keep: float, census: Census
) -> tuple[Router, list[Measured], dict[Length, list[HeldOut]]]:
    queries, classified = experiment.queries(), census.classified / census.documents
    trials = {key: some for key, some in experiment.trials(queries).items() if len(some) >= FEWEST_QUERIES}
    policies = {
        length.key(in_titles): fit_policy(some, experiment.router, Circumstances(keep, in_titles), classified)
        for (length, in_titles), some in trials.items()
    }
    router, measured = replace(experiment.router, policies=policies), []
    for length in (length for length in Length if length in policies):
        point = policies[length].point(keep)
        kept, share = (point.kept, point.share) if point else (1.0, 1.0)
        searches = [(drawn.text, experiment.query(drawn.text)) for drawn in queries[length]]
        excludes = should_exclude(reader, router, keep, searches if share < PAYING_SHARE else [])
        for key in policies.keys() & {length.key(False), length.key(True)}:
            policies[key] = replace(policies[key], excludes=excludes)
        measured.append(Measured(length.value, len(trials[length, False]), kept, share, share < PAYING_SHARE))
    return router, measured, experiment.held_out(queries, policies)


def _unfit(census: Census, reader: IndexReader, index: str) -> str | None:
    if census.documents < FEWEST_DOCUMENTS:
        return f"It has {census.documents:,} documents, and calibration needs {FEWEST_DOCUMENTS}."
    if census.classified < max(FEWEST_DOCUMENTS, (1 - PAYING_SHARE) * census.documents):
        return (
            f"Only {census.classified:,} of its {census.documents:,} documents have a class from the "
            f"attached model, and the others are always searched. Run `classmark backfill {index}` first."
        )
    if not len(hash_words(one.title + " " + one.text for one in reader.sample(FEWEST_DOCUMENTS)).hashes):
        return "Its _source holds no text in the attached fields, so no keywords can be counted."
    return None


def _why_not(state: RoutingState, shapes: Sequence[ShapeStatus]) -> str | None:
    lengths, keep = state.lengths, state.keep
    if not lengths:
        return "Too few queries found anything to measure what routing would keep."
    if any(one.state == "routed" for one in shapes) if state.mode == "auto" else state.pays:
        return None
    if state.pays:
        return (
            "No plan saves time on the searches that were tried. Heavier ones may gain, and are routed once "
            "their traffic or --search proves it. To restrict them all the same, use --mode filter."
        )
    least = min(length.share for length in lengths)
    return (
        f"Keeping {keep:.0%} of the top 10 takes {least:.0%} of the index or more, and routing pays only "
        f"under {PAYING_SHARE:.0%}: the classes say little about which documents match."
    )


def _publish(client: OpenSearch, index: Index, state: RoutingState, renewed: str | None) -> None:
    """Name the new table in the binding, then delete the old one, unless another index made it.

    Renewing a table gives way to any calibration made meanwhile, whose settings are newer.
    """
    replaced = None

    def change(old: RoutingState, binding: Binding) -> RoutingState:
        nonlocal replaced
        if not index.binding or binding.model != index.binding.model:
            raise ClassmarkError(f'Another model was attached to "{index.name}" meanwhile. Calibrate again.')
        if renewed and old.table != renewed:
            raise ClassmarkError(f'"{index.name}" was calibrated meanwhile.')
        replaced = old.table if old.census.uuid == index.uuid else None
        return replace(state, pins=old.pins)

    try:
        update_state(client, index.name, change)
    except ClassmarkError as error:
        # After any other failure of the cluster's, the binding may name the new table all the same.
        if not isinstance(error, ClusterError) or error.status in (401, 403, 404):
            delete_table(client, state.table)
        raise
    delete_table(client, replaced)
