"""What the page must know before any view: which indices there are, and what is attached to one."""

from classmark.console.access import Calls, IndexAccess, Reply, ViewRequest, caller_client, may_read
from classmark.http.context import current
from classmark.retrieval.routing.state import RoutingState

MOST_INDICES = 100


def readable_indices() -> Reply:
    """The newest attached indices and data streams that the caller may read, by name."""
    caller_client().transport.perform_request("GET", "/", ignore=[403])  # a stranger is asked to sign in
    attached = [index for index in current()[0].catalog.indices("") if index.binding]
    newest = sorted(attached, key=lambda index: -index.created)
    names = dict.fromkeys(index.data_stream or index.name for index in newest)
    return {"indices": sorted(filter(may_read, list(names)[:MOST_INDICES]))}


def shapes(access: IndexAccess, _: ViewRequest) -> Reply:
    """Of each index behind the name that the caller may read."""
    planner = current()[0].planner
    attached = [index for index in planner.catalog.indices(access.index) if index.binding][:MOST_INDICES]
    judged = {index.name: some for index in attached if (some := planner.tables.statuses(index))}
    return {"indices": {name: some for name, some in judged.items() if may_read(name)}}


def describe(access: IndexAccess, _: ViewRequest) -> Reply:
    model, routing = access.model, RoutingState.of(access.binding)
    return {
        "name": access.index,
        "model": model.id,
        "method": model.method,
        "measured": model.confidence_is_measured,
        "notes": model.notes,
        "classes": model.classes,
        "parents": dict(model.taxonomy.parents),
        "names": dict(model.taxonomy.names),
        "topics": sorted(model.topics),
        "fields": model.fields,
        "routing": {
            "calibrated": routing.table is not None,
            "pays": routing.pays,
            "mode": routing.mode,
            "keep": routing.keep,
        },
    }


CALLS: Calls = {"index": (ViewRequest, describe), "shapes": (ViewRequest, shapes)}
