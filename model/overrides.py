"""What matching topics do to a document's classes: supply them, force them or veto them."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from classmark.engine.errors import ClassmarkError
from classmark.engine.result import (
    CLASSIFIED,
    DECISION,
    LOW_CONFIDENCE,
    NO_CLASS,
    UNCLASSIFIED,
    Decisions,
    Result,
)
from classmark.engine.taxonomy import Taxonomy
from classmark.topics.columns import Columns
from classmark.topics.matching.matcher import Matches
from classmark.topics.rules import Rules

_CLASS_COLUMNS = ("primary", "secondary", "runner_up", "others")
# Rules can make more classes than a learned decision has room to number.
_WIDE = np.dtype(
    [
        (name, (np.int32, DECISION[name].shape) if name in _CLASS_COLUMNS else DECISION[name])
        for name in DECISION.names or ()
    ]
)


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

    def apply(self, columns: Columns, learned: Result | None) -> Result:
        rules = self._rules
        matches = self._matcher.match(columns, learned)
        topics = rules.topics_of(matches)
        decisions = self._first_topics(matches) if learned is None else learned.decisions
        if rules.outline.force or rules.outline.veto:
            decisions = decisions if learned is None else self._widened(decisions)
            for row, acting in enumerate(matches.only(self._acts).named(rules.names)):
                if acting:
                    topics[row] = self._overrule(decisions[row], acting, topics[row], learned is None)
        return Result(self.taxonomy, decisions, topics)

    def _widened(self, learned: Decisions) -> Decisions:
        decisions = learned.astype(_WIDE)
        for name in _CLASS_COLUMNS:
            decisions[name] = self._renumbered[decisions[name]]
        return decisions

    def _first_topics(self, matches: Matches) -> Decisions:
        """With nothing learned, the file's order decides among the topics that match."""
        if self._rules.outline.hidden:
            matches = matches.only(self._rules.visible)
        firsts, counts = matches.starts[:-1], matches.starts[1:] - matches.starts[:-1]
        decisions = np.zeros(len(counts), _WIDE)
        decisions["primary"] = decisions["secondary"] = NO_CLASS
        for place, name in enumerate(("primary", "secondary")):
            rows = counts > place
            decisions[name][rows] = self._ranks[matches.outputs[firsts[rows] + place]]
        decisions["runner_up"] = decisions["secondary"]
        decisions["confidence"] = decisions["magnitude"] = counts > 0
        decisions["status"] = np.where(counts > 0, CLASSIFIED, UNCLASSIFIED)
        return decisions

    def _overrule(self, decision: np.void, acting: list[str], topics: list[str], alone: bool) -> list[str]:
        """Change the decision in place, and return the codes beyond its primary and secondary classes."""
        outline, labels = self._rules.outline, self.taxonomy.labels
        forced = [code for topic in acting for code in outline.force.get(topic, ())]
        vetoed = {code for topic in acting for code in outline.veto.get(topic, ())}
        primary, topics = labels[decision["primary"]], self._spared(topics, vetoed)
        learned = (decision["primary"], decision["secondary"], *decision["others"][: decision["other_count"]])
        held = topics if alone else self._spared([labels[place] for place in learned], vetoed)
        if forced and decision["status"] != CLASSIFIED:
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
        elif first != decision["primary"] and not alone:
            # The squared posteriors add up to the magnitude, so the next class has at most this.
            rest = math.sqrt(max(decision["magnitude"] - decision["confidence"] ** 2, 0))
            decision["status"], decision["confidence"] = LOW_CONFIDENCE, rest
        if first != decision["primary"]:
            decision["runner_up"] = second
        decision["primary"], decision["secondary"], decision["other_count"] = first, second, 0
        return [code for name in ranked for code in self.taxonomy.lineage(name)] + topics

    def _spared(self, codes: Collection[str | None], vetoed: set[str]) -> list[str]:
        return [code for code in codes if code and vetoed.isdisjoint(self.taxonomy.lineage(code))]
