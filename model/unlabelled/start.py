"""All that is known of the classes before any document is model-labelled."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import chain

from classmark.engine.examples import REST
from classmark.engine.taxonomy import NEGATION
from classmark.model.classlist import ClassList
from classmark.model.labels import fold_name
from classmark.model.subjects import listing
from classmark.model.unlabelled.sample import Excerpt, draw
from classmark.model.unlabelled.seeds import seed_labels
from classmark.topics.columns import Columns
from classmark.topics.rules import Rules

_WORD_GAPS = re.compile(r"[_./|>:\s-]+|(?<=[a-z])(?=[A-Z][a-z])")

Labels = list[list[str]]


@dataclass(frozen=True)
class Start:
    labelled: Mapping[Excerpt, list[str]]
    unlabelled: list[Excerpt]
    listed: ClassList
    guesses: Mapping[int, str]  # by fingerprint

    @property
    def classes(self) -> list[str]:
        labels = {code for codes in self.labelled.values() for code in codes if not code.startswith(NEGATION)}
        return sorted({*labels, *self.listed.leaves, *self.guesses.values()} - {REST})

    def wording(self, code: str) -> str:
        """`cardArrival` and `card_arrival` as words, with the class's description."""
        name = _WORD_GAPS.sub(" ", self.listed.names.get(code, code)).strip()
        description = self.listed.descriptions.get(code)
        return f"{name}: {description}" if description else name


def start_from(columns: Columns, named: Labels, listed: ClassList, rules: Rules | None) -> Start:
    """Rules start the classes only if their topics are the classes, as far as labels and list show."""
    documents, guesses = list(map(Excerpt.of, columns["text"], columns["title"])), listed.members
    wanted = [*listed.leaves, *(labels[0] for labels in named if labels)]
    if rules and not guesses and 2 * sum(map(set(rules.topics).__contains__, wanted)) >= len(wanted):
        seeds = zip(documents, seed_labels(rules, columns), strict=True)
        guesses = {it.fingerprint: seed for it, seed in seeds if seed is not None}
    labelled = {it: labels for it, labels in zip(documents, named, strict=True) if labels}
    known = {it.fingerprint for it in labelled}
    unlabelled = draw((it for it in documents if it.fingerprint not in known), len(documents) + 1).documents
    return Start(labelled, unlabelled, listed, guesses)


def as_listed(named: Labels, listed: ClassList, warn: Callable[[str], None]) -> Labels:
    """Labels in the list's spelling. A discovered class may go by its first name, and if dropped is `REST`.

    If most labels are none of the discovered classes, they are of some other scheme, and are left out.
    """
    current = {**listed.renamed, **{code: code for code in listed.descriptions}}
    folded = {fold_name(name): code for name, code in current.items()}
    uses = Counter(label.removeprefix(NEGATION) for label in chain.from_iterable(named))
    codes = {it: current.get(it, folded.get(fold_name(it))) for it in uses}
    unknown = Counter({it: count for it, count in uses.items() if codes[it] is None})
    if listed.renamed and 2 * unknown.total() > uses.total():
        warn(
            f"Left out {unknown.total():,} labels that name none of the discovered classes: "
            f"{listing(unknown)}. To learn one as a class, add a row for it to the taxonomy."
        )
    else:
        codes |= {it: it for it in unknown}
        if listed.renamed and unknown:
            warn(f"Labels that name none of the discovered classes become new ones: {listing(unknown)}.")
    spelt = {it: code for it, code in codes.items() if code is not None}
    spelt |= {NEGATION + it: NEGATION + code for it, code in spelt.items() if code != REST}
    return [list(dict.fromkeys(spelt[it] for it in labels if it in spelt)) for labels in named]
