"""Classes that a person gives a document: spelt as they are known, and never a label with another meaning."""

import re
from collections.abc import Iterable

from classmark.engine.errors import ClassmarkError
from classmark.engine.result import STATUSES
from classmark.engine.taxonomy import NEGATION
from classmark.mappings.document.stored import LABELLED, Stored
from classmark.model.labels import as_cell, as_label, class_reader, settle_labels
from classmark.model.model import Model

_MARK = re.compile("[|;,]")
_UNSEEN = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufe0e\ufe0f\ufeff]")  # they change no name to the eye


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
        known = {_UNSEEN.sub("", code): code for code in (*started, *own)}
        visible = [_UNSEEN.sub("", label) for label in given]
        settled = settle_labels([(label,) for label in visible], None, known)
        given = [
            label if label in own else known.get(codes[0], label)
            for label, codes in zip(given, settled, strict=True)
            if codes
        ]
    return tuple(dict.fromkeys(given))


def other_meaning(name: str, model: Model) -> str | None:
    """Why a new class cannot have this name: a label field or file would take it for something else."""
    if name in model.topics:
        return "is a rule's topic. Choose another name"
    if name.casefold().replace(" ", "_") in (*STATUSES, LABELLED):
        return 'is a status. For documents that fit no class, start one such as "Other"'
    if name.startswith(NEGATION) or not any(map(str.isalnum, name)) or min(name) < " ":
        return "does not look like a name. Use words"
    if as_cell(name) != name:
        return "would be read as a list, or as no label. Choose another name"
    if _MARK.search(name) and len(class_reader(model.taxonomy.known)(name)) > 1:
        return "would be read as several classes. Give them one by one"
    return None


def classes_of(stored: Stored, model: Model) -> list[str]:
    """The classes in an object, the primary one first, without their ancestors and the rule topics."""
    implied = model.topics.union(*(model.taxonomy.lineage(code)[:-1] for code in stored.codes))
    further = (code for code in stored.codes if code not in implied)
    return list(dict.fromkeys(filter(None, (stored.primary, stored.secondary, *further))))
