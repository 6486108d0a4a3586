"""Training data, for every method: checked once, split into folds, and scored where it was held out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.cluster import hierarchy

from classmark.engine.arrays import empty, handle_on, zeros
from classmark.engine.compiled import kernel
from classmark.engine.errors import ClassmarkError
from classmark.engine.result import MOST_CLASSES, NO_CLASS
from classmark.engine.taxonomy import NEGATION, Taxonomy, parents_by_separator
from classmark.engine.text.keyword_table import build_table, find_rows
from classmark.engine.text.tokens import mix
from classmark.engine.text.vocabulary import Vocabulary

_MOST_CLUSTERED = 5000  # ordering takes memory for every pair of classes

FOLDS = 5
ENOUGH, MOST = 5_000, 10_000  # held-out texts: over all folds, and in one
PASSAGE = 6  # words
MOST_QUOTED = 0.15  # of a held-out text's passages, before it counts as seen
_WEAKEST = 5  # classes named in a report

# The class of texts that are in none of the others. No label is empty, so none can be taken for it.
REST = ""
NO_LABELS = (
    "No document has a label. Name their --label-field, list the classes with --taxonomy, "
    "or find them with `classmark discover`."
)

U = np.uint64


@dataclass(frozen=True)
class Examples:
    texts: tuple[object, ...]
    titles: tuple[object, ...]
    taxonomy: Taxonomy
    primary: NDArray[np.int32]  # each text's first label; NO_CLASS where it has only negative ones
    labels: sparse.csr_array  # (texts, classes): 1 where the class applies, -1 where it is denied

    def only(self, rows: NDArray[np.intp]) -> "Examples":
        texts, titles = (tuple(column[row] for row in rows) for column in (self.texts, self.titles))
        return Examples(texts, titles, self.taxonomy, self.primary[rows], self.labels[rows])

    def relabelled(self, named: list[list[str]]) -> "Examples":
        labels, primary = _label_matrix(named, list(self.taxonomy.classes))
        return replace(self, primary=primary, labels=labels)

    def reordered(self, order: NDArray[np.intp]) -> "Examples":
        """The same examples, with class `order[i]` in place i."""
        place = np.append(np.argsort(order), NO_CLASS).astype(np.int32)
        classes = tuple(self.taxonomy.classes[index] for index in order)
        taxonomy = replace(self.taxonomy, classes=classes)
        return replace(self, taxonomy=taxonomy, primary=place[self.primary], labels=self.labels[:, order])


@dataclass(frozen=True)
class Fold:
    """Examples that are mostly model-labelled, as they would be labelled without the true labels `judges`."""

    examples: Examples
    judges: NDArray[np.intp]


def similar_order(profiles: NDArray[np.floating] | sparse.sparray) -> NDArray[np.intp]:
    """An order of the classes, a row of `profiles` each, that puts similar ones side by side."""
    count = profiles.shape[0]
    if not 2 < count <= _MOST_CLUSTERED:
        return np.arange(count)
    products = sparse.csr_array(profiles @ profiles.T).toarray()
    lengths = np.sqrt(products.diagonal()) + 1e-12
    distances = np.maximum(1 - products / np.outer(lengths, lengths), 0)[np.triu_indices(count, 1)]
    tree = hierarchy.linkage(distances, "average", optimal_ordering=count <= 500)
    return np.asarray(hierarchy.leaves_list(tree), np.intp)


def checked_examples(
    texts: Sequence[object],
    named: Sequence[list[str]],
    titles: Sequence[object] | None = None,
    *,
    separator: str | None = None,
    parents: Mapping[str, str | Sequence[str]] | None = None,
    names: Mapping[str, str] | None = None,
) -> Examples:
    """The texts that have labels. An entry of `named` is a text's `label_names`, the primary first."""
    titles = titles or (None,) * len(texts)
    kept = [row for row, codes in enumerate(named) if codes]
    classes = sorted({code for codes in named for code in codes if not code.startswith(NEGATION)})
    check_classes(classes)
    by_separator = parents_by_separator(classes, separator) if separator else {}
    taxonomy = Taxonomy(tuple(classes), {**by_separator, **(parents or {})}, dict(names or {}))
    if len(taxonomy.codes) > MOST_CLASSES:
        raise ClassmarkError(
            f"{len(taxonomy.codes):,} classes are over the limit of {MOST_CLASSES:,}. "
            "Check that the label field holds classes, not ids or text."
        )
    matrix, primary = _label_matrix([named[row] for row in kept], classes)
    return Examples(
        tuple(texts[row] for row in kept), tuple(titles[row] for row in kept), taxonomy, primary, matrix
    )


def check_classes(classes: Sequence[str]) -> None:
    if not classes:
        raise ClassmarkError(NO_LABELS)
    if len(classes) == 1:
        raise ClassmarkError(
            f'All documents have the one class "{classes[0]}". Add examples of at least one other class.'
        )


def _label_matrix(named: list[list[str]], classes: list[str]) -> tuple[sparse.csr_array, NDArray[np.int32]]:
    entries = {code: (index, 1) for index, code in enumerate(classes)}
    entries |= {NEGATION + code: (index, -1) for index, code in enumerate(classes)}
    try:
        columns, signs = np.array([entries[code] for codes in named for code in codes], np.int32).T
    except KeyError as error:
        raise ClassmarkError(
            f'The label "{error.args[0]}" denies a class that no document has. '
            "Add examples of it, or drop the label."
        ) from None
    rows = np.repeat(np.arange(len(named)), [len(codes) for codes in named])
    primary = np.full(len(named), NO_CLASS, np.int32)
    labelled, first = np.unique(rows[signs > 0], return_index=True)
    primary[labelled] = columns[signs > 0][first]
    return sparse.csr_array((signs.astype(np.int8), (rows, columns)), (len(named), len(classes))), primary


@kernel
def _passages(words: Vocabulary) -> tuple[NDArray[np.uint64], NDArray[np.uint64], NDArray[np.int32]]:
    """A hash of each whole text; then one passage in eight, chosen by content, and the text it is from."""
    texts = len(words.starts) // 2
    wholes = zeros(texts, np.uint64)
    passages, owners = empty(len(words.numbers), np.uint64), empty(len(words.numbers), np.int32)
    found = 0
    for text in range(texts):
        first = words.starts[2 * text]
        for at in range(first, words.starts[2 * text + 2]):
            wholes[text] = mix(wholes[text], words.hashes[words.numbers[at]])
            if at - first >= PASSAGE - 1:
                passage = U(0)
                for back in range(PASSAGE):
                    passage = mix(passage, U(words.numbers[at - back]))
                passages[found], owners[found] = passage, text
                found += passage >> U(61) == U(0)
    return wholes, passages[:found], owners[:found]


def _turns(wholes: NDArray[np.uint64], primary: NDArray[np.int32]) -> NDArray[np.intp]:
    """Deal each class's texts in turn, copies together. A class's only text is never held out: it gets -1."""
    _, firsts, copy_of = np.unique(wholes, return_index=True, return_inverse=True)
    classes = primary[firsts]
    turns = np.argsort(np.argsort(classes, kind="stable"), kind="stable")
    turns[(classes < 0) | (np.bincount(classes + 1)[classes + 1] == 1)] = -1
    return np.where(primary < 0, -1, turns[copy_of])


def folds(words: Vocabulary, primary: NDArray[np.int32]) -> list[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """(texts to learn from, texts to judge by) for each fold.

    A text that quotes a learned one (a reply, a reprint) would flatter the model, so it does not judge.
    """
    wholes, passages, owners = _passages(handle_on(words))
    passages = passages * U(8) + (passages >> U(32))  # spread over all bits again, for the table
    turns = _turns(wholes, primary)
    parts = max(FOLDS, len(primary) // MOST)
    chosen, judged = [], 0
    for part in range(FOLDS):
        held = (turns >= 0) & (turns % parts == part)
        if judged >= ENOUGH or not held.any():
            break
        own = held[owners]
        distinct, numbers = np.unique(passages[own], return_inverse=True)
        learned = np.zeros(len(distinct) + 1, np.bool_)
        learned[find_rows(build_table(distinct), passages[~own])] = True
        quoted = np.bincount(owners[own], learned[numbers] - MOST_QUOTED, len(primary)) > 0
        fresh = held & ~quoted
        # Where nearly all texts share passages, as forms do, those to come will share them too.
        judges = fresh if fresh.sum() * 4 >= held.sum() else held
        chosen.append((np.flatnonzero(~held), np.flatnonzero(judges)))
        judged += judges.sum()
    return chosen


@dataclass(frozen=True)
class HeldOut:
    texts: int
    accuracy: float
    coverage: float  # the share that was `classified`
    precision: float | None  # the accuracy of that share
    weakest: list[tuple[str, float, int]]  # class, recall, texts


def held_out(
    classes: Sequence[str], truth: NDArray[np.integer], guesses: NDArray[np.integer], sure: NDArray[np.bool_]
) -> HeldOut:
    right = truth == guesses
    texts, found = np.bincount(truth, minlength=len(classes)), np.bincount(truth, right, len(classes))
    # Smoothed, so that a class with one missed text does not outrank one with hundreds.
    order = np.argsort((found + 2) / (texts + 2), kind="stable")[:_WEAKEST]
    missed = [n for n in order if found[n] < texts[n] and classes[n] != REST]
    weakest = [(classes[n], float(found[n] / texts[n]), int(texts[n])) for n in missed]
    precision = float(right[sure].mean()) if sure.any() else None
    return HeldOut(len(truth), float(right.mean()), float(sure.mean()), precision, weakest)
