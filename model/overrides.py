"""What matching topics do to a document's classes: supply them, force them or veto them."""

import math
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from classmark.engine.errors import ClassmarkError
from classmark.engine.result import (
    CLASS_COLUMNS,
    CLASSIFIED,
    LOW_CONFIDENCE,
    MOST_RANKED,
    NO_CLASS,
    UNCLASSIFIED,
    WIDE_DECISION,
    Decisions,
    Ranking,
    Result,
)
from classmark.engine.taxonomy import Taxonomy
from classmark.topics.columns import Columns
from classmark.topics.matching.matcher import Matches
from classmark.topics.matching.strength import LEAST
from classmark.topics.rules import Rules

_SURE = 0.5  # a topic is `classified` with more than this share of the evidence


class Overrides:
    def __init__(self, rules: Rules, learned: Taxonomy | None) -> None:
        rules.check_classes(learned.codes if learned else ())
        base, outline = learned or Taxonomy(rules.topics), rules.outline
        forced = [code for topic in outline.outputs for code in outline.force.get(topic, ())]
        self.taxonomy = replace(base, classes=tuple(dict.fromkeys([*base.classes, *forced])))
        if not self.taxonomy.classes:
            raise ClassmarkError('Every topic is hidden, so the rules give no class. Remove a "hidden".')
        self._rules, self._matcher = rules, rules.matcher
        self._places = {code: place for place, code in enumerate(self.taxonomy.codes)}
        self._renumbered = np.array([*map(self._places.__getitem__, base.codes), NO_CLASS], np.int32)
        self._ranks = np.cumsum(rules.visible) - 1  # by output: its class, when nothing is learned
        self._acts = rules.among(outline.force.keys() | outline.veto.keys())

    @property
    def note(self) -> str:
        """On the confidence of rules alone."""
        how = "a topic's share of the evidence" if self._rules.outline.ranked else "1 for any match"
        return f"Confidence is not measured: it is {how}."

    def apply(self, columns: Columns, learned: Result | None, top: int | None = None) -> Result:
        """With `top`, `learned` has a ranking too, which is long enough to lose some classes to a veto."""
        rules = self._rules
        matches = self._matcher.match(columns, learned, weigh=learned is None and rules.outline.ranked)
        topics = rules.topics_of(matches)
        ranked = None
        if learned is None:
            decisions = self._first_topics(ranked := self._ranked(matches))
        else:
            decisions = learned.decisions
        ranking = self._ranking(learned, ranked, top) if top else None
        if rules.outline.force or rules.outline.veto:
            decisions = decisions if learned is None else self._widened(decisions)
            for row, acting in enumerate(matches.only(self._acts).named(rules.names)):
                if acting:
                    shares = self._shares(ranked, row) if ranked else None
                    topics[row] = self._overrule(decisions[row], acting, topics[row], shares)
                    if ranking:
                        self._rerank(ranking, row, decisions[row], acting)
        if ranking:
            ranking = Ranking(ranking.classes[:, :top], ranking.probabilities[:, :top])
        return Result(self.taxonomy, decisions, topics, ranking)

    def _ranking(self, learned: Result | None, ranked: Matches | None, top: int) -> Ranking:
        """What was learned, or else the topics that match."""
        if learned is not None and learned.ranking:
            return learned.ranking  # classes keep their places, since forced ones are added after them
        assert ranked and ranked.strengths is not None
        ranking, counts = Ranking.blank(len(ranked.starts) - 1, self.depth(top)), np.diff(ranked.starts)
        for rank in range(min(self.depth(top), counts.max(initial=0))):
            entries = ranked.starts[:-1][counts > rank] + rank
            ranking.classes[counts > rank, rank] = self._ranks[ranked.outputs[entries]]
            ranking.probabilities[counts > rank, rank] = ranked.strengths[entries]
        return ranking

    def depth(self, top: int) -> int:
        """How many classes to rank, so that `top` are left."""
        return MOST_RANKED if self._rules.outline.veto else top

    def _rerank(self, ranking: Ranking, row: int, decision: np.void, acting: list[str]) -> None:
        """Forced classes are certain and come first. Vetoed ones go."""
        outline, labels = self._rules.outline, self.taxonomy.labels
        vetoed = {code for topic in acting for code in outline.veto.get(topic, ())}
        kept = {self._places[code]: 1.0 for topic in acting for code in outline.force.get(topic, ())}
        for place, probability in zip(ranking.classes[row].tolist(), ranking.probabilities[row], strict=True):
            if decision["primary"] != NO_CLASS and self._spared([labels[place]], vetoed):
                kept.setdefault(place, probability)
        ranking.classes[row], ranking.probabilities[row] = NO_CLASS, 0
        for rank, entry in enumerate(list(kept.items())[: ranking.classes.shape[1]]):
            ranking.classes[row, rank], ranking.probabilities[row, rank] = entry

    def _widened(self, learned: Decisions) -> Decisions:
        decisions = learned.astype(WIDE_DECISION)
        for name in CLASS_COLUMNS:
            decisions[name] = self._renumbered[decisions[name]]
        return decisions

    def _ranked(self, matches: Matches) -> Matches:
        """Each document's visible topics, strongest first, each with its share of the evidence.

        The shares leave some room for doubt, as a word may match by chance.
        """
        if self._rules.outline.hidden:
            matches = matches.only(self._rules.visible)
        if matches.strengths is None:
            return replace(matches, strengths=np.ones(len(matches.outputs)))
        documents = np.repeat(np.arange(len(matches.starts) - 1), np.diff(matches.starts))
        shares = matches.strengths / (np.bincount(documents, matches.strengths) + LEAST)[documents]
        order = np.lexsort((self._alphabetical[matches.outputs], -shares, documents))
        return Matches(matches.starts, matches.outputs[order], shares[order])

    @cached_property
    def _alphabetical(self) -> NDArray[np.intp]:
        """By output. Topics with the very same evidence go by name, so that the file's order never counts."""
        return np.argsort(np.argsort(self._rules.names))

    def _shares(self, ranked: Matches, row: int) -> dict[str, float]:
        assert ranked.strengths is not None
        own = slice(ranked.starts[row], ranked.starts[row + 1])
        return dict(zip(self._rules.names[ranked.outputs[own]], ranked.strengths[own], strict=True))

    def _first_topics(self, matches: Matches) -> Decisions:
        """With nothing learned, the two that rank first are the classes."""
        assert matches.strengths is not None
        firsts, counts = matches.starts[:-1], matches.starts[1:] - matches.starts[:-1]
        decisions = np.zeros(len(counts), WIDE_DECISION)
        decisions["primary"] = decisions["secondary"] = NO_CLASS
        for place, name in enumerate(("primary", "secondary")):
            rows = counts > place
            decisions[name][rows] = self._ranks[matches.outputs[firsts[rows] + place]]
        decisions["runner_up"] = decisions["secondary"]
        confidence = decisions["confidence"]
        confidence[counts > 0] = matches.strengths[firsts[counts > 0]]
        decisions["magnitude"] = confidence**2
        decisions["status"] = np.select(
            [confidence > _SURE, counts > 0], [CLASSIFIED, LOW_CONFIDENCE], UNCLASSIFIED
        )
        return decisions

    def _overrule(
        self, decision: np.void, acting: list[str], topics: list[str], shares: dict[str, float] | None
    ) -> list[str]:
        """Change the decision in place, and return the codes beyond its primary and secondary classes.

        `shares` are those of the ranked topics, where nothing is learned.
        """
        outline, labels = self._rules.outline, self.taxonomy.labels
        forced = [code for topic in acting for code in outline.force.get(topic, ())]
        vetoed = {code for topic in acting for code in outline.veto.get(topic, ())}
        primary, topics = labels[decision["primary"]], self._spared(topics, vetoed)
        learned = (decision["primary"], decision["secondary"], *decision["others"][: decision["other_count"]])
        held = self._spared([labels[place] for place in learned] if shares is None else shares, vetoed)
        if forced and decision["status"] != CLASSIFIED and shares is None:
            held = []  # a guess is no second subject
        elif primary and not held and not forced:
            held = self._spared([labels[decision["runner_up"]]], vetoed)
        ranked = list(dict.fromkeys([*forced, *held]))
        # An ancestor may be among the codes, but only a class is primary or secondary.
        places = [place for code in ranked if (place := self._places[code]) < len(self.taxonomy.classes)]
        first, second = [*places, NO_CLASS, NO_CLASS][:2]
        if first == NO_CLASS:
            decision["status"], decision["confidence"], decision["magnitude"] = UNCLASSIFIED, 0, 0
        elif forced:
            decision["status"], decision["confidence"], decision["magnitude"] = CLASSIFIED, 1, 1
        elif shares is not None:
            if self._rules.outline.ranked:  # a vetoed topic is no rival
                share = shares[ranked[0]] / (1 - sum(shares[code] for code in shares if code not in held))
                decision["status"] = CLASSIFIED if share > _SURE else LOW_CONFIDENCE
                decision["confidence"], decision["magnitude"] = share, share**2
        elif first != decision["primary"]:
            # The squared posteriors add up to the magnitude, so the next class has at most this.
            rest = math.sqrt(max(decision["magnitude"] - decision["confidence"] ** 2, 0))
            decision["status"], decision["confidence"] = LOW_CONFIDENCE, rest
        if first != decision["primary"]:
            decision["runner_up"] = second
        decision["primary"], decision["secondary"], decision["other_count"] = first, second, 0
        return [code for name in ranked for code in self.taxonomy.lineage(name)] + topics

    def _spared(self, codes: Collection[str | None], vetoed: set[str]) -> list[str]:
        return [code for code in codes if code and vetoed.isdisjoint(self.taxonomy.lineage(code))]
