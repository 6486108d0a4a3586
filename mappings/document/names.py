"""The names of stored codes, for commands and reports that have no other use for a model."""

from collections.abc import Iterable
from contextlib import suppress

from opensearchpy import OpenSearch

from classmark.engine.errors import ClassmarkError
from classmark.engine.taxonomy import Taxonomy
from classmark.mappings.cluster.store import get_model


def stored_taxonomy(client: OpenSearch, model_ids: Iterable[str]) -> Taxonomy:
    """The classes of all these models. One that the caller may not read leaves its codes without names."""
    found = []
    for model_id in sorted(set(model_ids)):
        with suppress(ClassmarkError):
            found.append(get_model(client, model_id).taxonomy)
    if len(found) == 1:
        return found[0]
    classes = tuple(dict.fromkeys(code for it in found for code in it.codes))
    return Taxonomy(classes, names={code: name for it in found for code, name in it.names.items()})
