"""Reading back the documents that people labelled, for training."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from opensearchpy import OpenSearch

from classmark.engine.errors import ClassmarkError
from classmark.mappings.binding.catalog import Catalog
from classmark.mappings.binding.fields import Named
from classmark.mappings.binding.indices import Index, find_indices, refresh, require_existing
from classmark.mappings.cluster.connection import cluster_errors
from classmark.mappings.cluster.paging import all_hits, any_of_ids
from classmark.mappings.document.layout import STATUS
from classmark.mappings.document.sources import Source, SourceFields, top_level_keys
from classmark.mappings.document.stored import LABELLED, Annotator
from classmark.model.labels import class_reader
from classmark.model.model import Model

DEFAULT_LABEL_FIELDS = ("labels", "label")


@dataclass(frozen=True)
class LabelledDocuments:
    """Columns, as `classmark.train` takes them."""

    texts: list[str]
    labels: list[list[str]]
    titles: list[str]


@dataclass(frozen=True, order=True)
class LabelledHit:
    id: str
    text: str
    labels: list[str]
    title: str
    index: str
    source: Source = field(compare=False)
    is_unbound: bool = field(compare=False)  # whether only a field that nobody named labels it


def read_labelled(
    client: OpenSearch,
    index: str,
    *,
    title_field: str | None = None,
    text_field: str | Sequence[str] | None = None,
    label_field: str | None = None,
) -> LabelledDocuments:
    """The documents that a person labelled, in a field or by a correction. Predictions are never labels.

    Fields that are not named are the binding's, or else `title`, `text`, and `labels` or `label`.
    """
    found = find_labelled(
        client, index, title_field=title_field, text_field=text_field, label_field=label_field
    )
    if not found.texts:
        raise ClassmarkError(f'"{index}" has no labelled documents. Name their field with --label-field.')
    return found


def find_labelled(
    client: OpenSearch,
    index: str,
    *,
    title_field: str | None,
    text_field: str | Sequence[str] | None,
    label_field: str | None,
) -> LabelledDocuments:
    """The same, where there may be none."""
    # The order of a scan varies, and the same documents must give the same model.
    found = sorted(labelled_hits(client, index, Named(title_field, text_field, label_field)))
    return LabelledDocuments(
        [it.text for it in found], [it.labels for it in found], [it.title for it in found]
    )


def labelled_hits(
    client: OpenSearch,
    index: str,
    named: Named,
    further: Sequence[str] = (),
    default_fields: Sequence[str] = DEFAULT_LABEL_FIELDS,
) -> Iterator[LabelledHit]:
    """A hit's source has the `further` fields alone. `default_fields` serve where no label field is known."""
    catalog, kept = Catalog(client), top_level_keys(further)
    with cluster_errors(client):
        require_existing(client, index)
        refresh(client, index)
        for concrete in find_indices(client, index):
            bound = concrete.binding.fields if concrete.binding else SourceFields()
            fields = bound.changed(named.title, named.text, named.label)
            candidates = [fields.label] if fields.label else default_fields
            mapped = _mapped(client, concrete, candidates) if candidates else None
            as_named = Annotator(_merging(catalog, concrete), fields, catalog.corrections(concrete))
            annotator = replace(as_named, fields=replace(fields, label=fields.label or mapped))
            wanted: list[Any] = [{"term": {STATUS: LABELLED}}, any_of_ids(list(annotator.corrections))]
            if annotator.fields.label:
                wanted.append({"exists": {"field": mapped}} if mapped else {"match_all": {}})
            query = {
                "bool": {"filter": {"term": {"_index": concrete.name}}, "must": {"bool": {"should": wanted}}}
            }
            # Through the name as given, so that an alias's filter applies.
            for hit in all_hits(client, index, {"query": query, "_source": [*annotator.paths, *further]}):
                source = hit.get("_source", {})
                if labels := annotator.person_labels(source, hit["_id"])[0]:
                    (text,), (title,) = fields.texts([source]), fields.titles([source])
                    rest = {key: source[key] for key in kept & source.keys()}
                    is_unbound = not (fields.label or as_named.person_labels(source, hit["_id"])[0])
                    yield LabelledHit(hit["_id"], text, list(labels), title, concrete.name, rest, is_unbound)


def label_reader(model: Model) -> Callable[[str], list[str]]:
    """Parts and spells a label as the model's classes are, and those that were merged into them."""
    return class_reader({*model.classes, *model.taxonomy.replaced})


def are_mostly_classes(labels: Sequence[str], model: Model) -> bool:
    """If not, the field that they come from merely has the usual name, and holds another scheme."""
    taxonomy, spelt = model.taxonomy, label_reader(model)
    return 2 * sum(taxonomy.meant_by(spelt(it)[0])[0] in taxonomy.known for it in labels) >= len(labels)


def _merging(catalog: Catalog, index: Index) -> Model | None:
    """The attached model if classes were merged in it, since labels may still name those that went."""
    with suppress(ClassmarkError):  # training again is the remedy for a model that is lost
        if index.binding and (model := catalog.model(index.binding.model)).taxonomy.replaced:
            return model
    return None


def _mapped(client: OpenSearch, index: Index, candidates: Sequence[str]) -> str | None:
    """The first of these fields that can be searched."""
    known = client.field_caps(index=index.name, params={"fields": ",".join(candidates)})["fields"]
    return next(
        (name for name in candidates if any(c["searchable"] for c in known.get(name, {}).values())), None
    )
