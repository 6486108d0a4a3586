"""Classes that a person gives a document: spelt as they are known, and never a label with another meaning."""

import re
from collections.abc import Iterable

from classmark.engine.errors import ClassmarkError
from classmark.engine.taxonomy import NEGATION
from classmark.mappings.document.stored import Stored
from classmark.model.labels import as_cell, as_label, class_reader, settle_labels
from classmark.model.model import Model

_MARK = re.compile("[|;,]")


def as_codes(labels: Iterable[str], model: Model | None, started: Iterable[str] = ()) -> tuple[str, ...]:
    """`Sport` is `sport`, if the model has that class or people have `started` it, as it is in training."""
    given = [label for label in map(as_label, labels) if label]
    for label in given:
        if label.startswith(NEGATION):
            raise ClassmarkError(
                f'"{label}" is no class: in training, "{NEGATION}" says what a document is not about. '
                "Give the class that it has."
            )
    own = model.taxonomy.known if model else frozenset()
    if not own.issuperset(given):
        (given[:],) = settle_labels([tuple(given)], None, own.union(started))
    return tuple(dict.fromkeys(given))


def other_meaning(name: str, model: Model) -> str | None:
    """Why a new class cannot have this name: a label field or file would take it for something else."""
    if name in model.topics:
        return "is a topic, which only its rule gives"
    if name.startswith(NEGATION) or not any(map(str.isalnum, name)) or min(name) < " ":
        return "does not look like a name"
    if as_cell(name) != name:
        return "would be read as a list, or as no label"
    if _MARK.search(name) and len(class_reader(model.taxonomy.known)(name)) > 1:
        return "would be read as several classes"
    return None


def classes_of(stored: Stored, model: Model) -> list[str]:
    """The classes in an object, the primary one first, without their ancestors and the rule topics."""
    implied = model.topics.union(*(model.taxonomy.lineage(code)[:-1] for code in stored.codes))
    further = (code for code in stored.codes if code not in implied)
    return list(dict.fromkeys(filter(None, (stored.primary, stored.secondary, *further))))
