"""The classes that a reviewer may give: the model's, those that people have started, and sound new ones."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta

from classmark.console.access import Calls, IndexAccess, Reply, ViewRequest
from classmark.engine.errors import ClassmarkError
from classmark.engine.taxonomy import NEGATION
from classmark.http.context import current
from classmark.mappings.document.given import as_codes, other_meaning
from classmark.mappings.document.layout import CODES, ORDINAL, STATUS
from classmark.mappings.document.stored import LABELLED, Annotator

MOST_STARTED = 1000

Name = Annotated[str, Meta(max_length=256)]


class TypedClass(ViewRequest):
    typed: Name


def started_classes(access: IndexAccess, latest: Sequence[str] = ()) -> list[str]:
    """The classes that the model does not know yet, of documents that the caller may see.

    A document of such a class has no ordinal. Where the class is only a further one, corrections name it.
    """
    catalog, model = current()[0].catalog, access.model
    corrected = (catalog.corrections(index).values() for index in access.attached)
    further = {code for some in corrected for labels in some for code in labels[1:]} - model.taxonomy.known
    terms = {"field": CODES, "size": MOST_STARTED}
    unplaced = {"bool": {"must_not": {"exists": {"field": ORDINAL}}}}
    aggregations = {
        "further": {"terms": terms | {"include": [NEGATION, *sorted(further)[:MOST_STARTED]]}},  # never empty
        "unplaced": {"filter": unplaced, "aggs": {"codes": {"terms": terms}}},
    }
    found = access.search({"query": {"term": {STATUS: LABELLED}}, "size": 0, "aggs": aggregations})
    buckets = (
        found["aggregations"]["unplaced"]["codes"]["buckets"] + found["aggregations"]["further"]["buckets"]
    )
    codes = Annotator(model).meant([*latest, *(bucket["key"] for bucket in buckets)])
    return [code for code in codes if code not in model.taxonomy.known and not other_meaning(code, model)]


def checked_codes(access: IndexAccess, labels: Sequence[str], held: Sequence[str] = ()) -> tuple[str, ...]:
    """The labels as they are to be stored. One that the document `held` before needs no check."""
    known = access.model.taxonomy.known.difference(access.model.topics)
    if known.issuperset(labels):
        return tuple(dict.fromkeys(labels))
    started = [*started_classes(access), *held]
    codes = as_codes(labels, access.model, started)
    for code in set(codes).difference(known, started):
        if meaning := other_meaning(code, access.model):
            raise ClassmarkError(f'A class cannot be called "{code}", which {meaning}.')
    return codes


def class_named(access: IndexAccess, asked: TypedClass) -> Reply:
    """The class that a typed name would be saved as, if it may be."""
    if not (codes := checked_codes(access, [asked.typed])):
        raise ClassmarkError("A class needs a name. Type one.")
    return {"code": codes[0]}


CALLS: Calls = {"class-name": (TypedClass, class_named)}
