"""Classes found in documents alone, and named from their keywords."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.metrics import silhouette_score
from sklearn.utils.extmath import randomized_svd
from stop_words import AVAILABLE_LANGUAGES, get_stop_words
from threadpoolctl import threadpool_limits

from classmark.engine.classifier import LearnedClassifier
from classmark.engine.errors import ClassmarkError
from classmark.engine.examples import checked_examples
from classmark.engine.fitted.training import fit
from classmark.engine.progress import Progress, unwatched
from classmark.engine.result import DEFAULT_PRECISION
from classmark.model.model import Model
from classmark.model.provenance import Provenance, WithProvenance
from classmark.model.unlabelled.limits import MOST_GUESSED, SAMPLED
from classmark.model.unlabelled.neighbours import (
    MOST_POINTS,
    Floats,
    Neighbourhood,
    affordable,
    for_teacher,
    keywords_of,
    unit,
)
from classmark.model.unlabelled.sample import Excerpt, draw
from classmark.model.unlabelled.teacher import TeacherFor

FEWEST_DOCUMENTS, FEWEST_A_CLASS = 50, 5
_MOST_CHOSEN = 256  # classes, where the user names no number
_STEP = 1.2  # between the numbers of classes that are tried
_THRIFT = 0.25  # twice as many classes must have a silhouette this power of two better
_TOO_SMALL = 3  # documents
_TRIED_POINTS = 4000
_KEYWORDS, _IN_NAME, _EXAMPLES = 10, 3, 3
_COMMONEST, _FEWEST_STOPPED = 50, 6  # words that tell the language, and how many of them must be its own
_STEM = 4  # characters

Numbers = NDArray[np.intp]


@dataclass(frozen=True)
class FoundClass:
    name: str
    size: int  # documents; an estimate, where they were sampled
    keywords: tuple[str, ...]
    examples: tuple[str, ...]  # the beginnings of typical documents
    members: tuple[int, ...]  # the fingerprints of its sampled documents


@dataclass(frozen=True)
class Discovery:
    model: Model
    classes: tuple[FoundClass, ...]  # the largest first
    documents: int


def check_count(classes: int | None) -> None:
    if classes is not None and not 2 <= classes <= MOST_GUESSED:
        raise ClassmarkError(f"--classes is {classes:,}. Ask for 2 to {MOST_GUESSED:,}.")


def discover_classes(
    documents: Iterable[Excerpt],
    count: int | None = None,
    teacher_for: TeacherFor | None = None,
    progress: Progress = unwatched,
    share: float = 1.0,
) -> Discovery:
    """The documents may be only a `share` of the collection, drawn at random."""
    check_count(count)
    sample, copies, total = draw(documents, SAMPLED)
    total = round(total / share)
    if len(sample) < (least := max(FEWEST_DOCUMENTS, FEWEST_A_CLASS * (count or 0))):
        raise ClassmarkError(
            f"There are {len(sample):,} different documents, too few to discover classes in. Give at least "
            f"{least:,}{', or ask for fewer --classes' if least > FEWEST_DOCUMENTS else ''}."
        )
    teacher = teacher_for(for_teacher(sample[:MOST_POINTS])) if teacher_for else None
    # One thread, since sums would otherwise depend on the number of cores.
    with threadpool_limits(1):
        first = affordable(sample, teacher)
        near = Neighbourhood.of(first, (), teacher, progress)
        numbers, typical = _clustered(near, count or _likely_count(near, total, progress))
    placed = [it for it, is_placed in zip(first, near.placed, strict=True) if is_placed]
    if later := sample[len(first) :]:
        rough = Model(_trained(placed, list(map(str, numbers))))
        guesses = rough.classify([it.text for it in later], [it.title for it in later]).primary
        placed += [it for it, guess in zip(later, guesses, strict=True) if guess]
        numbers = np.append(numbers, [int(guess) for guess in guesses if guess]).astype(np.intp)

    keywords = _keywords(placed, numbers)
    names = _names(keywords)
    classes, scale = [], total / sum(copies[it.fingerprint] for it in sample)
    for number, name in enumerate(names):
        rows = np.flatnonzero(numbers == number)
        examples = (placed[row] for row in typical[numbers[typical] == number][:_EXAMPLES])
        members = tuple(placed[row].fingerprint for row in rows)
        size = round(scale * sum(copies[it] for it in members))
        classes.append(
            FoundClass(name, size, keywords[number], tuple(it.beginning for it in examples), members)
        )
    learned = _trained(placed, [names[number] for number in numbers])
    provenance = Provenance(0, len(placed), 0, teacher.name if teacher else None, measured=False)
    classes.sort(key=lambda it: -it.size)
    return Discovery(Model(WithProvenance(learned, provenance)), tuple(classes), total)


def _trained(documents: Sequence[Excerpt], labels: Sequence[str]) -> LearnedClassifier:
    texts, titles = [it.text for it in documents], [it.title for it in documents]
    return fit(checked_examples(texts, [[it] for it in labels], titles), DEFAULT_PRECISION, ())[0]


def _k_means(points: Floats, count: int, tries: int = 1) -> Numbers:
    count = min(count, len(np.unique(points @ points[0])))
    means = KMeans(count, n_init=tries, max_iter=40, random_state=0).fit(points)
    sizes = np.bincount(means.labels_, minlength=count)
    if (strays := np.flatnonzero(sizes < _TOO_SMALL)).size:  # their centres do better to split large classes
        centres, largest = means.cluster_centers_, np.argsort(-sizes, kind="stable")[: len(strays)]
        centres[strays] = points[[np.argmax(means.labels_ == it) for it in largest]]
        means = KMeans(count, init=centres, max_iter=40, random_state=0).fit(points)
    return np.asarray(np.unique(means.labels_, return_inverse=True)[1])


def _smoothed(near: Neighbourhood, count: int) -> Floats:
    """Each point drawn towards its neighbours, in no more directions than that many classes need."""
    points = unit(near.spread(near.points, 0.97, 12))[near.placed]
    axes = randomized_svd(points, min(max(count, 100), *points.shape), n_iter=2, random_state=0)[2]
    return unit(points @ axes.T)


def _likely_count(near: Neighbourhood, total: int, progress: Progress) -> int:
    """The number whose classes lie most clearly apart. A large collection gets many, for narrow routes."""
    points = _smoothed(near, 0)[:_TRIED_POINTS]
    most = min(_MOST_CHOSEN, max(len(near.points) // 30, min(len(points) // 10, 10), 2))
    least = min(max(round(math.sqrt(total) / 5) - 2, 2), most)
    counts = [least]
    while (more := max(counts[-1] + 1, int(counts[-1] * _STEP))) <= most:
        counts.append(more)
    clarity = []
    for count in progress(counts, "Trying numbers of classes"):
        numbers = _k_means(points, count, tries=3 if count < 20 else 1)
        clarity.append(silhouette_score(points, numbers) if numbers.any() else 0)
    return counts[np.argmax(np.array(clarity) / np.array(counts) ** _THRIFT)]


def _clustered(near: Neighbourhood, count: int) -> tuple[Numbers, Numbers]:
    """Each placed document's class, and those documents with the most typical first."""
    numbers = _k_means(_smoothed(near, count), count)
    memberships = np.zeros((len(near.points), count), np.float32)
    memberships[near.placed, numbers] = 1
    numbers = _k_means(_smoothed(near.seen_by(memberships), count), count, tries=3)
    if not numbers.any():
        raise ClassmarkError("The documents are too alike to be parted into classes. Check --text-field.")
    points = near.points[near.placed]
    centres = unit(_membership(numbers) @ points)
    return numbers, np.argsort(-np.einsum("ij,ij->i", points, centres[numbers]), kind="stable")


def _membership(numbers: Numbers) -> sparse.csr_array:
    """(classes, documents)"""
    return sparse.csr_array((np.ones(len(numbers), np.float32), (numbers, np.arange(len(numbers)))))


def _stop_words(commonest: Iterable[str]) -> frozenset[str]:
    """English ones, which turn up in any language, and those of another if it has enough of these words."""
    english, words = frozenset(ENGLISH_STOP_WORDS), set(commonest) - ENGLISH_STOP_WORDS
    lists = (set(map(str.casefold, get_stop_words(it))) for it in AVAILABLE_LANGUAGES if it != "english")
    other = max(lists, key=lambda stopped: len(stopped & words))
    return english | other if len(other & words) >= _FEWEST_STOPPED else english


def _keywords(documents: Sequence[Excerpt], numbers: Numbers) -> list[tuple[str, ...]]:
    """For each class, the words that are common in it and rare outside it."""
    counts = keywords_of(documents)
    spelled = np.append(
        np.arange(counts.first_title_word), counts.first_pair + np.flatnonzero(counts.unspaced)
    )
    holders = _membership(numbers) @ counts.worth[:, spelled].sign()
    everywhere, found = holders.sum(axis=0), []
    unwanted = _stop_words(map(counts.spell, spelled[np.argsort(-everywhere, kind="stable")[:_COMMONEST]]))
    for number, size in enumerate(np.bincount(numbers)):
        row = holders[[number]]
        inside = row.data / size
        outside = (everywhere[row.indices] - row.data + 1) / (len(numbers) - size + 1)
        ranked = row.indices[np.argsort(-inside * np.log(inside / outside), kind="stable")]
        words: dict[str, str] = {}
        for word in map(counts.spell, spelled[ranked[: 20 * _KEYWORDS]]):
            if len(word) > 1 and not word.isdigit() and word not in unwanted:
                words.setdefault(word.removesuffix("s")[:_STEM], word)
        found.append(tuple(words.values())[:_KEYWORDS])
    return found


def _names(keywords: Sequence[Sequence[str]]) -> list[str]:
    names: dict[str, None] = {}
    for number, words in enumerate(keywords, 1):
        longer = ("-".join(words[:length]) for length in range(_IN_NAME, _KEYWORDS))
        names[next((it for it in longer if it and it not in names), f"class-{number}")] = None
    return list(names)
