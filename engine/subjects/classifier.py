"""A subjects model: it ranks a batch, explains one text, and lists a subject's keywords."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from classmark.engine.arrays import handle_on
from classmark.engine.classifier import ClassKeywords, Explanation, Step
from classmark.engine.distance import entropy
from classmark.engine.fitted.features import REACH
from classmark.engine.modelfile import Section
from classmark.engine.result import NO_CLASS, WIDE_DECISION, Decisions, Ranking, undecided
from classmark.engine.subjects.names import NameIndex, starts_of
from classmark.engine.subjects.ranking import CANDIDATES, Thresholds, Workspace, new_workspace, rank_texts
from classmark.engine.subjects.tables import (
    FEATURES,
    PER_TEXT,
    RARITY,
    UNIT,
    Floats,
    Ranker,
    Tables,
    check_tables,
    unpacked_entries,
)
from classmark.engine.taxonomy import Taxonomy
from classmark.engine.text.markup import plain_text, plain_texts
from classmark.engine.text.tokeniser import Word, split_words

_NO_FEATURES = np.empty((0, 0, FEATURES), np.float32)
_EXPLAINED_CLASSES = 10
_MOST_LOOKS = 300  # each reads the text again up to its word, so a long text's steps share them
_NOTABLE = 0.01  # a probability


@dataclass(frozen=True, eq=False)
class Subjects:
    method: ClassVar[str] = "subjects"

    taxonomy: Taxonomy
    tables: Tables
    names: NameIndex
    ranker: Ranker
    thresholds: Thresholds
    spellings: NDArray[np.uint8]  # a line for each keyword, empty unless it is a whole word
    # Workspaces not in use. A call takes one, so there are only ever as many as calls at once.
    _idle: list[Workspace] = field(default_factory=list, init=False, repr=False)

    def rank(
        self,
        texts: Sequence[object],
        titles: Sequence[object] | None,
        top: int,
        features: Floats = _NO_FEATURES,
    ) -> tuple[Decisions, Ranking]:
        """`features`, if given, gets what the ranker saw of each ranked subject."""
        bodies, heads = plain_texts(texts, REACH), () if titles is None else plain_texts(titles, REACH)
        assert not heads or len(heads) == len(bodies)
        decisions, ranking = undecided(len(bodies), WIDE_DECISION), Ranking.blank(len(bodies), top)
        try:
            space = self._idle.pop()
        except IndexError:
            space = handle_on(new_workspace(self.tables, self.names, self.ranker, self.thresholds))
        rank_texts(space, id(bodies), id(heads) if heads else 0, decisions, ranking, features)
        self._idle.append(space)
        return decisions, ranking

    def decide(self, texts: Sequence[object], titles: Sequence[object] | None) -> Decisions:
        return self.rank(texts, titles, 0)[0]

    def explain(self, text: str, title: str) -> Explanation:
        title, text = plain_text(title, REACH), plain_text(text, REACH)
        decisions, ranking = self.rank(["", text], [title, title], CANDIDATES)
        of_title, read = decisions["read"].tolist()
        final = dict(zip(ranking.classes[1].tolist(), ranking.probabilities[1].tolist(), strict=True))
        final.pop(NO_CLASS, None)
        words = [("title", word) for word in split_words(title[:of_title])]
        words += [("text", word) for word in split_words(text[: read - of_title])]
        likeliest = [(self.taxonomy.classes[place], share) for place, share in final.items()]
        steps = tuple(self._steps(text, title, words, final))
        return Explanation(title, text, steps, read, tuple(likeliest[:_EXPLAINED_CLASSES]))

    def _supported(self, words: list[str], final: dict[int, float]) -> dict[str, tuple[str, float]]:
        """For each word that says something alone: which of the text's subjects it favours, and how much."""
        classes, probabilities = self.rank(words, None, CANDIDATES)[1]
        in_context = np.full(len(self.taxonomy.classes), _NOTABLE)
        in_context[list(final)] += list(final.values())
        best = np.arange(len(words)), (probabilities * in_context[classes]).argmax(axis=1)
        strengths = np.log1p(probabilities[best] / _NOTABLE)
        found = zip(words, classes[best].tolist(), strengths.tolist(), strict=True)
        return {word: (self.taxonomy.classes[place], size) for word, place, size in found if size > 1}

    def _steps(
        self, text: str, title: str, words: list[tuple[str, Word]], final: dict[int, float]
    ) -> Iterator[Step]:
        supported = self._supported(list({word.text for _, word in words}), final)
        telling = [(name, word) for name, word in words if word.text in supported]
        stride = -(-len(telling) // _MOST_LOOKS) or 1
        groups = [telling[first : first + stride] for first in range(0, len(telling), stride)]
        ends = [(name == "text", word.end) for *_, (name, word) in groups[:-1]] + [(True, len(text))]
        decisions, ranking = self.rank(
            [text[:end] if in_text else "" for in_text, end in ends],
            [title if in_text else title[:end] for in_text, end in ends],
            CANDIDATES,
        )
        before = float(np.log2(len(self.taxonomy.classes)))
        for group, decision, probabilities in zip(groups, decisions, ranking.probabilities, strict=False):
            after = entropy(probabilities / max(probabilities.sum(), np.float32(1e-30)))
            distance = float(decision["magnitude"]), self.taxonomy.classes[decision["primary"]]
            for name, word in group:
                said = supported[word.text]
                yield Step(word.text, name, word.start, word.end, *said, *distance, before - after, after)
                before = after

    @cached_property
    def _by_class(self) -> tuple[NDArray[np.int32], list[str], NDArray[np.intp], Floats]:
        """Where each class's words start; the keywords; and each class's rows and weights, the best first."""
        tables, spellings = self.tables, self.spellings.tobytes().decode().split("\n")
        rows = np.repeat(np.arange(len(spellings)), np.diff(tables.starts))
        is_word = np.array(list(map(bool, spellings)))[rows]
        (subjects, weights), rows = unpacked_entries(tables.entries[is_word]), rows[is_word]
        facts, places = tables.keyword_facts, tables.places[subjects]
        # Common words rank higher, as they decide more texts.
        worth = weights * (facts[:, UNIT] * np.sqrt(facts[:, RARITY]) * -np.log(facts[:, PER_TEXT]))[rows]
        order = np.lexsort((-worth, places))
        starts = starts_of(np.bincount(places, minlength=len(tables.places)))
        return starts, spellings, rows[order], worth[order].astype(np.float32)

    def keywords(self, index: int, count: int) -> ClassKeywords:
        if not len(self.tables.entries):
            return ClassKeywords((), ())
        starts, spellings, rows, worth = self._by_class
        own = range(starts[index], starts[index + 1])

        def strongest(entries: range, sign: int) -> tuple[tuple[str, float], ...]:
            pairs = ((spellings[rows[it]], round(float(worth[it]), 2)) for it in entries[:count])
            return tuple(pair for pair in pairs if pair[1] * sign > 0)

        return ClassKeywords(strongest(own, 1), strongest(own[::-1], -1))

    def pack(self) -> Section:
        arrays = {**self.tables._asdict(), **self.names._asdict(), **self.ranker._asdict()}
        return Section({"thresholds": self.thresholds}, {**arrays, "spellings": self.spellings})


def unpack(section: Section, taxonomy: Taxonomy) -> Subjects:
    def part(kind: Any) -> Any:
        return kind(*(section.arrays[name] for name in kind._fields))

    parts = part(Tables), part(NameIndex), part(Ranker)
    check_tables(*parts, len(taxonomy.classes))
    thresholds = Thresholds(*map(float, section.values["thresholds"]))
    return Subjects(taxonomy, *parts, thresholds, section.arrays["spellings"])
