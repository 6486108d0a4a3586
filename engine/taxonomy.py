"""Classes: the labels that name them, their ancestors and their names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from classmark.engine.errors import ClassmarkError

NEGATION = "!"  # the label "!sport" says that a text is not about sport

DEEPEST = 32

URI = r"(?><[A-Za-z][\w+.-]*:[^\s<>]+>|(?:https?://|urn:)[^\s<>]*[^\s<>,;|])"
_URI = re.compile(URI)
_URIS = re.compile(rf"{URI}(?:[\s,;|]*+{URI})*+")


def is_uri(code: str) -> bool:
    return bool(_URI.fullmatch(code))


def bare(label: str) -> str:
    """`<uri>` and `uri` are one class, whose code has no brackets."""
    return label[1:-1] if label.startswith("<") and is_uri(label) else label


def listed_uris(text: str) -> list[str]:
    """The codes in `<uri> <uri>`. Empty if the text is anything else."""
    return [it.strip("<>") for it in _URI.findall(text)] if _URIS.fullmatch(text) else []


def _name(label: object) -> str:
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, bool):
        return str(label).lower()  # as files spell it
    if isinstance(label, float) and label.is_integer():
        return str(int(label))  # a column of whole numbers turns to floats once it has a gap
    name = "" if label is None else label.decode().strip() if isinstance(label, bytes) else str(label).strip()
    return "" if name in ("nan", "<NA>") and not isinstance(label, str) else bare(name)


def label_names(labels: object) -> list[str]:
    """One text's labels, as distinct codes. None, NaN and blanks are no label."""
    many = labels if not isinstance(labels, str | bytes) and isinstance(labels, Iterable) else [labels]
    if isinstance(many, set | frozenset):
        many = sorted(many, key=str)
    return list(dict.fromkeys(filter(None, map(_name, many))))


def _too_deep(code: str) -> ClassmarkError:
    return ClassmarkError(f'The class "{code}" is over {DEEPEST} levels deep. Correct its parents.')


@dataclass(frozen=True)
class Taxonomy:
    classes: tuple[str, ...]  # similar ones side by side
    parents: Mapping[str, str | Sequence[str]] = field(default_factory=dict)  # one, or several
    names: Mapping[str, str] = field(default_factory=dict)
    synonyms: Mapping[str, Sequence[str]] = field(default_factory=dict)  # a class's other names
    replaced: Mapping[str, Sequence[str]] = field(default_factory=dict)  # a deprecated code's successors
    is_thesaurus: bool = False  # whether a label may be a class's name

    def parents_of(self, code: str) -> Sequence[str]:
        parents = self.parents.get(code, ())
        return (parents,) if isinstance(parents, str) else parents

    def lineage(self, code: str) -> list[str]:
        """The code's ancestors, each after its own, then the code."""
        return list(self._trace(code, ())[0])

    def _trace(self, code: str, below: tuple[str, ...]) -> tuple[tuple[str, ...], int]:
        """Its lineage, and its level from 1."""
        if code not in self.parents:
            return (code,), 1
        if code not in self._traced:
            if code in below:
                circle = " > ".join(map(self.titled, (code, *below[: below.index(code) + 1])))
                raise ClassmarkError(
                    f'The class "{code}" is its own ancestor: {circle}. Correct its parents.'
                )
            if len(below) + 1 >= DEEPEST:
                raise _too_deep(below[-1])
            above = [self._trace(parent, (code, *below)) for parent in self.parents_of(code)]
            if (level := 1 + max((it for _, it in above), default=0)) > DEEPEST:
                raise _too_deep(code)
            self._traced[code] = (*dict.fromkeys(it for line, _ in above for it in line), code), level
        return self._traced[code]

    @cached_property
    def _traced(self) -> dict[str, tuple[tuple[str, ...], int]]:
        return {}

    def name(self, code: str) -> str:
        return self.names.get(code, code)

    def names_of(self, codes: Iterable[str | None]) -> dict[str, str]:
        """Of those codes that have one."""
        return {code: self.names[code] for code in codes if code is not None and code in self.names}

    def titled(self, code: str) -> str:
        """The code with its name beside it, for people to read."""
        return code if self.name(code) == code else f"{self.name(code)} ({code})"

    def meant_by(self, label: str) -> Sequence[str]:
        """The codes that a document's label stands for: its own, or a deprecated one's successors."""
        if label in self.known:
            return (label,)
        if f"<{(label := bare(label))}>" in self.known:  # a model may be older than bare addresses
            return (f"<{label}>",)
        named = self.called(label) if self.is_thesaurus and label not in self.known else ()
        return self.replaced.get(label) or (named if len(named) == 1 else (label,))

    def find(self, typed: str) -> Sequence[str]:
        """The same for what a person asks for, who may use a name in any taxonomy, and a shared one."""
        codes = self.meant_by(typed)
        return codes if codes[0] in self.known else self.called(typed) or codes

    def called(self, name: str) -> Sequence[str]:
        """The classes of that name. A preferred name outranks another class's synonym."""
        return self._by_name.get(name.casefold(), ())

    @cached_property
    def known(self) -> frozenset[str]:
        return frozenset(self.codes)

    @cached_property
    def _by_name(self) -> dict[str, tuple[str, ...]]:
        by_name: dict[str, tuple[str, ...]] = {}
        for table in (self.synonyms, {code: (name,) for code, name in self.names.items()}):
            owners: dict[str, list[str]] = {}
            for code in filter(self.known.__contains__, table):
                for name in set(map(str.casefold, table[code])):
                    owners.setdefault(name, []).append(code)
            by_name |= {name: tuple(codes) for name, codes in owners.items()}
        return by_name

    @cached_property
    def codes(self) -> tuple[str, ...]:
        """The classes, then their other ancestors. Decisions refer to positions in this."""
        return tuple(
            dict.fromkeys([*self.classes, *(a for code in self.classes for a in self._trace(code, ())[0])])
        )

    @cached_property
    def lineages(self) -> list[list[str]]:
        """By position in `codes`; the last is empty, for NO_CLASS."""
        return [*map(self.lineage, self.codes), []]

    @cached_property
    def labels(self) -> list[str | None]:
        """By position in `codes`; the last is None, for NO_CLASS."""
        return [*self.codes, None]

    @cached_property
    def code_names(self) -> list[str]:
        """By position in `codes`."""
        return list(map(self.name, self.codes))

    def pack(self) -> dict[str, Any]:
        packed = {"classes": self.classes, "parents": dict(self.parents), "names": dict(self.names)}
        more = {"synonyms": dict(self.synonyms), "replaced": dict(self.replaced), "is_thesaurus": True}
        return packed | more if self.is_thesaurus else packed

    @classmethod
    def unpack(cls, about: Mapping[str, Any]) -> Self:
        more = {name: about[name] for name in ("synonyms", "replaced", "is_thesaurus") if name in about}
        return cls(tuple(about["classes"]), about["parents"], about["names"], **more)


def parents_by_separator(classes: Sequence[str], separator: str) -> dict[str, str]:
    """With ".", cs.IR has the parent cs."""
    parents = {}
    for code in classes:
        while parent := code.rpartition(separator)[0].rstrip():
            parents[code] = parent
            code = parent
    return parents
