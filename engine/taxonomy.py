"""Classes: the labels that name them, their ancestors and their display names."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from classmark.engine.errors import ClassmarkError

NEGATION = "!"  # the label "!sport" says that a text is not about sport

DEEPEST = 32


def _name(label: object) -> str:
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, bool):
        return str(label).lower()  # as files spell it
    if isinstance(label, float) and label.is_integer():
        return str(int(label))  # a column of whole numbers turns to floats once it has a gap
    name = "" if label is None else label.decode().strip() if isinstance(label, bytes) else str(label).strip()
    return "" if name in ("nan", "<NA>") and not isinstance(label, str) else name


def label_names(labels: object) -> list[str]:
    """One text's labels, as distinct codes. None, NaN and blanks are no label."""
    many = labels if not isinstance(labels, str | bytes) and isinstance(labels, Iterable) else [labels]
    if isinstance(many, set | frozenset):
        many = sorted(many, key=str)
    return list(dict.fromkeys(filter(None, map(_name, many))))


@dataclass(frozen=True)
class Taxonomy:
    classes: tuple[str, ...]  # similar ones side by side
    parents: Mapping[str, str] = field(default_factory=dict)
    names: Mapping[str, str] = field(default_factory=dict)

    def lineage(self, code: str) -> list[str]:
        """The code's ancestors from the root down, then the code."""
        line = [code]
        while line[0] in self.parents:
            line.insert(0, self.parents[line[0]])
            if len(line) > DEEPEST:
                raise ClassmarkError(
                    f'The class "{code}" is its own ancestor, or over {DEEPEST} levels deep. '
                    "Correct its parents."
                )
        return line

    def name(self, code: str) -> str:
        return self.names.get(code, code)

    @cached_property
    def codes(self) -> tuple[str, ...]:
        """The classes, then their other ancestors. Decisions refer to positions in this."""
        return tuple(
            dict.fromkeys([*self.classes, *(a for code in self.classes for a in self.lineage(code))])
        )

    @cached_property
    def lineages(self) -> list[list[str]]:
        """By position in `codes`; the last is empty, for NO_CLASS."""
        return [*map(self.lineage, self.codes), []]

    @cached_property
    def labels(self) -> list[str | None]:
        """By position in `codes`; the last is None, for NO_CLASS."""
        return [*self.codes, None]


def parents_by_separator(classes: Sequence[str], separator: str) -> dict[str, str]:
    """With ".", cs.IR has the parent cs."""
    parents = {}
    for code in classes:
        while parent := code.rpartition(separator)[0].rstrip():
            parents[code] = parent
            code = parent
    return parents
