"""A document as Review shows it: its text, what people have said of it, and what the model thinks."""

from collections.abc import Sequence
from dataclasses import replace

from classmark.console.access import IndexAccess, Reply
from classmark.console.cards import Hit, card, title_and_text
from classmark.http.context import current
from classmark.ingest.corrections import Labelling, text_digest
from classmark.ingest.labelled import DEFAULT_LABEL_FIELDS
from classmark.mappings.binding.corrections import Correction, find_corrections
from classmark.mappings.document.given import classes_of
from classmark.mappings.document.sources import field_columns
from classmark.mappings.document.stored import Annotator, Stored, read_stored
from classmark.model.teaching import READ

LIKELIEST = 9


def item(access: IndexAccess, hit: Hit, correction: Correction | None) -> Reply:
    model, fields, source = access.model, access.fields_of(hit), hit.get("_source", {})
    title, text = title_and_text(hit, fields)
    (ranked,) = model.classify([text], [title], field_columns([source], model.fields), top=LIKELIEST).ranked
    annotator = current()[0].catalog.annotator(hit["_index"]) or Annotator(model, fields)
    labelling = Labelling.of(annotator, source, correction)
    has_own = labelling.origin in ("correction", "field")
    return {
        "card": card(hit, fields, length=READ),
        "likeliest": [(it.code, it.probability) for it in ranked]
        or model.explain(text, title).posterior,  # an unclassified text may still lean somewhere
        "classes": annotator.meant(
            labelling.labels if has_own else classes_of(read_stored(source) or Stored(), model)
        ),
        "noted": noted_labels(access, hit),
        "labelling": labelling,
        "digest": text_digest(annotator.fields, source),
    }


def unbound_fields(access: IndexAccess) -> Sequence[str]:
    """Where an index has no label field, retraining still reads labels from these."""
    return () if access.binding.fields.label else DEFAULT_LABEL_FIELDS


def noted_labels(access: IndexAccess, hit: Hit) -> list[tuple[str, list[str]]]:
    """Each unbound field that holds labels, with them."""
    fields, source = access.fields_of(hit), hit.get("_source", {})
    readers = {name: Annotator(access.model, replace(fields, label=name)) for name in unbound_fields(access)}
    return [(name, labels) for name, it in readers.items() if (labels := it.field_labels(source))]


def corrections_now(index: str, ids: Sequence[str]) -> dict[str, Correction]:
    """Not the catalog's, which may be a second old. A set that has just begun is named for the uuid."""
    catalog = current()[0].catalog
    found = catalog.write_index(index)
    set_name = found and (found.correction_set or found.uuid)
    return find_corrections(catalog.client, set_name, ids) if set_name and ids else {}
