"""Why a document meets a topic or does not: the topic's tree, with the words that fired.

The topics asked about are compiled again with every sub-expression as an output, so the answers come from
the matcher itself.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec

from classmark.engine.errors import ClassmarkError
from classmark.engine.result import Result
from classmark.engine.text.markup import plain_text
from classmark.engine.text.tokeniser import split_words
from classmark.topics.columns import Columns
from classmark.topics.language.expressions import (
    WEIGHT_UNIT,
    Accrue,
    ClassTest,
    Definition,
    Expression,
    Near,
    Operands,
    Spelling,
    Term,
    TopicReference,
    parts,
    walk,
)
from classmark.topics.language.spelling import Forms
from classmark.topics.language.syntax import Needs, Parser
from classmark.topics.matching.graph import GraphBuilder
from classmark.topics.matching.matcher import Matcher
from classmark.topics.rules import Rules

MOST_OCCURRENCES = 20  # kept for each term
_MOST_PARTS = {True: 10, False: 5}  # shown side by side, of those that hold and those that do not
_LINES = 200  # a terminal scrolls further than a panel


@dataclass(frozen=True)
class Occurrence:
    text: str
    field: str
    start: int  # characters of that field, without markup
    end: int


@dataclass(frozen=True)
class Evidence:
    rule: str  # a term as written, an operator, `topic:name` or `class:code`
    holds: bool
    parts: tuple["Evidence", ...] = ()
    words: tuple[Occurrence, ...] = ()
    weight: float | None = None  # what this adds to the sum above it, if it holds
    note: str = ""  # a sum and its threshold, a confidence, or the classes forced and vetoed

    def abridged(self, rows: int) -> "Evidence":
        """About so many rows at most, from the top down. Rows like `(7 more)` stand for the rest."""
        shown: set[int] = set()
        waiting = deque([self])
        while waiting and len(shown) < rows:
            below = waiting.popleft().parts
            for holds, most in _MOST_PARTS.items():
                chosen = [part for part in below if part.holds == holds][:most]
                shown.update(map(id, chosen))
                waiting += chosen
        return self._only(shown)

    def _only(self, shown: set[int]) -> "Evidence":
        kept = [part._only(shown) for part in self.parts if id(part) in shown]
        left_out = Counter(part.holds for part in self.parts if id(part) not in shown)
        if not kept and left_out:
            return replace(self, parts=(), note=self.note or f"{left_out.total():,} not shown")
        rest = (Evidence(f"({count:,} more)", holds) for holds, count in sorted(left_out.items())[::-1])
        return replace(self, parts=(*kept, *rest))

    def lines(self) -> Iterator[str]:
        """The abridged tree as text."""
        return self.abridged(_LINES)._lines("")

    def _lines(self, indent: str) -> Iterator[str]:
        weight = "" if self.weight is None else f" [{self.weight:+g}]"
        words = ", ".join(dict.fromkeys(f'"{" ".join(word.text.split())}"' for word in self.words))
        remark = words or self.note
        yield f"{indent}{'yes' if self.holds else 'no '} {self.rule}{weight}{'  <- ' * bool(remark)}{remark}"
        for part in self.parts:
            yield from part._lines(indent + "    ")


def explain_topics(
    rules: Rules, topics: Sequence[str], document: Columns, learned: Result | None
) -> list[Evidence]:
    """A tree for each of `topics`, over a batch of one document."""
    for name in topics:
        if name not in rules.definitions:
            raise ClassmarkError(f'The rules have no topic "{name}". Check its spelling in the rule file.')
    trial = _Explainer(rules, topics, document, learned)
    return [trial.tree(TopicReference(name), set()) for name in topics]


class _Explainer:
    def __init__(
        self, rules: Rules, topics: Sequence[str], document: Columns, learned: Result | None
    ) -> None:
        self._rules, self._learned = rules, learned
        self._parser, self._builder = Parser(self._enter), GraphBuilder()
        self._spellings: dict[Term, Spelling] = {}
        self._conditions: dict[str, Expression] = {}
        for name in topics:
            self._define(name)
        builder = self._builder
        wanted = [part for condition in self._conditions.values() for part in walk(condition)]
        graph, forms = builder.finish(wanted), Forms(list(self._parser.speller.forms), rules.outline.language)
        matcher = Matcher(graph, list(builder.fields), list(builder.tests), forms)
        self._holding = {wanted[output] for output in matcher.match(document, learned).outputs}
        self._occurrences = _occurrences(matcher, document)

    def _enter(self, spelling: Spelling) -> Term:
        self._spellings[term := self._builder.enter(spelling)] = spelling
        return term

    def _define(self, name: str) -> None:
        if name not in self._conditions:
            definition, needs = msgspec.json.decode(self._rules.definitions[name], type=Definition), Needs()
            condition = definition.combine(
                self._parse_all(definition.when, needs), self._parse_all(definition.evidence, needs)
            )
            for reference, _ in needs.references:
                if isinstance(reference, TopicReference):
                    self._define(reference.name)
            self._conditions[name] = condition
            self._builder.define(name, condition)

    def _parse_all(self, sources: list[str], needs: Needs) -> Operands:
        return self._parser.parse_all(sources, lambda at: self._parser.parse(sources[at], needs))

    def tree(self, expression: Expression, shown: set[str]) -> Evidence:
        """`shown` holds the topics already spelt out, as shared ones could multiply without end."""
        if isinstance(expression, TopicReference):
            return self._topic(expression.name, shown)
        holds = expression in self._holding
        below = tuple([self.tree(part, shown) for part in parts(expression)])
        match expression:
            case int():
                written, field = self._spellings[expression].written, self._spellings[expression].field
                words = self._occurrences[self._builder.literal(expression) >> 1]
                return Evidence(f"{field}:{written}" if field else written, holds, words=tuple(words))
            case ClassTest(code, confidence):
                found = self._learned[0] if self._learned else None
                note = f"learned {found.primary} at {found.confidence:.2f}" if found and found.primary else ""
                return Evidence(f"class:{code}" + f">={confidence:g}" * (confidence > 0), holds, note=note)
            case Accrue(_, weights, threshold):
                pairs = list(zip(below, weights, strict=True))
                total = sum(weight for part, weight in pairs if part.holds)
                below = tuple(replace(part, weight=weight / WEIGHT_UNIT) for part, weight in pairs)
                note = f"sum {total / WEIGHT_UNIT:g}, threshold {threshold / WEIGHT_UNIT:g}"
                return Evidence("evidence", holds, below, note=note)
            case Near(left, _, gap):
                sides = (below[: len(left)], below[len(left) :])
                either = (Evidence("OR", any(t.holds for t in s), s) if s[1:] else s[0] for s in sides)
                return Evidence(f"NEAR/{gap}", holds, tuple(either))
        return Evidence(type(expression).__name__.upper(), holds, below)

    def _topic(self, name: str, shown: set[str]) -> Evidence:
        condition, outline = self._conditions[name], self._rules.outline
        holds = condition in self._holding
        if name in shown:
            return Evidence(f"topic:{name}", holds, note="as above")
        shown.add(name)
        acts = (("forces", outline.force.get(name)), ("vetoes", outline.veto.get(name)))
        note = "; ".join(f"{verb} {', '.join(codes)}" for verb, codes in acts if codes and holds)
        return Evidence(f"topic:{name}", holds, (self.tree(condition, shown),), note=note)


def _occurrences(matcher: Matcher, document: Columns) -> defaultdict[int, list[Occurrence]]:
    """By the node of each term."""
    segments = [document.get(field, [None])[0] for field in matcher.fields]
    texts = [plain_text(segment) for segment in segments]
    words = [word for text in texts for word in split_words(text)]
    found: defaultdict[int, list[Occurrence]] = defaultdict(list)
    for node, segment, first, last in matcher.find(segments)[0].tolist():
        if len(found[node]) < MOST_OCCURRENCES:
            start, end = words[first].start, words[last].end
            found[node].append(Occurrence(texts[segment][start:end], matcher.fields[segment], start, end))
    return found
