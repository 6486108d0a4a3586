"""Model-labelled examples: what names, rules, discovered classes and a few true labels say of the others."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain, compress, repeat
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from classmark.engine.errors import ClassmarkError
from classmark.engine.examples import REST, folds
from classmark.engine.progress import Progress
from classmark.engine.result import NO_CLASS
from classmark.engine.taxonomy import NEGATION
from classmark.engine.text.vocabulary import read_vocabulary
from classmark.model.documents import Documents
from classmark.model.provenance import LEAST_MEASURING, Provenance
from classmark.model.unlabelled.coverage import Mask
from classmark.model.unlabelled.limits import check_sizes
from classmark.model.unlabelled.neighbours import MOST_POINTS, Neighbourhood, affordable, for_teacher
from classmark.model.unlabelled.sample import Excerpt
from classmark.model.unlabelled.spreading import Classes, spread_classes
from classmark.model.unlabelled.start import Labels, Start
from classmark.model.unlabelled.teacher import Teacher, TeacherFor

_ENOUGH_GUESSED = MOST_POINTS // 4  # documents with an earlier guess, to learn from as they are
_FEWEST_MET = 0.4  # of the classes that as many random documents would have, for labels to speak for all
_SHOWN = 5  # names in a warning
_TOO_FEW_MET = "The labels are of too few of the classes to measure confidence. Label documents at random."


class Guessed(NamedTuple):
    documents: list[Excerpt]  # the labelled ones first
    labels: Labels
    folds: list[tuple[Labels, list[int]]]  # the labels as they would be without some true ones, and which
    provenance: Provenance


def guess_labels(
    start: Start, teacher_for: TeacherFor | None, progress: Progress, warn: Callable[[str], None]
) -> Guessed:
    given = list(start.labelled.values())
    check_sizes(len(start.classes), len(start.unlabelled), len(given))
    others, near, teacher = _surroundings(start, teacher_for, progress)
    earlier = [start.guesses.get(it.fingerprint) for it in [*start.labelled, *others]]
    classes = start.classes
    if near:
        classes, near = _findable(classes, {*chain.from_iterable(given), *earlier}, near, warn)

    codes = [*classes, REST]
    place = {code: number for number, code in enumerate(codes)}
    firsts = (next((place[code] for code in labels if code in place), NO_CLASS) for labels in given)
    truth = np.array([*firsts, *[NO_CLASS] * len(others)], np.int32)
    guesses = np.array([NO_CLASS if it is None else place[it] for it in earlier], np.int32)
    is_listed = np.isin(classes, start.listed.leaves)
    is_guessed = np.isin(np.arange(len(codes)), guesses[len(given) :])

    def guess(judges: list[int]) -> Classes:
        hidden = truth.copy()
        hidden[judges] = NO_CLASS
        with threadpool_limits(1):
            return (spread_classes(near, hidden, guesses, is_listed) if near else guesses)[len(given) :]

    held = _dealt(list(start.labelled), truth[: len(given)], np.append(is_listed, False) | is_guessed)
    final, *trials = map(guess, progress([[], *held], "Labelling, round"))
    rows = np.flatnonzero(final != NO_CLASS)
    if held and not _speak_for_all(truth[truth != NO_CLASS], final[rows]):
        warn(_TOO_FEW_MET)
        held, trials = [], []
    # A name is an example too, so that every class has one, and knows the words of its own name.
    kept = set(compress(codes, np.isin(np.arange(len(codes)), final) & is_guessed))
    worded = sorted({*start.listed.leaves, *compress(classes, is_guessed)} - kept)
    if len(classes) not in final:  # a trial may not add a rest of its own
        trials = [np.where(it == len(classes), final, it) for it in trials]
    labels, *tried = (
        [*given, *([codes[n]] for n in it[rows]), *([code] for code in worded)] for it in (final, *trials)
    )
    rest = int((final == len(classes)).sum())
    return Guessed(
        [*start.labelled, *(others[row] for row in rows), *_names(start, worded)],
        labels,
        list(zip(tried, held, strict=True)),
        Provenance(len(given), len(rows), rest, teacher.name if teacher else None, bool(held)),
    )


def without_guesses(start: Start, guessed: Guessed) -> Guessed:
    """The true labels and the names alone, to be judged by the same documents."""
    labels = [*start.labelled.values(), *([code] for code in start.classes)]
    return Guessed(
        [*start.labelled, *_names(start, start.classes)],
        labels,
        [(labels, judges) for _, judges in guessed.folds],
        replace(guessed.provenance, model_labelled=0, in_no_class=0, teacher=None),
    )


def with_stand_ins(
    labelled: Documents, stand_ins: Documents, worded: Documents, warn: Callable[[str], None]
) -> Guessed:
    """An earlier model's predictions are the guesses. They owe nothing to the labels that a fold hides."""
    every = labelled + stand_ins + worded
    documents, labels = list(map(Excerpt, repeat(0), every.titles, every.texts)), list(every.labels)
    codes, firsts = np.unique([it[0] for it in labels], return_inverse=True)
    truth, guesses, started = np.split(firsts.astype(np.int32), np.cumsum([len(labelled), len(stand_ins)]))
    truth = np.where(np.char.startswith(codes, NEGATION)[truth], NO_CLASS, truth)
    held = _dealt(documents[: len(labelled)], truth, np.isin(np.arange(len(codes)), started))
    if held and not _speak_for_all(truth[truth != NO_CLASS], guesses):
        warn(_TOO_FEW_MET)
        held = []
    provenance = Provenance(len(labelled), len(stand_ins), labels.count([REST]), None, bool(held))
    return Guessed(documents, labels, [(labels, judges) for judges in held], provenance)


def _names(start: Start, codes: list[str]) -> list[Excerpt]:
    return [Excerpt(0, "", start.wording(code)) for code in codes]


def _surroundings(
    start: Start, teacher_for: TeacherFor | None, progress: Progress
) -> tuple[list[Excerpt], Neighbourhood | None, Teacher | None]:
    """The unlabelled documents to learn from, and their neighbourhood, unless their guesses will do."""
    guessed = [it for it in start.unlabelled if it.fingerprint in start.guesses]
    has_all = {start.guesses[it.fingerprint] for it in guessed}.issuperset(start.classes)
    has_enough = len(guessed) >= min(len(start.unlabelled) / 2, len(start.guesses) / 2, _ENOUGH_GUESSED)
    if has_all and has_enough and (start.listed.members or not teacher_for):
        return guessed, None, None  # renaming or merging classes moves no document
    teacher = teacher_for(for_teacher(start.unlabelled[:MOST_POINTS])) if teacher_for else None
    others = list(affordable(list(dict.fromkeys([*guessed[:_ENOUGH_GUESSED], *start.unlabelled])), teacher))
    names = list(map(start.wording, start.classes))
    with threadpool_limits(1):
        return others, Neighbourhood.of([*start.labelled, *others], names, teacher, progress), teacher


def _findable(
    classes: list[str], started: set[str | None], near: Neighbourhood, warn: Callable[[str], None]
) -> tuple[list[str], Neighbourhood]:
    """Without the classes that have no document to start from, and whose names resemble none."""
    is_findable = np.logical_or(near.likeness.any(axis=0), [code in started for code in classes])
    remedy = "Add a description in the documents' own words, label a few documents, or add --teacher auto."
    if not is_findable.any():
        raise ClassmarkError(f"No document resembles any of the classes. {remedy}")
    if lost := list(compress(classes, ~is_findable)):
        shown = ", ".join(f'"{code}"' for code in lost[:_SHOWN]) + (" and others" if lost[_SHOWN:] else "")
        warn(f"No document was found for {shown}, whose words the documents do not use. {remedy}")
    return list(compress(classes, is_findable)), replace(near, likeness=near.likeness[:, is_findable])


def _dealt(labelled: list[Excerpt], truth: Classes, has_other_start: Mask) -> list[list[int]]:
    """The labelled documents that each fold holds out. A class's only starting point is never among them."""
    if len(labelled) < LEAST_MEASURING:
        return []
    is_lone = np.bincount(truth + 1)[truth + 1] == 1
    pooled = np.where(is_lone & has_other_start[truth] & (truth != NO_CLASS), len(has_other_start), truth)
    words = read_vocabulary(chain.from_iterable((it.title, it.text) for it in labelled))
    held = [judges.tolist() for _, judges in folds(words, pooled)]
    return held if sum(map(len, held)) >= LEAST_MEASURING else []


def _speak_for_all(labels: Classes, guessed: Classes) -> bool:
    """Someone who has labelled the results of one search has tested only that class."""
    shares = np.bincount(guessed) / max(len(guessed), 1)
    return bool(len(set(labels.tolist())) >= _FEWEST_MET * (1 - (1 - shares) ** len(labels)).sum())
