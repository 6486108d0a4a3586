"""Telling when documents call for the subjects method, and matching their labels to a vocabulary."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np
from scipy import sparse

from classmark.engine.fitted.features import READ_LIMIT
from classmark.engine.taxonomy import NEGATION, is_uri
from classmark.engine.text.vocabulary import read_vocabulary
from classmark.model.classlist import ClassList
from classmark.model.labels import fold_name
from classmark.model.unlabelled.limits import are_worth_guessing
from classmark.topics.columns import Columns

MANY = 1000  # classes. The fitted method's time grows with their number, and it has no use for their names.
_MANY_TOGETHER = 256  # with more classes, a list of labels in a fixed order is only a sorted one
_LONG_TAIL = 0.05  # of the labels: those of a class seen once, which tells how often a new class will come
_FEWEST_TO_TELL, _MOST_TO_TELL = 100, 5000  # documents with several labels
_BEYOND_CHANCE = 3  # standard deviations
_SHOWN = 3

Labels = Sequence[list[str]]


def _negative(named: Labels) -> Counter[str]:
    return Counter(
        {it: n for it, n in Counter(chain.from_iterable(named)).items() if it.startswith(NEGATION)}
    )


def _positive(named: Labels) -> list[list[str]]:
    if negative := _negative(named):
        return [[code for code in codes if code not in negative] for codes in named]
    return list(named)


def without_negative(named: Labels, warn: Callable[[str], None]) -> list[list[str]]:
    if negative := _negative(named):
        warn(f"The subjects method has no use for negative labels, and left out {listing(negative)}.")
    return _positive(named)


def suits_subjects(columns: Columns, named: Labels, listed: ClassList) -> bool:
    labelled = list(filter(None, positive := _positive(named)))
    uses, leaves = Counter(chain.from_iterable(labelled)), listed.leaves
    has_long_tail = sum(count == 1 for count in uses.values()) >= _LONG_TAIL * uses.total()
    if len(uses) > MANY or (len(leaves) > MANY and has_long_tail):
        return True
    has_unseen = listed.is_thesaurus and not all(code in uses for code in leaves)
    if has_unseen and not are_worth_guessing(named, leaves):
        return bool(uses)
    if 2 * sum(len(codes) > 1 for codes in labelled) <= len(labelled):
        return False
    is_wide = len(uses) > _MANY_TOGETHER
    return listed.is_thesaurus or all(map(is_uri, uses)) or _are_shuffled(columns, positive, is_wide)


def _are_shuffled(columns: Columns, named: Labels, is_wide: bool) -> bool:
    """Whether nothing sets first labels apart: neither how well they fit nor, among few, which they are."""
    rows = [row for row, codes in enumerate(named) if len(codes) > 1][:_MOST_TO_TELL]
    if len(rows) < _FEWEST_TO_TELL:
        return is_wide
    sizes = np.array([len(named[row]) for row in rows])
    owners, firsts = np.repeat(np.arange(len(rows)), sizes), np.cumsum(sizes) - sizes
    classes = np.unique([code for row in rows for code in named[row]], return_inverse=True)[1]
    chance = 1 / sizes[owners]
    excess = np.bincount(classes[firsts], minlength=classes.max() + 1) - np.bincount(classes, chance)
    chi_square = excess**2 / np.bincount(classes, chance * (1 - chance))
    if not is_wide and chi_square.mean() > 1 + _BEYOND_CHANCE * np.sqrt(2 / len(chi_square)):
        return False

    words = read_vocabulary(
        (f"{columns['title'][row] or ''} {columns['text'][row]}" for row in rows), READ_LIMIT
    )
    texts = sparse.csr_array(
        (np.ones(len(words.numbers)), words.numbers, words.starts), (len(rows), len(words.hashes))
    )
    texts.sum_duplicates()
    texts.data = np.log1p(texts.data) * np.log(len(rows) / np.bincount(texts.indices))[texts.indices]
    sums = sparse.csr_array((np.ones(len(owners)), (classes, owners))) @ texts
    # A text's likeness to the other texts of each of its classes.
    likeness = (texts @ sums.T)[owners, classes] - texts.power(2).sum(axis=1)[owners]
    likeness /= np.maximum(np.bincount(classes) - 1, 1)[classes]
    is_best = likeness[firsts] > np.maximum.reduceat(
        np.where(np.isin(np.arange(len(owners)), firsts), -1, likeness), firsts
    )
    return bool(
        is_best.sum() - (1 / sizes).sum() < _BEYOND_CHANCE * np.sqrt((1 / sizes * (1 - 1 / sizes)).sum())
    )


def listing(counts: Counter[str]) -> str:
    shown = ", ".join(f'"{label}" ({count:,})' for label, count in counts.most_common(_SHOWN))
    return shown + (f" and {len(counts) - _SHOWN:,} more" if len(counts) > _SHOWN else "")


def matched_labels(named: Labels, listed: ClassList, warn: Callable[[str], None]) -> list[list[str]]:
    """The labels as a thesaurus's codes. Any taxonomy earns a warning of those that it lacks."""
    uses = Counter(chain.from_iterable(_positive(named)))
    meant: dict[str, Sequence[str]] = {}
    if listed.is_thesaurus:
        taxonomy = listed.taxonomy()
        meant = {label: taxonomy.meant_by(label) for label in uses}
        if retired := Counter(
            {it: uses[it] for it in uses if it in listed.replaced and not listed.replaced[it]}
        ):
            warn(f"Left out labels that are deprecated and have no replacement: {listing(retired)}.")
            meant |= dict.fromkeys(retired, ())
        unknown = (it for it, codes in meant.items() if codes and codes[0] not in taxonomy.known)
        if shared := Counter({it: uses[it] for it in unknown if taxonomy.called(it)}):
            warn(
                f"Left out labels that name several concepts: {listing(shared)}. Write the code, such as "
                f"{' or '.join(taxonomy.called(shared.most_common(1)[0][0])[:_SHOWN])}."
            )
            meant |= dict.fromkeys(shared, ())
    known = set(listed.descriptions)
    missing = Counter({it: uses[it] for it in uses if not known.issuperset(meant.get(it, (it,)))})
    folded = set(map(fold_name, [*known, *listed.above])) if missing and not listed.is_thesaurus else set()
    if missing := Counter({it: count for it, count in missing.items() if fold_name(it) not in folded}):
        warn(
            f"The taxonomy lacks {len(missing):,} of the {len(uses):,} labels, which become classes of their "
            f"own: {listing(missing)}. If that is not meant, check its language and its codes, such as "
            f'"{min(known)}".'
        )
    changed = {label for label, codes in meant.items() if list(codes) != [label]}
    return [
        codes
        if changed.isdisjoint(codes)
        else list(dict.fromkeys(code for it in codes for code in meant.get(it, (it,))))
        for codes in named
    ]
