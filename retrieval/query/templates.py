"""Searches that are made from words: our own, and a user's body with `{{query}}` in it."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from classmark.engine.errors import ClassmarkError
from classmark.mappings.document.layout import CODES
from classmark.mappings.document.sources import SourceFields
from classmark.retrieval.query.syntax import Query

Template = Mapping[str, Any]

PLACEHOLDER = "{{query}}"
EXAMPLE = '{"query": {"match": {"text": "{{query}}"}}}'
_PLACE = re.compile(rb"\{\{ *query *\}\}")


def text_search(
    fields: SourceFields, text: str, code: str | None = None, size: int = 10, facets: int = 0
) -> dict[str, Any]:
    """The body that looks for plain words, among documents that have `code`, with so many facets of codes."""
    query: Query = {"match_all": {}}
    if text.strip():
        query = {"multi_match": {"query": text, "fields": fields.title_and_text}}
    if code is not None:
        query = {"bool": {"must": query, "filter": {"term": {CODES: code}}}}
    aggregations = {"aggs": {"codes": {"terms": {"field": CODES, "size": facets}}}} if facets else {}
    return {"query": query, "size": size, **aggregations}


def checked_template(body: object, name: str = "The search") -> Template:
    if not isinstance(body, Mapping) or not isinstance(body.get("query"), Mapping):
        raise ClassmarkError(f'{name} is not a search body with a "query". Write one such as {EXAMPLE}.')
    if not _PLACE.search(msgspec.json.encode(body["query"])):
        raise ClassmarkError(f"{name} has no {PLACEHOLDER}. Put that where the words go, as in {EXAMPLE}.")
    return body


def filled(template: Template, text: str) -> dict[str, Any]:
    escaped = msgspec.json.encode(text)[1:-1]
    body: dict[str, Any] = msgspec.json.decode(_PLACE.sub(lambda _: escaped, msgspec.json.encode(template)))
    return body
