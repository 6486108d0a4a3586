"""Model-labelled examples: what names, rules, discovered classes and a few true labels say of the others."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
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
from classmark.model.unlabelled.spreading import Classes, Mask, spread_classes
from classmark.model.unlabelled.teacher import Teacher, TeacherFor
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
    """Rules start the classes only if their topics are the classes, as far as labels and list show."""
    named, guesses = _as_listed(named, listed), listed.members
    documents = list(map(Document.of, columns["text"], columns["title"]))
    wanted = [*listed.leaves, *(labels[0] for labels in named if labels)]
    if rules and not guesses and 2 * sum(map(set(rules.topics).__contains__, wanted)) >= len(wanted):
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
    classes, given = start.classes, list(start.labelled.values())
    check_sizes(len(classes), len(start.unlabelled), len(given))
    others, near, teacher = _surroundings(start, teacher_for, progress)

    codes = [*classes, REST]
    place = {code: number for number, code in enumerate(codes)}
    firsts = (next((place[code] for code in labels if code in place), NO_CLASS) for labels in given)
    truth = np.array([*firsts, *[NO_CLASS] * len(others)], np.int32)
    earlier = [start.guesses.get(it.fingerprint) for it in [*start.labelled, *others]]
    guesses = np.array([NO_CLASS if it is None else place[it] for it in earlier], np.int32)
    is_listed = np.isin(classes, start.listed.leaves)
    is_guessed = np.isin(np.arange(len(classes)), guesses[len(given) :])

    def guess(judges: list[int]) -> Classes:
        hidden = truth.copy()
        hidden[judges] = NO_CLASS
        with threadpool_limits(1):
            return (spread_classes(near, hidden, guesses, is_listed) if near else guesses)[len(given) :]

    held = _dealt(truth, is_listed | is_guessed)
    final, *trials = map(guess, progress([[], *held], "Labelling, round"))
    rows = np.flatnonzero(final != NO_CLASS)
    # A name is an example too, so that every class has one, and knows the words of its own name.
    kept = np.isin(np.arange(len(classes)), final) & is_guessed
    named = np.array(classes, object)[~kept & (is_listed | is_guessed)].tolist()
    if len(classes) not in final:  # a trial may not add a rest of its own
        trials = [np.where(it == len(classes), final, it) for it in trials]
    labels, *folds = (
        [*given, *([codes[n]] for n in it[rows]), *([code] for code in named)] for it in (final, *trials)
    )
    names = (Document(0, "", start.wording(code)) for code in named)
    rest = int((final == len(classes)).sum())
    return Guessed(
        [*start.labelled, *(others[row] for row in rows), *names],
        labels,
        list(zip(folds, held, strict=True)),
        Provenance(len(given), len(rows), rest, teacher.name if teacher else None, bool(held)),
    )


def _surroundings(
    start: Start, teacher_for: TeacherFor | None, progress: Progress
) -> tuple[list[Document], Neighbourhood | None, Teacher | None]:
    """The unlabelled documents to learn from, and their neighbourhood, unless their guesses will do."""
    guessed = [it for it in start.unlabelled if it.fingerprint in start.guesses]
    has_all = {start.guesses[it.fingerprint] for it in guessed}.issuperset(start.classes)
    has_most = 2 * len(guessed) >= min(len(start.unlabelled), len(start.guesses))
    if has_all and has_most and (start.listed.members or not teacher_for):
        return guessed, None, None  # renaming or merging classes moves no document
    teacher = teacher_for(for_teacher(start.unlabelled[:MOST_POINTS])) if teacher_for else None
    others = list(affordable(list(dict.fromkeys([*guessed[: MOST_POINTS // 4], *start.unlabelled])), teacher))
    names = list(map(start.wording, start.classes))
    with threadpool_limits(1):
        return others, Neighbourhood.of([*start.labelled, *others], names, teacher, progress), teacher


def _dealt(truth: Classes, has_other_start: Mask) -> list[list[int]]:
    """The labelled documents that each fold holds out. A class's only starting point is never among them."""
    rows = np.flatnonzero(truth != NO_CLASS)
    spare = has_other_start | (np.bincount(truth[rows], minlength=len(has_other_start)) > 1)
    rows = rows[spare[truth[rows]]]
    rows = rows[np.argsort(truth[rows], kind="stable")]
    return [rows[fold::FOLDS].tolist() for fold in range(FOLDS)] if len(rows) >= LEAST_MEASURING else []
