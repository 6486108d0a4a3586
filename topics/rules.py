"""A rule file, compiled."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import Self

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from classmark.engine.compiler import collector_paused
from classmark.engine.errors import ClassmarkError
from classmark.engine.modelfile import Section
from classmark.topics.language.expressions import ClassTest, Definition, TopicReference
from classmark.topics.language.packing import unpack_definitions
from classmark.topics.language.rulefile import RuleFile
from classmark.topics.language.spelling import Forms
from classmark.topics.language.syntax import Parser
from classmark.topics.language.writing import rule_file, topic_entry
from classmark.topics.matching.graph import TITLE_AND_TEXT, Graph, GraphBuilder, check_graph
from classmark.topics.matching.matcher import Matcher, Matches


class Outline(msgspec.Struct, frozen=True):
    """All that the graph's numbers stand for."""

    outputs: tuple[str, ...]  # in the file's order: the topics that are visible, or that force or veto
    hidden: tuple[str, ...]  # those of them that are not visible
    force: dict[str, tuple[str, ...]]  # classes, by topic
    veto: dict[str, tuple[str, ...]]
    fields: tuple[str, ...]
    tests: tuple[ClassTest, ...]
    forms: tuple[str, ...]
    language: str
    ranked: bool = False  # whether evidence ranks the topics that match. In early model files, order does.


@dataclass(frozen=True, eq=False, repr=False)
class Rules:
    """Make these with `Rules.parse`, and use them through a `Model`."""

    outline: Outline
    graph: Graph
    packed_definitions: NDArray[np.uint8]
    class_places: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, source: str, name: str = "The rule file") -> Self:
        """Compile the text of a rule file. `name` says which, in errors."""
        return cls.compile(source, name, hide=True)

    @classmethod
    @collector_paused()
    def compile(cls, source: str, name: str, *, hide: bool) -> Self:
        """Without `hide`, hidden topics are reported too, for trying them."""
        builder = GraphBuilder()
        parser = Parser(builder.enter)
        file = RuleFile(source, name, parser, builder.define)
        topics = [topic if hide else replace(topic, hidden=False) for topic in file.topics.values()]
        outputs = [topic for topic in topics if not topic.hidden or topic.force or topic.veto]
        graph = builder.finish(TopicReference(topic.name) for topic in outputs)
        outline = Outline(
            outputs=tuple(topic.name for topic in outputs),
            hidden=tuple(topic.name for topic in outputs if topic.hidden),
            force={topic.name: topic.force for topic in outputs if topic.force},
            veto={topic.name: topic.veto for topic in outputs if topic.veto},
            fields=tuple(builder.fields),
            tests=tuple(builder.tests),
            forms=tuple(parser.speller.forms),
            language=file.language,
            ranked=True,
        )
        return cls(outline, graph, file.definitions.finish(), file.class_places())

    @cached_property
    def matcher(self) -> Matcher:
        outline = self.outline
        return Matcher(self.graph, outline.fields, outline.tests, Forms(outline.forms, outline.language))

    @cached_property
    def definitions(self) -> dict[str, msgspec.Raw]:
        """Each topic's `Definition`, left as JSON until it is needed."""
        return unpack_definitions(self.packed_definitions)

    @cached_property
    def names(self) -> NDArray[np.object_]:
        """By output."""
        return np.array(self.outline.outputs, object)

    @cached_property
    def visible(self) -> NDArray[np.bool_]:
        """By output."""
        return ~self.among(frozenset(self.outline.hidden))

    @cached_property
    def topics(self) -> tuple[str, ...]:
        """The visible topics, in the file's order."""
        return tuple(self.names[self.visible])

    @property
    def fields(self) -> tuple[str, ...]:
        """The fields that rules name, other than the title and the text."""
        return self.outline.fields[len(TITLE_AND_TEXT) :]

    @collector_paused()
    def as_file(self) -> str:
        """The text of a rule file that means the same."""
        outline, visible = self.outline, frozenset(self.topics)
        entries = {
            name: topic_entry(
                msgspec.json.decode(definition, type=Definition),
                name not in visible,
                outline.force.get(name, ()),
                outline.veto.get(name, ()),
            )
            for name, definition in self.definitions.items()
        }
        return rule_file(outline.language, entries)

    def missing_from(self, other: "Rules") -> list[str]:
        """Its topics, hidden ones too, that `other` does not define."""
        return [name for name in self.definitions if name not in other.definitions]

    def among(self, topics: Collection[str]) -> NDArray[np.bool_]:
        """By output: whether it is one of these topics."""
        return np.array([name in topics for name in self.outline.outputs], np.bool_)

    def topics_of(self, matches: Matches) -> list[list[str]]:
        return (matches.only(self.visible) if self.outline.hidden else matches).named(self.names)

    def check_classes(self, learned: Sequence[str]) -> None:
        """Refuse rules that test a class which is not learned, or force or veto one that does not exist."""
        acted_on = [*self.outline.force.items(), *self.outline.veto.items()]
        unknown = {test.code for test in self.outline.tests}
        unknown |= {code for topic, codes in acted_on for code in codes if code != topic} - set(self.topics)
        if code := min(unknown - set(learned), default=None):
            remedy = (
                f"The nearest learned ones are {', '.join(get_close_matches(code, learned, cutoff=0))}"
                if learned
                else "There are no learned classes: give a --model, or train on documents"
            )
            raise ClassmarkError(f'{self.class_places.get(code, "Rules")}: unknown class "{code}". {remedy}.')

    def pack(self) -> Section:
        arrays = {**self.graph._asdict(), "definitions": self.packed_definitions}
        return Section(msgspec.to_builtins(self.outline), arrays)

    @classmethod
    def unpack(cls, section: Section) -> Self:
        graph = Graph(*(section.arrays[name] for name in Graph._fields))
        check_graph(graph)
        return cls(msgspec.convert(section.values, Outline), graph, section.arrays["definitions"])
