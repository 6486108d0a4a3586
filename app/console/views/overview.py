"""What the page must know before any view: which indices there are, and what is attached to one."""

from dataclasses import asdict

from classmark.console.access import Calls, IndexAccess, Reply, ViewRequest, caller_client, may_read
from classmark.http.context import current
from classmark.retrieval.routing.state import MODES, RoutingState

MOST_INDICES = 100


def readable_indices() -> Reply:
    """The newest attached indices and data streams that the caller may read, by name."""
    caller_client().transport.perform_request("GET", "/", ignore=[403])  # a stranger is asked to sign in
    attached = [index for index in current()[0].catalog.indices("") if index.binding]
    newest = sorted(attached, key=lambda index: -index.created)
    names = dict.fromkeys(index.data_stream or index.name for index in newest)
    return {"indices": sorted(filter(may_read, list(names)[:MOST_INDICES]))}


def routing_of(access: IndexAccess) -> Reply:
    """Of all the indices behind the name, as a search of it finds them."""
    tables = current()[0].planner.tables
    states = [tables.target(index, index.binding).state for index in access.attached if index.binding]
    calibrated = [state for state in states if state.table]
    deciding = calibrated or states or [RoutingState.of(access.binding)]
    mode = min((state.mode for state in deciding), key=MODES.index)
    in_mode = [state for state in deciding if state.mode == mode]
    lead = max(in_mode, key=lambda state: state.documents)
    earlier = [it.binding.previous for it in access.attached if it.binding and it.binding.previous]
    return {
        "calibrated": bool(calibrated),
        "was_calibrated": any(RoutingState.of(binding).table for binding in earlier),
        "calibrated_at": max(state.calibrated_at for state in deciding),
        "indices": len(states),
        "uncalibrated": len(states) - len(calibrated),
        "in_other_modes": len(deciding) - len(in_mode),
        "documents": lead.documents,
        "pays": any(state.pays for state in in_mode),
        "mode": mode,
        "keep": lead.keep,
    }


def shapes(access: IndexAccess, _: ViewRequest) -> Reply:
    """Of each calibrated index behind the name. Those that the caller may not read are only counted."""
    tables, listed = current()[0].planner.tables, []
    routing = routing_of(access)
    for index in sorted(access.attached, key=lambda index: -index.created)[:MOST_INDICES]:
        assert index.binding
        state = tables.target(index, index.binding).state
        if state.table and (index.name == access.index or may_read(index.name)):
            times = {key: one.compared_at for key, one in tables.verdicts.shapes(state.table).items()}
            judged = [asdict(one) | {"compared_at": times.get(one.id)} for one in tables.statuses(index)]
            listed.append({"name": index.name, "mode": state.mode, "keep": state.keep, "shapes": judged})
    unlisted = routing["indices"] - routing["uncalibrated"] - len(listed)
    return {"routing": routing, "indices": listed, "unlisted": unlisted}


def describe(access: IndexAccess, _: ViewRequest) -> Reply:
    model = access.model
    return {
        "name": access.index,
        "model": model.id,
        "other_models": sum(it.binding.model != model.id for it in access.attached if it.binding),
        "method": model.method,
        "measured": model.confidence_is_measured,
        "notes": model.notes,
        "classes": model.classes,
        "parents": dict(model.taxonomy.parents),
        "names": dict(model.taxonomy.names),
        "topics": sorted(model.topics),
        "fields": model.fields,
        "routing": routing_of(access),
    }


CALLS: Calls = {"index": (ViewRequest, describe), "shapes": (ViewRequest, shapes)}
