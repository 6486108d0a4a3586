"""The Classes view: counts by code, one class's keywords and documents, and the index's coverage."""

from typing import Annotated

from msgspec import Meta

from classmark.console.access import Calls, IndexAccess, Reply, ViewRequest, code_counts
from classmark.console.cards import card
from classmark.http.context import current
from classmark.mappings.binding.status import Status, status
from classmark.mappings.document.layout import CONFIDENCE
from classmark.retrieval.query.templates import text_search

MOST_CODES = 65_000  # a cluster allows 65,535 buckets
KEYWORDS = 20
PAGE = 10


class Class(ViewRequest):
    code: str
    start: Annotated[int, Meta(ge=0, le=10_000 - PAGE)] = 0


def count(access: IndexAccess, _: ViewRequest) -> Reply:
    found = access.search(text_search(access.binding.fields, "", size=0, facets=MOST_CODES))
    return {"counts": code_counts(found)}


def coverage(access: IndexAccess, _: ViewRequest) -> Status:
    return status(access.client, access.index, catalog=current()[0].catalog)


def show(access: IndexAccess, asked: Class) -> Reply:
    """The surest documents first. `keywords` is None for a caller who may not see them."""
    body = text_search(access.binding.fields, "", asked.code, PAGE)
    order = {"sort": [{CONFIDENCE: {"order": "desc", "unmapped_type": "float"}}], "track_total_hits": True}
    hits = access.search(body | order | {"from": asked.start})["hits"]
    is_shown = asked.code in access.model.classes and access.may_see_keywords()
    return {
        "total": hits["total"]["value"],
        "cards": [card(hit, access.fields_of(hit)) for hit in hits["hits"]],
        "keywords": access.model.keywords(asked.code, KEYWORDS) if is_shown else None,
    }


CALLS: Calls = {"counts": (ViewRequest, count), "coverage": (ViewRequest, coverage), "class": (Class, show)}
