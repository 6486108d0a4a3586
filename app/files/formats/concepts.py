"""A vocabulary's concepts as its file has them, and the taxonomy that they make in one language."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from classmark.engine.errors import ClassmarkError
from classmark.engine.result import MOST_SUBJECTS
from classmark.engine.taxonomy import Taxonomy

_MOST_LANGUAGES = 4  # whose names can all be evidence at once
_LONGEST_NAME = 1000  # characters
_STRAY = 0.05  # a language with this share of the commonest one's names is not one of the vocabulary's


class Wording(NamedTuple):
    language: str  # in lower case, and empty if the file does not say
    text: str

    @classmethod
    def of(cls, text: str, language: str | None) -> Self:
        return cls(_tag(language or ""), " ".join(text.split()))

    def is_in(self, language: str) -> bool:
        """`en` takes in `en-GB`, and `en-GB` takes in `en`."""
        tags = f"{self.language}-", f"{language}-"
        return not self.language or tags[0].startswith(tags[1]) or tags[1].startswith(tags[0])


class Concept(NamedTuple):
    code: str
    preferred: Sequence[Wording]
    alternative: Sequence[Wording] = ()
    parents: Sequence[str] = ()
    successors: Sequence[str] | None = None  # None unless it is deprecated


def _tag(language: str) -> str:
    return language.strip().lower().replace("_", "-")


def _languages(concepts: Iterable[Concept], wanted: str | None, name: str) -> list[str]:
    """Those whose names count, the one to show first. With none wanted, the documents may be in any."""
    terms = [term for it in concepts for term in it.preferred if term.language]
    counts = Counter(term.language.partition("-")[0] for term in terms)
    usual = [it for it in sorted(counts) if counts[it] >= _STRAY * max(counts.values())]
    if wanted and terms and not any(term.is_in(_tag(wanted)) for term in terms):
        raise ClassmarkError(
            f'{name} has no names in the language "{wanted}" (it has: {", ".join(sorted(counts))}). '
            "Choose one of those with --language."
        )
    if not wanted and len(usual) > _MOST_LANGUAGES:
        raise ClassmarkError(
            f"{name} has names in {len(usual)} languages ({', '.join(usual)}). "
            "Name that of the documents with --language."
        )
    return [_tag(wanted)] if wanted else sorted(usual, key=lambda it: (it != "en", -counts[it])) or [""]


def _live_successors(code: str, by_code: dict[str, Concept]) -> tuple[str, ...]:
    """The concept itself, or what stands for it now. A successor may have been deprecated in its turn."""
    met, live = [code], []
    for concept in filter(None, map(by_code.get, met)):
        if concept.successors is None:
            live.append(concept.code)
        met += [it for it in concept.successors or () if it not in met]
    return tuple(live)


def taxonomy_of(concepts: Iterable[Concept], language: str | None, name: str) -> Taxonomy:
    by_code = {concept.code: concept for concept in concepts}
    live = [it for it in by_code.values() if it.successors is None]
    if not live:
        raise ClassmarkError(
            f"{name} has no concepts. Give a vocabulary that has a skos:Concept or a row for each."
        )
    if len(live) > MOST_SUBJECTS:
        raise ClassmarkError(
            f"{name} has {len(live):,} concepts, over the limit of {MOST_SUBJECTS:,}. Give a part of it."
        )
    languages = _languages(live, language, name)

    def spoken(terms: Iterable[Wording]) -> list[str]:
        return [term.text for it in languages for term in sorted(terms, reverse=True) if term.is_in(it)]

    known_as = {it.code: spoken(it.preferred) or [term.text for term in it.preferred[:1]] for it in live}
    replaced = {code: _live_successors(code, by_code) for code in by_code if code not in known_as}
    parents: dict[str, str | Sequence[str]] = {}
    for concept in live:
        known_as[concept.code] += spoken(concept.alternative)
        above = {it: None for parent in concept.parents for it in _live_successors(parent, by_code)}
        if concept.code not in concept.parents:
            above.pop(concept.code, None)  # it has taken the place of its deprecated parent
        if above:
            parents[concept.code] = tuple(above) if len(above) > 1 else next(iter(above))
    for code, successors in replaced.items():
        if len(successors) == 1:
            known_as[successors[0]] += spoken([*by_code[code].preferred, *by_code[code].alternative])
    distinct = {code: tuple(dict.fromkeys(names)) for code, names in known_as.items() if names}
    for code, names in distinct.items():
        if max(map(len, names)) > _LONGEST_NAME:
            raise ClassmarkError(
                f'In {name}, "{code}" has a name of over {_LONGEST_NAME:,} characters. Shorten it.'
            )
    taxonomy = Taxonomy(
        tuple(known_as),
        parents,
        names={code: names[0] for code, names in distinct.items()},
        synonyms={code: names[1:] for code, names in distinct.items() if names[1:]},
        replaced=replaced,
        is_thesaurus=True,
    )
    for code in parents:
        taxonomy.lineage(code)  # refuses a cycle now, and not after the documents are read
    return taxonomy
