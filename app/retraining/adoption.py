"""Putting a model in another's place: attaching it, reclassifying the documents, and restoring routing."""

from dataclasses import dataclass, replace

from opensearchpy import OpenSearch

from classmark.engine.errors import ClassmarkError
from classmark.ingest.backfill.backfill import Backfilled, backfill
from classmark.mappings.binding.attach import attach
from classmark.mappings.binding.indices import Index, find_indices
from classmark.mappings.binding.leftovers import clear_leftovers
from classmark.mappings.cluster.connection import ClusterError
from classmark.model.model import Model
from classmark.retraining.steps import Show, Step, progress_shown
from classmark.retrieval.routing.state import RoutingState, get_log, get_searches, update_state


@dataclass(frozen=True)
class Adopted:
    written: int
    left: int  # documents that kept changing, or were refused
    calibrated: int  # indices
    notes: list[str]


def adopt(
    client: OpenSearch, index: str, model: Model, replaces: str, show: Show = lambda _: None
) -> Adopted:
    """Refuses if `index` has another model than `replaces` by now. If cut short, it can be called again."""
    show(Step("Attaching"))
    attach(client, index, model, replacing=replaces)
    done = _reclassify(client, index, show)
    notes = [f"{name} still needs `classmark backfill`. {why}" for name, why in done.skipped.items()]
    calibrated = sum(_route_again(client, it, model, notes, show) for it in find_indices(client, index))
    clear_leftovers(client)
    return Adopted(done.written, done.contended + done.failed, calibrated, notes)


def _reclassify(client: OpenSearch, index: str, show: Show) -> Backfilled:
    total = sum(client.count(index=it.name)["count"] for it in find_indices(client, index) if it.binding)

    def on_progress(so_far: Backfilled) -> None:
        show(Step("Reclassifying", min(so_far.read, total), total))

    on_progress(Backfilled())
    try:
        return backfill(client, index, on_progress=on_progress)
    except ClusterError:
        raise
    except ClassmarkError as obstacle:  # it takes a person's choice, so trying again would not help
        return Backfilled(skipped={index: str(obstacle)})


def _route_again(client: OpenSearch, index: Index, model: Model, notes: list[str], show: Show) -> bool:
    """With the pins, settings, query log and searches of the model before. True if it was calibrated."""
    if not (index.binding and index.binding.previous):
        return False
    before, taxonomy = RoutingState.of(index.binding.previous), model.taxonomy
    pins = {}
    for query, codes in before.pins.items():
        if kept := sorted(
            taxonomy.known.intersection(it for code in codes for it in taxonomy.meant_by(code))
        ):
            pins[query] = kept
        else:
            notes.append(f'The pin of "{query}" is gone with its classes.')
    if pins:
        update_state(client, index.name, lambda now, _: replace(now, pins=pins | now.pins), wait=False)
    if not before.table:
        return False
    from classmark.retrieval.calibration.calibrate import calibrate_index

    show(Step("Calibrating routing"))
    progress = progress_shown(
        lambda step: show(Step(f"Calibrating routing: {step.doing.lower()}", step.done, step.total))
    )
    settings = RoutingState(before.mode, before.keep, before.route_facets)
    log, searches = get_log(client, before.table), get_searches(client, before.table)
    if reason := calibrate_index(client, index, settings, log, searches, progress).reason:
        notes.append(f"Searches of {index.name} run whole. {reason}")
    return True
