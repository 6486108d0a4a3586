"""Saving a reviewer's answer, which holds only if the document is as it was seen."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Annotated

from msgspec import Meta

from classmark.console.access import Calls, IndexAccess, Reply, ViewRequest
from classmark.console.views.review.class_names import Name, checked_codes, started_classes
from classmark.console.views.review.items import corrections_now, item
from classmark.engine.errors import ClassmarkError
from classmark.http.context import current
from classmark.http.messages import Refusal, Relayed
from classmark.ingest.backfill.methods import VersionMustRise, gentlest_method
from classmark.ingest.corrections import Clash, Labelling, Relabelling
from classmark.mappings.binding.corrections import Drawn
from classmark.mappings.cluster.connection import cluster_errors
from classmark.mappings.document.given import as_codes


class Answer(ViewRequest):
    """No labels withdraws the correction. An undo names the labelling to `restore` instead."""

    id: str
    within: str | None = None  # one of an alias's indices, since several may have the id
    routing: str | None = None
    labels: Annotated[tuple[Name, ...], Meta(max_length=100)] = ()
    stamp: Name | None = None
    drawn: Drawn | None = None
    restore: Labelling | None = None
    seen: Labelling | None = None
    digest: str | None = None
    ahead: Annotated[tuple[str, ...], Meta(max_length=100)] = ()
    may_raise_version: bool = False


def record(access: IndexAccess, asked: Answer) -> Reply:
    """The document as it now is, and which of those `ahead` others have corrected meanwhile.

    The `started` classes are given only if this answer can have changed them.
    """
    wanted, seen = asked.restore or Labelling(), asked.seen.labels if asked.seen else ()
    if wanted.correction:
        as_codes(wanted.labels, access.model)  # refuses a denial
    if codes := checked_codes(access, asked.labels, seen):
        wanted = Labelling(codes, "correction", asked.stamp, asked.drawn)
    change, clash = _begin(access, asked), False
    with _outcome_in_doubt(access):
        try:
            change.make(wanted, asked.seen, asked.digest)
            # Gateways keep the label that a document carries. So only an earlier one could come back.
            change.conclude(wait=change.was_labelled)
        except Clash:
            clash = True
        held, source = change.read()
        index, labels = change.write_back.index, held.correction.labels if held.correction else ()
        hit = {"_index": index, "_id": asked.id, "_routing": change.hit.routing, "_source": source}
        are_known = access.model.taxonomy.known.issuperset([*seen, *labels])
        return {
            "clash": clash,
            "item": item(access, hit, held.correction),
            "given": wanted,
            "taken": list(corrections_now(index, asked.ahead)),
            "started": None if are_known else started_classes(access, labels),
            "model": access.model.id,
        }


def take_back(access: IndexAccess, asked: Answer) -> Reply:
    """For an answer that failed and is given up. It may have been saved in part."""
    change = _begin(access, asked)
    with suppress(Clash):
        change.take_back(asked.stamp, asked.seen or Labelling())
    return {"stored": change.conclude(wait=change.was_labelled)}


def _begin(access: IndexAccess, asked: Answer) -> Relabelling:
    catalog, index = current()[0].catalog, asked.within or access.index
    if index not in (access.index, *(it.name for it in access.attached)):
        raise ClassmarkError(
            f'"{index}" is no attached index of "{access.index}". Review it by its own name.'
        )
    choose = partial(gentlest_method, access.client, catalog.client, asked.may_raise_version)
    try:
        return Relabelling.begin(access.client, catalog, index, asked.id, asked.routing, choose)
    except VersionMustRise as question:
        raise Refusal(409, "versions", str(question)) from None


@contextmanager
def _outcome_in_doubt(access: IndexAccess) -> Iterator[None]:
    """Any failure here is a 503, since the page takes a status under 500 to mean that nothing was written."""
    try:
        with cluster_errors(access.client):
            yield
    except ClassmarkError as error:
        raise Refusal(503, "unfinished", str(error)) from None
    except Relayed:
        raise Refusal(503, "unfinished", "The cluster no longer took your credentials. Try again.") from None


CALLS: Calls = {"correct": (Answer, record), "take-back": (Answer, take_back)}
