"""Model-labelled examples: what names, rules, discovered classes and a few true labels say of the others."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from classmark.engine.examples import FOLDS, REST
from classmark.engine.progress import Progress
from classmark.engine.result import NO_CLASS
from classmark.engine.taxonomy import NEGATION
from classmark.model.classlist import ClassList, spelling_of
from classmark.model.provenance import LEAST_MEASURING, Provenance
from classmark.model.unlabelled.limits import check_sizes
from classmark.model.unlabelled.neighbours import MOST_POINTS, Neighbourhood, affordable, for_teacher
from classmark.model.unlabelled.sample import Document, draw
from classmark.model.unlabelled.seeds import seed_labels
from classmark.model.unlabelled.spreading import Classes, spread_classes
from classmark.model.unlabelled.teacher import TeacherFor
from classmark.topics.columns import Columns
from classmark.topics.rules import Rules

_WORD_GAPS = re.compile(r"[_./|>:\s-]+|(?<=[a-z])(?=[A-Z][a-z])")

Labels = list[list[str]]


class Guessed(NamedTuple):
    documents: list[Document]  # the labelled ones first
    labels: Labels
    folds: list[tuple[Labels, list[int]]]  # the labels as they would be without some true ones, and which
    provenance: Provenance


@dataclass(frozen=True)
class Start:
    """All that is known of the classes."""

    named: Labels  # of all the documents, as they were given
    labelled: Mapping[Document, list[str]]
    unlabelled: list[Document]
    listed: ClassList
    guesses: Mapping[int, str]  # by fingerprint

    @property
    def classes(self) -> list[str]:
        labels = {code for codes in self.labelled.values() for code in codes if not code.startswith(NEGATION)}
        return sorted({*labels, *self.listed.leaves, *self.guesses.values()} - {REST})

    @property
    def is_all_labelled(self) -> bool:
        return {code for codes in self.named for code in codes}.issuperset(self.classes)

    def wording(self, code: str) -> str:
        """`cardArrival` and `card_arrival` as words, with the class's description."""
        name = _WORD_GAPS.sub(" ", self.listed.names.get(code, code)).strip()
        description = self.listed.descriptions.get(code)
        return f"{name}: {description}" if description else name


def start_from(columns: Columns, named: Labels, listed: ClassList, rules: Rules | None) -> Start:
    named, guesses = _as_listed(named, listed), listed.members
    documents = list(map(Document.of, columns["text"], columns["title"]))
    if rules and not (any(named) or listed.descriptions.keys() - {*rules.topics, *listed.above}):
        seeds = zip(documents, seed_labels(rules, columns), strict=True)
        guesses = {it.fingerprint: seed for it, seed in seeds if seed is not None}
    labelled = {it: labels for it, labels in zip(documents, named, strict=True) if labels}
    known = {it.fingerprint for it in labelled}
    unlabelled = draw((it for it in documents if it.fingerprint not in known), len(documents) + 1).documents
    return Start(named, labelled, unlabelled, listed, guesses)


def _as_listed(named: Labels, listed: ClassList) -> Labels:
    """Labels in the list's spelling. Discovered classes take the place of any others that documents have."""
    codes = {spelling_of(code): code for code in listed.descriptions}
    codes = {**{spelling_of(old): new for old, new in listed.renamed.items()}, **codes}

    def spelt(label: str) -> str:
        bare = label.removeprefix(NEGATION)
        code = codes.get(spelling_of(bare), REST if listed.renamed else bare)
        return code and label.removesuffix(bare) + code

    return [list(dict.fromkeys(filter(None, map(spelt, labels)))) for labels in named]


def guess_labels(start: Start, teacher_for: TeacherFor | None, progress: Progress) -> Guessed:
    classes, others = start.classes, start.unlabelled
    guessed = [it for it in others if it.fingerprint in start.guesses]
    guessed_classes = {start.guesses[it.fingerprint] for it in guessed}
    has_name = np.isin(classes, start.listed.leaves)
    check_sizes(len(classes), len(others), len(start.labelled))

    teacher, near = None, None
    is_settled = guessed_classes.issuperset(classes) and 2 * len(guessed) >= min(
        len(others), len(start.guesses)
    )
    if not is_settled or (teacher_for and not start.listed.members):
        teacher = teacher_for(for_teacher(others[:MOST_POINTS])) if teacher_for else None
        others = list(affordable(list(dict.fromkeys([*guessed[: MOST_POINTS // 4], *others])), teacher))
        with threadpool_limits(1):
            near = Neighbourhood.of(
                [*start.labelled, *others], list(map(start.wording, classes)), teacher, progress
            )
    else:
        others = guessed  # renaming or merging classes moves no document
    documents, codes = [*start.labelled, *others], [*classes, REST]
    place = {code: number for number, code in enumerate(codes)}
    given = list(start.labelled.values())
    firsts = (next((place[code] for code in labels if code in place), NO_CLASS) for labels in given)
    truth = np.array([*firsts, *[NO_CLASS] * len(others)], np.int32)
    guesses = np.array([place.get(start.guesses.get(it.fingerprint, NEGATION), NO_CLASS) for it in documents])
    guess = partial(spread_classes, near, guesses=guesses, named=has_name) if near else lambda _: guesses

    held = _dealt(truth, has_name | np.isin(classes, list(guessed_classes)))
    found = []
    with threadpool_limits(1):
        for judges in progress([[], *held], "Labelling, round"):
            hidden = truth.copy()
            hidden[judges] = NO_CLASS
            found.append(guess(hidden)[len(given) :])

    # Each name is an example too, so that every class has one, and knows the words of its own name.
    named = [code for code in classes if code in start.listed.descriptions and code not in guessed_classes]
    rows = np.flatnonzero(np.min(found, axis=0) != NO_CLASS)
    documents = [*start.labelled, *(others[row] for row in rows)]
    documents += [Document(0, "", start.wording(code)) for code in named]
    present = np.isin(np.arange(len(codes)), found[0]) | (np.arange(len(codes)) < len(classes))
    found = [np.where(present[it], it, found[0]) for it in found]  # a fold may not add a rest of its own
    labels, *folds = ([*given, *([codes[n]] for n in it[rows]), *([code] for code in named)] for it in found)
    rest = int((found[0][rows] == len(classes)).sum())
    provenance = Provenance(len(given), len(rows), rest, teacher.name if teacher else None, bool(held))
    return Guessed(documents, labels, list(zip(folds, held, strict=True)), provenance)


def _dealt(truth: Classes, has_other_start: np.typing.NDArray[np.bool_]) -> list[list[int]]:
    """The labelled documents that each fold holds out. A class's only starting point is never among them."""
    rows = np.flatnonzero(truth != NO_CLASS)
    spare = has_other_start | (np.bincount(truth[rows], minlength=len(has_other_start)) > 1)
    rows = rows[spare[truth[rows]]]
    rows = rows[np.argsort(truth[rows], kind="stable")]
    return [rows[fold::FOLDS].tolist() for fold in range(FOLDS)] if len(rows) >= LEAST_MEASURING else []
