"""Accuracy, calibration and speed of the default model, beside a tf-idf SVM and fastText.

All three learn from the first 30,000 training documents, and are scored on every test document against its
first label. Speed is on one core, from Python strings to lists of class names and confidences; fastText gets
its texts already cleaned. Small test sets are repeated up to 2,000 texts. ECE has ten equal bins; "by
chance" is what a perfectly calibrated model would show on so few documents.
"""

import html
import re
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import classmark
from benchmarks import peers
from benchmarks.harness import PEER_TRAINING_SIZE, Bench, Record, best_seconds, columns
from classmark.engine.fitted.deciding import FIRST_LOOK
from classmark.engine.text.markup import plain_texts

_FEWEST_LONG = 100


@dataclass(frozen=True)
class Contest:
    name: str
    training: tuple[list[str], list[list[str]], list[str]]
    test: tuple[list[str], list[list[str]], list[str]]
    model: "classmark.Model"
    svm: Any
    fasttext: Any

    @property
    def joined(self) -> list[str]:
        return peers.joined(self.test[0], self.test[2])

    def right(self, guesses: Any) -> Any:
        return np.array([guess == labels[0] for guess, labels in zip(guesses, self.test[1], strict=True)])


def _contest(bench: Bench, name: str) -> Contest:
    texts, labels, titles = training = columns(bench.records(name, "train", PEER_TRAINING_SIZE))
    examples = peers.joined(texts, titles), [first for first, *_ in labels]
    trained = classmark.train(*training), peers.train_svm(*examples), peers.train_fasttext(*examples)
    return Contest(name, training, columns(bench.records(name, "test")), *trained)


def _calibration_error(confidence: Any, right: Any) -> float:
    bins = np.minimum(confidence * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def _quality(contest: Contest) -> list[Any]:
    texts, _, titles = contest.test
    result = contest.model.classify(texts, titles)
    right, sure = contest.right(result.primary), np.array(result.status) == "classified"
    svm = contest.right(contest.svm.predict(contest.joined)).mean()
    fasttext = contest.right(
        peers.fasttext_labels(contest.fasttext, peers.for_fasttext(contest.joined))[0]
    ).mean()
    chances = np.random.default_rng(0).random((100, len(right)))
    return [
        *(100 * share for share in (right.mean(), svm, fasttext, right.mean() - max(svm, fasttext))),
        100 * _calibration_error(result.confidence, right),
        100 * np.mean([_calibration_error(result.confidence, one < result.confidence) for one in chances]),
        *(
            100 * share
            for share in (1 - right.mean(), 1 - result.magnitude.mean(), sure.mean(), right[sure].mean())
        ),
    ]


def _stopping(name: str, model: "classmark.Model", test: list[Record]) -> list[str] | None:
    """On the texts that are long enough for reading to stop early, where there are enough of them."""
    texts, labels, titles = columns([it for it in test if len(it["text"]) >= FIRST_LOOK])
    if len(texts) < _FEWEST_LONG:
        return None
    scales = model.classifier.scales._replace(safe_magnitude=2.0)
    unstopping = classmark.Model(replace(model.classifier, scales=scales))
    results = [it.classify(texts, titles) for it in (model, unstopping)]
    characters = sum(map(len, plain_texts(texts + titles)))
    shares = [it.decisions["read"].sum() / characters for it in results]
    shares += [np.mean(np.array(it.primary) == [first for first, *_ in labels]) for it in results]
    return [name, f"{len(texts):,}", *(f"{100 * share:.1f}" for share in shares)]


def _speed(contest: Contest) -> list[str]:
    repeats = -(-2000 // len(contest.joined))
    texts, titles = contest.test[0] * repeats, contest.test[2] * repeats
    cleaned, model, fasttext = peers.for_fasttext(contest.joined) * repeats, contest.model, contest.fasttext

    def classify(texts: list[str], titles: list[str] | None) -> object:
        result = model.classify(texts, titles)
        return result.primary, result.confidence

    singles = (contest.joined * repeats)[:1000]
    with ThreadPoolExecutor(2) as pool:
        ours, theirs, two, one_by_one, theirs_one_by_one = best_seconds(
            lambda: classify(texts, titles),
            lambda: fasttext.predict(cleaned),
            lambda: list(pool.map(classify, [texts] * 2, [titles] * 2)),
            lambda: [classify([text], None) for text in singles],
            lambda: [fasttext.predict(text) for text in cleaned[: len(singles)]],
            rounds=15,
        )
    return [
        f"{sum(map(len, cleaned)) / len(cleaned):,.0f}",
        *(f"{len(texts) / seconds:,.0f}" for seconds in (ours, theirs)),
        *(f"{ratio:.1f}x" for ratio in (theirs / ours, theirs_one_by_one / one_by_one, 2 * ours / two)),
    ]


def _out_of_scope(contest: Contest, texts: list[str]) -> list[str]:
    """The share of stray texts that each takes for a class, where all take as many real ones as ours does."""
    coverage = np.mean(np.array(contest.model.classify(contest.joined).status) == "classified")
    rates = [np.mean(np.array(contest.model.classify(texts).status) == "classified")]
    for sureness in (
        lambda some: contest.svm.decision_function(some).max(axis=1),
        lambda some: np.array(peers.fasttext_labels(contest.fasttext, peers.for_fasttext(some))[1]),
    ):
        rates.append(np.mean(sureness(texts) >= np.quantile(sureness(contest.joined), 1 - coverage)))
    name = f"{contest.name}: stray texts `classified`, at {coverage:.1%} coverage"
    return [name, f"{rates[0]:.1%}", f"SVM {rates[1]:.1%}, fastText {rates[2]:.1%}"]


def _several_labels(contest: Contest) -> list[str]:
    (texts, labels, titles), truth = contest.training, contest.test[1]
    binary = MultiLabelBinarizer().fit(labels + truth)
    features = contest.svm[0]
    svm = OneVsRestClassifier(LinearSVC(random_state=0))
    with warnings.catch_warnings(action="ignore"):  # about a class that only the test split has
        svm.fit(features.transform(peers.joined(texts, titles)), binary.transform(labels))
    ours = binary.transform(contest.model.classify(contest.test[0], contest.test[2]).codes)
    scores = [
        f1_score(binary.transform(truth), guess, average="micro")
        for guess in (ours, svm.predict(features.transform(contest.joined)))
    ]
    return [
        f"{contest.name}: micro-F1 over all labels",
        f"{scores[0]:.3f}",
        f"one-vs-rest SVM {scores[1]:.3f}",
    ]


def _long_text(contest: Contest) -> list[str]:
    text = " ".join(contest.joined)[:1_000_000]
    whole, pages = best_seconds(
        lambda: contest.model.classify([text]),
        lambda part=text[:16_384]: contest.model.classify([part]),
        rounds=50,
    )
    return [
        f"{contest.name}: a text of 1 MB",
        f"{whole * 1e6:.0f} µs",
        f"its first 16 kB {pages * 1e6:.0f} µs",
    ]


def _marked_up(contest: Contest) -> list[str]:
    """A paragraph for each sentence. fastText's user strips tags with one pattern, and decodes entities."""
    sentences = (html.escape(text).split(". ") for text in contest.joined[:2000])
    pages, tag = ["".join(map("<p>{}.</p>".format, some)) for some in sentences], re.compile("<[^>]*>|\n")
    ours, theirs = best_seconds(
        lambda: contest.model.classify(pages),
        lambda: contest.fasttext.predict([html.unescape(tag.sub(" ", page)) for page in pages]),
    )
    return [
        f"{contest.name}: texts/s as HTML",
        f"{len(pages) / ours:,.0f}",
        f"fastText {len(pages) / theirs:,.0f}",
    ]


def run(bench: Bench) -> None:
    folders = (path.parent for path in bench.data.glob("*/test.jsonl.xz"))
    names = sorted(it.name for it in folders if not (it / "vocabulary.tsv").exists())  # those are `subjects`'
    quality, stopping, speed, others = {}, [], [], []
    for name in names[-2:] if bench.quick else names:
        contest = _contest(bench, name)
        quality[name] = _quality(contest)
        stopping.append(_stopping(name, contest.model, bench.records(name, "test")))
        speed.append([name, *_speed(contest)])
        if stray := bench.records(name, "oos"):
            others.append(_out_of_scope(contest, [record["text"] for record in stray]))
        if any(len(labels) > 1 for labels in contest.test[1]):
            others.append(_several_labels(contest))
        if sum(map(len, contest.joined)) > 5_000_000:
            others += _long_text(contest), _marked_up(contest)
    quality["mean"] = np.mean(list(quality.values()), axis=0).tolist()
    bench.table(
        "Accuracy and confidence, %",
        [
            "Set",
            "classmark",
            "SVM",
            "fastText",
            "Lead",
            "ECE",
            "ECE by chance",
            "Error",
            "1 − magnitude",
            "Classified",
            "Their precision",
        ],
        [[name, *(f"{figure:.1f}" for figure in row)] for name, row in quality.items()],
    )
    header = ["Set", "Texts", "Read", "Read, never stopping", "Accuracy", "Accuracy, never stopping"]
    bench.table(
        f"Stopping early, on texts of {FIRST_LOOK:,} characters or more, %", header, filter(None, stopping)
    )
    header = ["Set", "Characters", "Texts/s", "fastText", "In batches", "One a call", "Two threads"]
    bench.table("Speed on one core", header, speed)
    bench.table("Stray texts, several labels, long texts, HTML", ["", "classmark", "Beside"], others)
