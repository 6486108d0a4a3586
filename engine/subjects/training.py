"""Learn from part of the texts, fit the ranker on what that says of the rest, then learn from all."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from threadpoolctl import threadpool_limits

from classmark.engine.errors import ClassmarkError
from classmark.engine.examples import HeldOut, folds
from classmark.engine.fitted.features import REACH, READ_LIMIT
from classmark.engine.result import MOST_SUBJECTS, NO_CLASS
from classmark.engine.subjects.calibration import (
    Mask,
    can_fit,
    fit_ranker,
    fit_rescaling,
    log_odds,
    prior_ranker,
    thresholds_for,
)
from classmark.engine.subjects.classifier import Subjects
from classmark.engine.subjects.names import index_names, starts_of
from classmark.engine.subjects.ranking import CANDIDATES, Thresholds
from classmark.engine.subjects.scanning import IS_PAIR, new_scanner, survey
from classmark.engine.subjects.tables import FEATURES, IS_UNSEEN, Floats, Tables, frozen
from classmark.engine.subjects.vectors import Rows, Surveyed, learn_tables
from classmark.engine.taxonomy import Taxonomy, is_uri
from classmark.engine.text.keyword_table import find_rows
from classmark.engine.text.markup import plain_texts
from classmark.engine.text.vocabulary import Vocabulary, read_vocabulary

_FEWEST, _ENOUGH = 24, 1500  # held-out texts
_NEVER = Thresholds(2.0, 2.0)  # for a model that no held-out text has judged
_SMALLEST_SPLIT = 8  # subjects
_NO_SPELLINGS = np.empty(0, np.uint8)


@dataclass(frozen=True, kw_only=True)
class HeldOutSubjects(HeldOut):
    """A text's primary subject is right if it is any of its labels."""

    f1_at_5: float
    codes_given: float  # to a text on average, its primary one included and ancestors not
    codes_right: float  # the share of those that apply


@dataclass(frozen=True)
class Candidates:
    """Of held-out texts."""

    features: Floats  # (texts, CANDIDATES, FEATURES)
    filled: Mask  # (texts, CANDIDATES)
    right: Mask
    labels: NDArray[np.intp]  # (texts,) how many each has


def _names_of(taxonomy: Taxonomy, code: str) -> list[str]:
    """A code serves as the name of a subject that has none, unless it is an address."""
    name = taxonomy.name(code)
    return ["" if is_uri(name) else name, *taxonomy.synonyms.get(code, ())]


def _label_matrix(named: Sequence[Sequence[str]], classes: Sequence[str]) -> sparse.csr_array:
    numbers = {code: number for number, code in enumerate(classes)}
    columns = np.fromiter(map(numbers.__getitem__, chain.from_iterable(named)), np.int32)
    parts = np.ones(len(columns), np.float32), columns, starts_of(np.fromiter(map(len, named), np.intp))
    return sparse.csr_array(parts, (len(named), len(classes))).sorted_indices()


def _strata(labels: sparse.csr_array) -> NDArray[np.int32]:
    """Texts are dealt to folds by their rarest subject. One that is its subject's only text is dealt too."""
    rarest = labels.indices[labels.indptr[1:] - 1]
    return np.where(np.bincount(rarest)[rarest] > 1, rarest + 1, 0).astype(np.int32)


def _candidates(
    blank: Subjects, surveyed: Surveyed, columns: Sequence[Sequence[object]], words: Vocabulary, always: Rows
) -> Candidates | None:
    parts = []
    for learned, judges in folds(words, _strata(surveyed.labels[: len(columns[0])])):
        features, labels = np.zeros((len(judges), CANDIDATES, FEATURES), np.float32), surveyed.labels[judges]
        texts, titles = ([column[row] for row in judges] for column in columns)
        model = replace(blank, tables=learn_tables(surveyed, np.append(learned, always)))
        classes = model.rank(texts, titles, CANDIDATES, features)[1].classes
        filled = classes != NO_CLASS
        right = filled & (labels[np.arange(len(judges))[:, None], classes].toarray() > 0)
        parts.append((features, filled, right, np.diff(labels.indptr)))
        if sum(len(part[0]) for part in parts) >= _ENOUGH:
            break
    return Candidates(*map(np.concatenate, zip(*parts, strict=True))) if parts else None


def _calibrated(
    model: Subjects, found: Candidates, precision: float | None
) -> tuple[Subjects, HeldOutSubjects]:
    """To judge the ranker, each half of the texts is ranked by what the other half taught."""
    features, filled = found.features, found.filled
    odds, odd = np.zeros(filled.shape, np.float32), np.arange(len(filled)) % 2 == 1
    for half in (odd, ~odd):
        others = filled & ~half[:, None]
        odds[half] = log_odds(fit_ranker(features[others], found.right[others]), features[half])
    rescaling = fit_rescaling(odds[filled], found.right[filled])
    ranker = rescaling.applied(fit_ranker(features[filled], found.right[filled]))

    probabilities = rescaling.probabilities(odds) * filled
    order = np.argsort(-probabilities, axis=1, kind="stable")
    probabilities = np.take_along_axis(probabilities, order, 1)
    right = np.take_along_axis(found.right, order, 1)
    thresholds = thresholds_for(probabilities, right, precision, float(found.labels.mean()))
    sure, given = probabilities[:, 0] >= thresholds.classified, probabilities >= thresholds.further
    given[:, 0] = filled[:, 0]
    return replace(model, ranker=ranker, thresholds=thresholds), HeldOutSubjects(
        texts=len(right),
        accuracy=float(right[:, 0].mean()),
        coverage=float(sure.mean()),
        precision=float(right[sure, 0].mean()) if sure.any() else None,
        weakest=[],
        f1_at_5=float(np.mean(2 * right[:, :5].sum(axis=1) / (filled[:, :5].sum(axis=1) + found.labels))),
        codes_given=float(given.sum() / len(given)),
        codes_right=float(right[given].mean()),
    )


def _halved(topics: Floats, subjects: Rows) -> list[Rows]:
    """The subjects in runs of similar ones, cut again and again across the line that they spread along."""
    if len(subjects) <= _SMALLEST_SPLIT:
        return [subjects]
    centred = topics[subjects] - topics[subjects].mean(axis=0)
    along = centred @ centred[0]
    for _ in range(3):
        along = centred @ (along @ centred)
        along /= np.abs(along).max() + 1e-20
    middle = int(np.clip((along < 0).sum(), len(subjects) // 4, 3 * len(subjects) // 4))
    halves = np.split(subjects[np.argsort(along, kind="stable")], [middle])
    return [run for half in halves for run in _halved(topics, half)]


def _similar_order(tables: Tables) -> Rows:
    """Routing skips runs of classes, so similar ones go side by side. Those with no text come last."""
    topics, unseen = tables.subject_topics.astype(np.float32), tables.subject_facts[:, IS_UNSEEN] > 0
    topics /= np.linalg.norm(topics, axis=1, keepdims=True) + 1e-6
    return np.concatenate([*_halved(topics, np.flatnonzero(~unseen)), np.flatnonzero(unseen)])


def _spellings(tables: Tables, words: Vocabulary) -> NDArray[np.uint8]:
    lines, spelt, edges = [b""] * len(tables.keyword_facts), words.spellings.tobytes(), words.edges.tolist()
    for number, row in enumerate(find_rows(tables.table, words.hashes & ~IS_PAIR).tolist()):
        if row >= 0:
            lines[row] = spelt[edges[number] : edges[number + 1]]
    return np.frombuffer(b"\n".join(lines), np.uint8)


def fit(
    texts: Sequence[object],
    titles: Sequence[object],
    named: Sequence[Sequence[str]],
    taxonomy: Taxonomy,
    descriptions: Mapping[str, str],
    precision: float | None,
) -> tuple[Subjects, HeldOutSubjects | None]:
    """Each text has one or more of the taxonomy's classes, in any order. There may be no text at all.

    A class's description is learned from as one more text, which is never held out. `precision` is how often
    the subjects that a text is given should apply; see `thresholds_for`.
    """
    if len(taxonomy.codes) > MOST_SUBJECTS:
        raise ClassmarkError(
            f"{len(taxonomy.codes):,} classes are over the limit of {MOST_SUBJECTS:,}. "
            "Check that the label field holds classes, not ids or text."
        )
    uses = Counter(chain.from_iterable(named))
    classes = sorted(taxonomy.classes, key=lambda code: (-uses[code], code))
    names = [_names_of(taxonomy, code) for code in classes]
    described = [code for code in classes if descriptions.get(code)]
    labels = _label_matrix([*named, *zip(described + classes)], classes)

    words = read_vocabulary(chain.from_iterable(zip(titles, texts, strict=True)), READ_LIMIT)
    if texts and not len(words.hashes):
        raise ClassmarkError("The documents hold no words. Name the field with their text: --text-field.")
    index = frozen(index_names(names))
    bodies = plain_texts([*texts, *map(descriptions.get, described), *(some[0] for some in names)], REACH)
    heads = plain_texts([*titles, *[None] * (len(bodies) - len(titles))], REACH)
    keys, worth, matches = survey(new_scanner(index), id(bodies), id(heads), len(bodies))
    held = sparse.csr_array(worth, (len(bodies), len(keys)))
    surveyed = Surveyed(keys, held, sparse.csr_array(matches, labels.shape), labels)
    rows = np.arange(len(texts) + len(described))
    with threadpool_limits(1):  # BLAS's sums would otherwise depend on the number of cores
        tables = learn_tables(surveyed, rows)
        model, report = Subjects(taxonomy, tables, index, prior_ranker(), _NEVER, _NO_SPELLINGS), None
        found = _candidates(model, surveyed, (texts, titles), words, rows[len(texts) :]) if texts else None
        if found and len(found.right) >= _FEWEST and can_fit(found.right[found.filled]):
            model, report = _calibrated(model, found, precision)
        order = _similar_order(tables)
    return replace(
        model,
        taxonomy=replace(taxonomy, classes=tuple(classes[subject] for subject in order)),
        tables=tables._replace(places=np.argsort(order).astype(np.int32)),
        spellings=_spellings(tables, words),
    ), report
