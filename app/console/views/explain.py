"""The Explain view: how the model reads one text."""

import random

from classmark.console.access import Calls, IndexAccess, Reply, ViewRequest, check_length, shuffled
from classmark.console.cards import spans, title_and_text
from classmark.engine.classifier import Explanation
from classmark.engine.errors import ClassmarkError
from classmark.mappings.document.sources import field_columns
from classmark.mappings.document.stored import Annotator, read_stored

LONGEST_TEXT = 1_000_000
_EVIDENCE_ROWS = 30
_UNREAD_SHOWN = 1500


class Text(ViewRequest):
    text: str = ""
    title: str = ""
    fields: dict[str, str] = {}  # noqa: RUF012 (msgspec copies a default)


class DocumentChoice(ViewRequest):
    id: str | None = None
    within: str | None = None  # one of an alias's indices, since several may have the id


def explain(access: IndexAccess, asked: Text) -> Reply:
    """Without access to the model, only the decision, as `/_classmark/classify` gives it."""
    for name, value in [("title", asked.title), ("text", asked.text), *asked.fields.items()]:
        check_length(value, f'The field "{name}"', LONGEST_TEXT, "Shorten it, or use `classmark explain`.")
    model, columns = access.model, {name: [value] for name, value in asked.fields.items()}
    decision = model.classify([asked.text], [asked.title], columns)[0]._asdict()
    if not access.may_see_keywords():
        return {"decision": decision}
    return {
        "decision": decision,
        "reading": _reading(model.explain(asked.text, asked.title)),
        "evidence": [
            tree.abridged(_EVIDENCE_ROWS) for tree in model.evidence(asked.text, asked.title, asked.fields)
        ],
    }


def _reading(explanation: Explanation) -> Reply:
    """A span's number is its step's."""
    title, text, steps = explanation.title, explanation.text, explanation.steps
    in_title, in_text = (
        [(step.start, step.end) if step.field == field else (0, 0) for step in steps]
        for field in ("title", "text")
    )
    stop = max([explanation.read - len(title), *(end for _, end in in_text), 0])
    return {
        "title": spans(title, in_title),
        "text": spans(text[:stop], in_text),
        "unread": spans(text[stop:], (), end=_UNREAD_SHOWN),
        "share": explanation.read / max(len(title) + len(text), explanation.read, 1),
        "steps": steps,
        "posterior": explanation.posterior,
    }


def fetch_document(access: IndexAccess, asked: DocumentChoice) -> Reply:
    """What the model reads of the document with this id, or of a random one, and what the index holds."""
    query: Reply = {"ids": {"values": [asked.id]}} if asked.id else {"match_all": {}}
    if asked.within:
        query = {"bool": {"filter": [query, {"term": {"_index": asked.within}}]}}
    hits = access.search({"query": shuffled(query, random.getrandbits(31)), "size": 1})["hits"]["hits"]
    if not hits:
        raise ClassmarkError(
            f'"{access.index}" has no document with the id "{asked.id}". Check the id.'
            if asked.id
            else f'"{access.index}" has no documents yet. Paste a text instead.'
        )
    (hit,) = hits
    source, read = hit.get("_source", {}), access.fields_of(hit)
    title, text = title_and_text(hit, read)
    columns = field_columns([source], access.model.fields)
    # A document that was written past the gateway has no codes yet, but its label field counts all the same.
    stored = read_stored(source) or Annotator(None, read).annotate([source])[0]
    return {
        "id": hit["_id"],
        "index": hit["_index"],
        "title": title[:LONGEST_TEXT],
        "text": text[:LONGEST_TEXT],
        "fields": {name: value[:LONGEST_TEXT] for name, (value,) in columns.items()},
        "stored": stored,
    }


CALLS: Calls = {"explain": (Text, explain), "document": (DocumentChoice, fetch_document)}
