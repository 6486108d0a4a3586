"""Attaching a model to indices present, new and future, changing it, rolling back, and detaching."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

from opensearchpy import OpenSearch, RequestError

from classmark.engine.errors import ClassmarkError
from classmark.mappings.binding.binding import Binding
from classmark.mappings.binding.fields import (
    Named,
    check_named,
    check_text_is_found,
    remarks,
    traced,
    trained_or_default,
)
from classmark.mappings.binding.indices import require_existing, simulate_index
from classmark.mappings.binding.leftovers import clear_leftovers
from classmark.mappings.binding.rebinding import Reach, Rebound, rebind
from classmark.mappings.binding.templates import Templates
from classmark.mappings.cluster.connection import cluster_errors, details_of, reason_of
from classmark.mappings.cluster.store import put_model
from classmark.mappings.document.layout import PROPERTIES, SORT_SETTINGS
from classmark.mappings.document.schema import Schema, check_source, has_own_sort, sort_obstacle
from classmark.mappings.document.sources import SourceFields
from classmark.mappings.document.stored import Annotator
from classmark.model.model import Model

_LIKE_ANY_STRING = {"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}}


def _schema_of_new(client: OpenSearch, name: str, templates: Templates) -> Schema:
    """What the user's templates would give an index of this name."""
    simulated = simulate_index(client, name)
    return Schema.of_templates(name, [simulated] if simulated is not None else templates.legacy_for(name))


def create_index(client: OpenSearch, schema: Schema, fields: SourceFields, *, sort: bool) -> str | None:
    """Create the index with our mapping. Returns why it could not be sorted, if so."""
    name = schema.name
    mappings: dict[str, Any] = {"properties": PROPERTIES}
    if not schema.mappings:
        # Else a first title of 1984 would make the field a number, and fail every later document.
        paths = fields.title_and_text
        mappings["dynamic_templates"] = [
            {f"classmark_{path}": {"path_match": path, "mapping": _LIKE_ANY_STRING}} for path in paths
        ]
    obstacle = None
    if sort and has_own_sort(schema):
        obstacle = sort_obstacle(schema)
    elif sort:
        try:
            client.indices.create(index=name, body={"mappings": mappings, "settings": SORT_SETTINGS})
            return None
        except RequestError as error:
            obstacle = reason_of(details_of(error))
    client.indices.create(index=name, body={"mappings": mappings})
    return obstacle


def attach(
    client: OpenSearch,
    index: str,
    model: Model | str | PathLike[str],
    *,
    title_field: str | None = None,
    text_field: str | Sequence[str] | None = None,
    label_field: str | None = None,
    template: bool = False,
    sort: bool | None = None,
    wait: bool = True,
    replacing: str | None = None,
) -> Rebound:
    """Bind a model to an index, alias, data stream or pattern, or with `template` to an index template.

    A missing index is created, sorted unless `sort` is False. A user's template gains the sort only if `sort`
    is True. A field left as None is the earlier binding's, else the model's, else the default; "" means none.
    With `wait`, every gateway obeys by the time this returns. With `replacing`, a model's id, nothing changes
    if an index has a third model, or none.
    """
    loaded = model if isinstance(model, Model) else Model.load(model)
    named, trained = (
        Named(title_field, text_field, label_field),
        SourceFields(loaded.title_field, loaded.text_fields),
    )
    notes: dict[str, list[str]] = {}

    def bind(schema: Schema, old: Binding | None) -> Binding:
        if replacing and (old.model not in (replacing, loaded.id) if old else schema.client):
            raise another_model(schema.name)
        unnamed = old.fields if old else trained_or_default(trained, [schema, *schemas])
        asked = unnamed.changed(title_field, text_field, label_field)
        fields = traced(asked, named, schema)
        notes[schema.name] = [*remarks(asked, fields, schema), *(loaded.notes if loaded.provenance else ())]
        if old is None or old.model == loaded.id:
            return replace(old or Binding(loaded.id), fields=fields)
        # Calibration belongs to a model: it starts afresh, unless this is the way back.
        routing = old.previous.routing if old.previous and old.previous.model == loaded.id else {}
        return Binding(loaded.id, fields, routing, replace(old, previous=None))

    with cluster_errors(client):
        names = _names(client, index, template)
        templates, reach = Templates.read(client), Reach.read(client, names)
        missing = [name for name in names if "*" not in name and not client.indices.exists(index=name)]
        new = [_schema_of_new(client, name, templates) for name in missing]
        places = [*reach.bound(), *((schema, None) for schema in new)]
        schemas = [schema for schema, _ in places]
        for schema in schemas:
            check_source(schema)
        for future in reach.futures:
            future.check(client)
        check_named(named, schemas)
        if not named.text:
            check_text_is_found([(schema, bind(schema, old).fields) for schema, old in places])
        put_model(client, loaded)
        if loaded.rules or loaded.method != "fitted":
            Annotator(loaded).warm_up()  # into numba's cache, or a gateway would compile with a write waiting
        created = {it.name: _create(client, it, bind(it, None).fields, templates, sort) for it in new}
        reach = Reach.read(client, names)  # storing and compiling take a while
        rebound = rebind(client, reach, bind, sort, wait)
    reasons = {name: reason for name, reason in created.items() if reason}
    notes |= {future.name: notes[future.schema.name] for future in reach.futures}
    remarked = {name: notes[name] for name in rebound.fields if notes.get(name)}
    clear_leftovers(client)
    return replace(rebound, created=list(created), unsorted=rebound.unsorted | reasons, notes=remarked)


def another_model(index: str) -> ClassmarkError:
    return ClassmarkError(f'The model of "{index}" has been changed meanwhile. Look at it again.')


def roll_back(client: OpenSearch, index: str, *, template: bool = False, wait: bool = True) -> Rebound:
    """Return to the model attached before this one, with its fields and calibration."""

    restored = []

    def swap(_: Schema, old: Binding | None) -> Binding | None:
        if old is None or old.previous is None:
            return old
        restored.append(old.previous)
        return replace(old.previous, previous=replace(old, previous=None))

    with cluster_errors(client):
        rebound = rebind(client, Reach.read(client, _names(client, index, template)), swap, None, wait)
    if not restored:
        raise ClassmarkError(f'"{index}" has had no other model to go back to. Attach one with --model.')
    return rebound


def detach(client: OpenSearch, index: str, *, template: bool = False, wait: bool = True) -> Rebound:
    """Stop classifying and routing. Documents keep the codes they have."""
    with cluster_errors(client):
        names = _names(client, index, template)
        if not template:
            require_existing(client, index)
        rebound = rebind(client, Reach.read(client, names), lambda *_: None, None, wait)
    clear_leftovers(client)
    return rebound


def fields_to_read(client: OpenSearch, index: str, named: Named) -> SourceFields:
    """The fields that `attach` would trace for the newest index behind a name, with no model to go by."""
    with cluster_errors(client):
        require_existing(client, index)
        places = Reach.read(client, [index], with_futures=False).bound()
        check_named(named, [schema for schema, _ in places])
        schema, old = places[0] if places else (Schema(index, {}, {}), None)
        asked = (old.fields if old else SourceFields()).changed(named.title, named.text, named.label)
        fields = traced(asked, named, schema)
        check_text_is_found([(schema, fields)])
        return fields


def _names(client: OpenSearch, index: str, template: bool) -> list[str]:
    names = Templates.read(client).patterns_of(index) if template else index.split(",")
    if any(not name.strip("*") or name.startswith(("_", "-")) for name in names):
        raise ClassmarkError(
            f'"{index}" does not single out indices. Give a name, or a pattern like "logs-*".'
        )
    return names


def _create(
    client: OpenSearch, schema: Schema, fields: SourceFields, templates: Templates, sort: bool | None
) -> str | None:
    if templates.makes_stream(schema.name):
        client.indices.create_data_stream(name=schema.name)
        return "a data stream takes its sort from its template"
    return create_index(client, schema, fields, sort=sort is not False)
