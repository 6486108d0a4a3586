"""The classes that a user lists before training, with whatever they say about each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Self

from classmark.engine.errors import ClassmarkError
from classmark.engine.taxonomy import NEGATION, Taxonomy
from classmark.model.labels import as_label, fold_name


@dataclass(frozen=True)
class ClassList:
    descriptions: Mapping[str, str] = field(default_factory=dict)  # of every code, if only an empty one
    parents: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    names: Mapping[str, str] = field(default_factory=dict)
    # Of a list that `discover` began: each document's class by fingerprint, and each class by its first name.
    # A class that was dropped is `REST`.
    members: Mapping[int, str] = field(default_factory=dict)
    renamed: Mapping[str, str] = field(default_factory=dict)
    # Of a subject vocabulary, which is meant to be complete. See `Taxonomy`.
    is_thesaurus: bool = False
    synonyms: Mapping[str, Sequence[str]] = field(default_factory=dict)
    replaced: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def of_thesaurus(cls, it: Taxonomy) -> Self:
        described = {code: ", ".join(it.synonyms.get(code, ())) for code in it.classes}
        return cls(
            described, it.parents, it.names, is_thesaurus=True, synonyms=it.synonyms, replaced=it.replaced
        )

    @classmethod
    def of(cls, names: Iterable[object]) -> Self:
        """From a list of names, or a mapping from each name to its description."""
        descriptions: dict[str, str] = {}
        spellings: dict[str, str] = {}
        for name in names:
            if code := as_label(name):
                if fault := name_fault(code, spellings):
                    raise ClassmarkError(fault)
                descriptions[code] = as_label(names[name]) if isinstance(names, Mapping) else ""
        if not descriptions:
            raise ClassmarkError("The taxonomy names no class. List at least one.")
        return cls(descriptions)

    def taxonomy(self) -> Taxonomy:
        tables = self.parents, self.names, self.synonyms, self.replaced
        return Taxonomy(tuple(self.descriptions), *tables, self.is_thesaurus)

    @property
    def above(self) -> set[str]:
        """The classes that are a parent."""
        return set(chain.from_iterable(map(Taxonomy((), self.parents).parents_of, self.parents)))

    @property
    def leaves(self) -> list[str]:
        """The classes that documents get. Their parents follow from them."""
        parents = self.above - set(self.members.values())
        return [code for code in self.descriptions if code not in parents]


def name_fault(code: str, spellings: dict[str, str]) -> str | None:
    """What is wrong with one more name in a list, whose `spellings` so far it joins."""
    if code.startswith(NEGATION):
        return f'The class "{code}" starts with {NEGATION}, which marks a negative label. Rename it.'
    if earlier := spellings.get(fold_name(code)):
        also = "" if earlier == code else f', once as "{earlier}"'
        return f'The class "{code}" is listed twice{also}. Remove or rename one.'
    spellings[fold_name(code)] = code
    return None
