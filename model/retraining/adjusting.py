"""Teaching a fitted classifier some more labels, without the documents that it first learned from.

Fitting afresh to its own predictions would forget every keyword that those texts lack. So its weights stay,
and gain the least change that suits the labels and leaves its sure answers as they were.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from threadpoolctl import threadpool_limits

from classmark.engine.fitted.classifier import Fitted
from classmark.engine.fitted.features import READ_LIMIT
from classmark.engine.fitted.space import KeywordCounts, count_keywords
from classmark.engine.fitted.training import LISTED_KEYWORDS
from classmark.engine.fitted.vectors import Vectors
from classmark.engine.intrinsics import LANES
from classmark.engine.modelfile import aligned
from classmark.engine.taxonomy import Taxonomy
from classmark.engine.text.keyword_table import find_rows, insert
from classmark.engine.text.vocabulary import read_vocabulary
from classmark.model.documents import Documents

# These two were chosen on held-out parts of training splits.
_RELUCTANCE = 0.03  # what a change costs
_MARGIN = 12  # by which a new class must win its texts. With none, it would know only those very texts.
_STEPS, _REMEMBERED = 25, 5  # each that is remembered takes two numbers for each label and class
_FURTHER = 0.4  # of a primary label's share in a document's target
_FULLEST = 0.7  # of the keyword table, beyond which looking up slows
_MOST_WEIGHTS = 30_000_000  # that change: past it, the rarest keywords stay as they are
_MOST_AMOUNTS = 2_500_000  # labels times classes: the search keeps some 200 bytes for each

Floats = NDArray[np.float32]
Numbers = NDArray[np.intp]


def most_adjustable(classes: int) -> int:
    """How many labels an adjustment has the memory for."""
    return _MOST_AMOUNTS // classes


def adjust(old: Fitted, taxonomy: Taxonomy, labelled: Documents, stand_ins: Documents) -> Fitted:
    """`taxonomy` begins with the old classes. Each label is one of its classes."""
    fitted, both = _with_classes(old, taxonomy), labelled + stand_ins
    fields = chain.from_iterable(zip(both.titles, both.texts, strict=True))
    counts = count_keywords(read_vocabulary(fields, READ_LIMIT))
    rows = find_rows(fitted.vectors.table, counts.keys).astype(np.intp) + 1
    is_new_word = (rows == 0) & (np.arange(len(rows)) < counts.first_title_word)
    squares = np.where(is_new_word, fitted.scales.unknown_square, fitted.vectors.factors[rows, 1])
    lengths = np.sqrt(counts.worth.power(2) @ squares) + 1e-9
    texts = sparse.csr_array(sparse.diags_array(1 / lengths) @ counts.worth, dtype=np.float32)
    # (keywords, rows): a known keyword has its row, and an unknown word those of its pieces.
    own = sparse.eye_array(len(fitted.vectors.values), dtype=np.float32, format="csr")[rows]
    read = own + sparse.diags_array(is_new_word, dtype=np.float32) @ counts.pieces @ own
    weights = _weights(fitted)

    changed = _changeable(fitted, texts[: len(labelled)], rows, squares)
    sizes = np.sqrt(squares[changed], dtype=np.float32)
    changing, given = texts[:, changed] @ sparse.diags_array(sizes), len(labelled)
    new_classes = np.arange(len(old.taxonomy.classes), len(taxonomy.classes))
    with threadpool_limits(1):
        scores = _dense(texts @ read @ weights) + fitted.bias
        targets = softmax(scores, axis=1)
        targets[:given] = _targets(labelled.labels, taxonomy.classes, len(fitted.bias))
        scores[:given, new_classes] -= _MARGIN * targets[:given, new_classes]
        kept = _without_strays(changing, scores, targets, given, new_classes)
        change = _least_change(changing[kept], scores[kept], targets[kept], given)
    before = _dense(read[changed] @ weights)
    vectors = _rewritten(fitted.vectors, counts.keys[changed], before + change * sizes[:, None], sizes**2)
    listed = [[_strongest(change[:, it], changed, counts), []] for it in new_classes]
    return replace(fitted, vectors=vectors, listed=[*old.listed, *listed])


def _dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, np.float32)


def _with_classes(old: Fitted, taxonomy: Taxonomy) -> Fitted:
    """New classes have no weights yet. They come before the rest, which is last if there is one."""
    vectors, first = old.vectors, len(old.taxonomy.classes)
    places = [first] * (len(taxonomy.classes) - first)
    if len(vectors.classes):
        moved = np.where(vectors.classes < first, vectors.classes, vectors.classes + len(places))
        vectors = vectors._replace(classes=moved)
    else:
        values = np.insert(vectors.values[:, : len(old.bias)], places, 0, axis=1)
        vectors = vectors._replace(values=np.pad(values, ((0, 0), (0, -values.shape[1] % LANES))))
    bias = np.insert(old.bias, places, old.bias[:first].max())
    thresholds = np.insert(old.thresholds, places, old.thresholds[:first].max())
    return replace(old, taxonomy=taxonomy, vectors=vectors, bias=bias, thresholds=thresholds)


def _weights(fitted: Fitted) -> Any:
    """(rows, classes), dense or sparse as the vectors are."""
    vectors, classes = fitted.vectors, len(fitted.bias)
    values = vectors.values * vectors.factors[:, :1]
    if not len(vectors.classes):
        return values[:, :classes]
    starts = np.arange(len(values) + 1) * values.shape[1]
    return sparse.csr_array((values.ravel(), vectors.classes.ravel(), starts), (len(values), classes))


def _changeable(fitted: Fitted, labelled: sparse.csr_array, rows: Numbers, squares: Floats) -> Numbers:
    """The labelled texts' keywords, the commonest first, as far as there is room for them."""
    uses = np.bincount(labelled.indices, minlength=len(rows)) * (squares > 0)
    ranked = np.argsort(-uses, kind="stable")[: np.count_nonzero(uses)]
    room = _FULLEST * len(fitted.vectors.table) - len(fitted.vectors.values)
    is_new = rows[ranked] == 0
    return np.asarray(ranked[~is_new | (np.cumsum(is_new) <= room)][: _MOST_WEIGHTS // len(fitted.bias)])


def _targets(labels: Sequence[Sequence[str]], classes: Sequence[str], width: int) -> Floats:
    places = {code: place for place, code in enumerate(classes)}
    targets = np.zeros((len(labels), width), np.float32)
    for row, codes in enumerate(labels):
        targets[row, [places[code] for code in codes]] = _FURTHER
        targets[row, places[codes[0]]] = 1
    return np.asarray(targets / targets.sum(axis=1, keepdims=True))


def _without_strays(
    texts: sparse.csr_array, scores: Floats, targets: Floats, labelled: int, new_classes: Numbers
) -> NDArray[np.bool_]:
    """The old model is sure of a new class's texts too, and wrong. So a class's share of the likeliest go."""
    kept = np.ones(len(scores), np.bool_)
    if len(new_classes):
        change = _least_change(texts[:labelled], scores[:labelled], targets[:labelled], labelled)
        leads = texts[labelled:] @ change[:, new_classes]
        kept[labelled + np.argsort(-leads, axis=0, kind="stable")[: len(leads) // scores.shape[1]]] = False
    return kept


def _least_change(texts: sparse.csr_array, scores: Floats, targets: Floats, labelled: int) -> Floats:
    """(keywords, classes). It is a sum of the labelled texts, whose amounts are far fewer to search."""
    basis = texts[:labelled]

    def change_by(amounts: NDArray[np.float64]) -> Floats:
        return np.asarray(basis.T @ amounts.reshape(labelled, -1).astype(np.float32))

    def loss(amounts: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        change = change_by(amounts)
        logs = log_softmax(scores + texts @ change, axis=1)
        cost = _RELUCTANCE / 2 * np.square(change).sum(dtype=float) - (targets * logs).sum(dtype=float)
        slope = basis @ (texts.T @ (np.exp(logs) - targets) + _RELUCTANCE * change)
        return cost, slope.ravel().astype(float)

    start = np.zeros(labelled * scores.shape[1])
    options = {"maxiter": _STEPS, "maxcor": _REMEMBERED}
    return change_by(minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x)


def _rewritten(vectors: Vectors, keys: NDArray[np.uint64], weights: Floats, squares: Floats) -> Vectors:
    """With these keywords' new weights. The table holds only parts of keys, so it cannot be built anew."""
    table, rows = vectors.table.copy(), find_rows(vectors.table, keys) + 1
    new = np.flatnonzero(rows == 0)
    rows[new] = len(vectors.values) + np.arange(len(new))
    for key, row in zip(keys[new], rows[new].tolist(), strict=True):
        insert(table, key, row - 1)
    values, classes, factors = (np.pad(it, ((0, len(new) if len(it) else 0), (0, 0))) for it in vectors[1:])
    if len(classes):
        strongest = np.argsort(-np.abs(weights), axis=1, kind="stable")[:, : classes.shape[1]]
        classes[rows, : strongest.shape[1]], weights = strongest, np.take_along_axis(weights, strongest, 1)
    units = np.maximum(np.abs(weights).max(axis=1), 1e-12) / np.iinfo(np.int8).max
    values[rows] = np.pad(
        np.rint(weights / units[:, None]), ((0, 0), (0, values.shape[1] - weights.shape[1]))
    )
    factors[rows] = np.stack([units, squares], axis=1)
    return Vectors(*map(aligned, (table, values, classes, factors)))


def _strongest(change: Floats, keywords: Numbers, counts: KeywordCounts) -> list[tuple[str, float]]:
    words = np.flatnonzero((keywords < counts.first_title_word) & (change > 0))
    best = words[np.argsort(-change[words], kind="stable")[:LISTED_KEYWORDS]]
    return [(counts.spell(keywords[it]), round(float(change[it]), 2)) for it in best]
