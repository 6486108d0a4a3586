"""Reads a rule file into checked topics. Every error names a line and a column."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from decimal import Decimal
from graphlib import CycleError, TopologicalSorter
from typing import Any

import msgspec

from classmark.engine.errors import ClassmarkError
from classmark.topics.language.expressions import (
    WEIGHT_UNIT,
    ClassTest,
    Definition,
    Expression,
    Operands,
    Topic,
    TopicReference,
)
from classmark.topics.language.packing import DefinitionPacker
from classmark.topics.language.spelling import LANGUAGES
from classmark.topics.language.syntax import (
    MAX_DEPTH,
    ExpressionError,
    Needs,
    Parser,
    offset_of,
    with_plain_signs,
)
from classmark.topics.language.yaml_reader import COMMAS, Scalar, YamlReader

MAX_NAME = 256
NUMBER = re.compile(r"[+-]?(\d{1,6}(\.\d*)?|\.\d+)([eE]-\d{1,2})?")
PLAIN_WORDS = re.compile(r'(?!.*\b(?:AND|OR|NOT|NEAR)\b)[^"“„():]*', re.DOTALL)
SEVERAL_WORDS = re.compile(f"[ {COMMAS}]")
YES, NO = ("true", "yes", "on"), ("false", "no", "off")
SETTINGS = "when, evidence, threshold, hidden, force and veto"


class Mention(msgspec.Struct, frozen=True):
    """A place where a rule names a topic or a learned class."""

    name: str
    text: Scalar
    token: int | None = None


class RuleFile:
    """Hands each topic's condition to `define`, after those of the topics that it uses.

    Most go as soon as they are read, so their trees are not kept.
    """

    def __init__(
        self, source: str, name: str, parser: Parser, define: Callable[[str, Expression], None]
    ) -> None:
        self._yaml, self._parser, self._define = YamlReader(source, name), parser, define
        self.topics: dict[str, Topic] = {}
        self.definitions = DefinitionPacker()
        self._uses: dict[str, list[Mention]] = {}
        self._waiting: dict[str, Expression] = {}  # for a topic that comes later
        self._depths: dict[str, int] = {}
        self._classes: dict[str, Mention] = {}
        self._millionths: dict[str, int] = {}
        self.language = "english"
        for key in self._yaml.keys('"topics:", and under it lines like "hotels: hotel OR lodge"'):
            if key.value == "topics":
                for topic in self._yaml.keys('lines like "hotels: hotel OR lodge"'):
                    self.topics[topic.value] = self._topic(topic)
            elif key.value == "language":
                self.language = self._choice(LANGUAGES)
            else:
                problem = f'unknown key "{key.value}". Topics go under "topics:", indented.'
                raise self._yaml.error(key, problem)
        self._yaml.finish()
        if not self.topics:
            raise ClassmarkError(f'{name} has no topics. Add one under "topics:".')
        for topic_name in self._dependencies_first() if self._waiting else self.topics:
            self._check_uses(topic_name)
            if topic_name in self._waiting:
                define(topic_name, self._waiting.pop(topic_name))

    def class_places(self) -> dict[str, str]:
        """Where each class is first named. Whether it exists is known only once there is a model."""
        return {name: self._where(mention) for name, mention in self._classes.items()}

    def _topic(self, key: Scalar) -> Topic:
        name = key.value
        if len(name) > MAX_NAME or not name.isprintable():
            raise self._yaml.error(key, f"a topic's name is at most {MAX_NAME} printable characters.")
        self._uses[name], self._depths[name] = [], 0
        given: dict[str, Any] = (
            dict(self._settings(name)) if self._yaml.at_mapping else {"when": self._yaml.texts("a rule")}
        )
        when, (evidence, weights) = given.pop("when", []), given.pop("evidence", ([], []))
        if not evidence and (not when or "threshold" in given):
            missing = "evidence for its threshold" if when else '"when" or "evidence"'
            raise self._yaml.error(key, f'topic "{name}" needs {missing}.')
        threshold = given.pop("threshold", WEIGHT_UNIT)
        definition = Definition(_as_seen(when), _as_seen(evidence), tuple(weights), threshold)
        condition = definition.combine(
            self._parse_all(name, when, definition.when), self._parse_all(name, evidence, definition.evidence)
        )
        self.definitions.add(name, definition)
        if all(use.name in self.topics and use.name not in self._waiting for use in self._uses[name]):
            self._define(name, condition)
        else:
            self._waiting[name] = condition
        return Topic(name, **given)

    def _settings(self, name: str) -> Iterator[tuple[str, object]]:
        for key in self._yaml.keys(SETTINGS):
            match key.value:
                case "when":
                    yield "when", self._yaml.texts("a rule")
                case "evidence" if self._yaml.at_mapping:
                    rules, weights = self._yaml.pairs("rule: weight", "a number")
                    yield "evidence", (rules, self._numbers(weights))
                case "evidence":
                    rules = self._yaml.texts("rules with weights")
                    yield "evidence", (rules, [WEIGHT_UNIT] * len(rules))
                case "threshold":
                    yield "threshold", self._numbers([self._yaml.text("a number")])[0]
                case "hidden":
                    yield "hidden", self._choice(YES + NO) in YES
                case "force" | "veto":
                    yield key.value, tuple(self._class_names(name, key.value == "force"))
                case _:
                    raise self._yaml.error(key, f'unknown setting "{key.value}". A topic has {SETTINGS}.')

    def _class_names(self, topic: str, forcing: bool) -> Iterator[str]:
        for text in self._yaml.texts("a class"):
            if forcing and not text.style and text.value.lower() in ("true", "false"):
                yield from [topic] if text.value.lower() == "true" else []
            else:
                self._classes.setdefault(text.value, Mention(text.value, text))
                yield text.value

    def _numbers(self, texts: list[Scalar]) -> list[int]:
        known = self._millionths
        return [known.get(text.value) or self._number(text) for text in texts]

    def _number(self, text: Scalar) -> int:
        if not NUMBER.fullmatch(text.value):
            raise self._yaml.error(text, f"expected a number under a million, like 0.5, not {text.value}.")
        return self._millionths.setdefault(text.value, round(Decimal(text.value) * WEIGHT_UNIT))

    def _choice(self, choices: Collection[str]) -> str:
        expected = f"one of {', '.join(choices)}"
        text = self._yaml.text(expected)
        if text.value.lower() not in choices:
            raise self._yaml.error(text, f"expected {expected}.")
        return text.value.lower()

    def _parse_all(self, topic: str, texts: Sequence[Scalar], sources: list[str]) -> Operands:
        return self._parser.parse_all(sources, lambda at: self._parse(topic, texts[at], sources[at]))

    def _parse(self, topic: str, text: Scalar, source: str) -> Expression:
        needs = Needs()
        try:
            expression = self._parser.parse(source, needs)
        except ExpressionError as error:
            raise self._error(Mention(topic, text, error.token), str(error)) from None
        self._depths[topic] = max(self._depths[topic], needs.depth)
        for reference, token in needs.references:
            match reference:
                case TopicReference(name):
                    self._uses[topic].append(Mention(name, text, token))
                case ClassTest(code):
                    self._classes.setdefault(code, Mention(code, text, token))
        return expression

    def _dependencies_first(self) -> list[str]:
        uses = {name: [use.name for use in mentions] for name, mentions in self._uses.items()}
        try:
            return list(TopologicalSorter(uses).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
            closing = next(use for use in self._uses[cycle[0]] if use.name == cycle[1])
            path = " -> ".join(cycle[:10]) + " …" * (len(cycle) > 10)
            raise self._error(closing, f"these topics form a cycle: {path}. Remove one reference.") from None

    def _check_uses(self, name: str) -> None:
        own = self._depths.get(name, 0)
        for use in self._uses.get(name, ()):
            if use.name not in self.topics:
                raise self._error(use, f'unknown topic "{use.name}". Define it, or fix its spelling.')
            self._depths[name] = max(self._depths[name], own + 1 + self._depths[use.name])
            if self._depths[name] > MAX_DEPTH:
                problem = f"rules nest at most {MAX_DEPTH} levels deep, counting the topics they use."
                raise self._error(use, problem)

    def _error(self, at: Mention, problem: str) -> ClassmarkError:
        return ClassmarkError(f"{self._where(at)}: {problem}")

    def _where(self, at: Mention) -> str:
        return self._yaml.where(at.text, None if at.token is None else offset_of(at.token, at.text.value))


def _as_seen(texts: Sequence[Scalar]) -> list[str]:
    """YAML takes the quotes off `"opera house"`, but its author wrote a phrase."""
    return [
        f'"{text.value}"'
        if text.style == '"' and SEVERAL_WORDS.search(text.value) and PLAIN_WORDS.fullmatch(text.value)
        else text.value
        if text.value.isascii()
        else with_plain_signs(text.value)
        for text in texts
    ]
