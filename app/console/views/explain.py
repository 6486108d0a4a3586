"""The Explain view: how the model reads one text."""

import random
from typing import Annotated

from msgspec import Meta

from classmark.console.access import Calls, IndexAccess, Reply, ViewRequest, shuffled
from classmark.console.cards import spans, title_and_text
from classmark.engine.classifier import Explanation
from classmark.engine.errors import ClassmarkError
from classmark.mappings.document.sources import field_columns

LONGEST_TEXT = 1_000_000
_UNREAD_SHOWN = 1500

Limited = Annotated[str, Meta(max_length=LONGEST_TEXT)]


class Text(ViewRequest):
    text: Limited = ""
    title: Limited = ""
    fields: dict[str, Limited] = {}  # noqa: RUF012 (msgspec copies a default)


class DocumentChoice(ViewRequest):
    id: str | None = None


def explain(access: IndexAccess, asked: Text) -> Reply:
    """Without access to the model, only the decision, as `/_classmark/classify` gives it."""
    model, columns = access.model, {name: [value] for name, value in asked.fields.items()}
    decision = model.classify([asked.text], [asked.title], columns)[0]._asdict()
    if not access.may_see_keywords():
        return {"decision": decision}
    return {
        "decision": decision,
        "reading": _reading(model.explain(asked.text, asked.title)),
        "evidence": model.evidence(asked.text, asked.title, asked.fields),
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
    """What the model reads of the document with this id, or of a random one."""
    query = {"ids": {"values": [asked.id]}} if asked.id else {"match_all": {}}
    hits = access.search({"query": shuffled(query, random.getrandbits(31)), "size": 1})["hits"]["hits"]
    if not hits:
        raise ClassmarkError(
            f'"{access.index}" has no document with the id "{asked.id}". Check the id.'
            if asked.id
            else f'"{access.index}" has no documents yet. Paste a text instead.'
        )
    title, text = title_and_text(hits[0], access.binding.fields)
    columns = field_columns([hits[0].get("_source", {})], access.model.fields)
    fields = {name: value[:LONGEST_TEXT] for name, (value,) in columns.items()}
    return {
        "id": hits[0]["_id"],
        "title": title[:LONGEST_TEXT],
        "text": text[:LONGEST_TEXT],
        "fields": fields,
    }


CALLS: Calls = {"explain": (Text, explain), "document": (DocumentChoice, fetch_document)}
