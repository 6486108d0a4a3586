"""Reads YAML as a stream of texts that know their place in the file.

No value is given a type, so `no`, `007` and `1.10` stay as written, and no tree is built, so a file of
100,000 profiles costs little memory.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import repeat
from operator import call
from typing import Any, TypeAlias

import yaml

from classmark.engine.errors import ClassmarkError

LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
QUOTING = """Check the indentation, and wrap a rule that has quotes in single quotes: '"a b" AND c'."""
COMMAS = "，、､﹐﹑،"  # of other scripts, which YAML takes for parts of a word
REMEDIES = {"\t": "Indent with spaces, not tabs.", "`": "Remove the backticks."}
REMEDIES |= dict.fromkeys(COMMAS, "After a quoted item, type a plain comma.")
_ITEM = re.compile(rf'(?![\s{COMMAS}])(?:["“„][^"“”„]*+["“”]|[^{COMMAS}])++')
_COMMA = re.compile(f"[{COMMAS}]")


Scalar: TypeAlias = yaml.ScalarEvent  # `.value`, and in `.style` the quote or block sign that YAML took off


class _Item(yaml.ScalarEvent):
    """A part of what YAML read as one text."""

    def __init__(self, whole: Scalar, found: re.Match[str]) -> None:
        super().__init__(None, None, whole.implicit, found[0].rstrip(), whole.start_mark, style=whole.style)
        self.whole, self.offset = whole, found.start()


class YamlReader:
    def __init__(self, source: str, name: str) -> None:
        # Web pages and input methods have spaces of their own, which YAML would take for part of a word.
        source = source.removeprefix("\ufeff").replace("\xa0", " ").replace("\u3000", " ")
        self._source, self._name = source, name
        self._events = map(call, repeat(yaml.CBaseLoader(_encoded(source)).get_event))  # None at the end
        self._event: Any = None
        self._at_text = False
        for _ in ("the stream's start", "the document's start", "its content"):
            self._advance()

    @property
    def at_mapping(self) -> bool:
        return isinstance(self._event, yaml.MappingStartEvent)

    @property
    def at_list(self) -> bool:
        return isinstance(self._event, yaml.SequenceStartEvent)

    def text(self, expected: str) -> Scalar:
        event: Scalar = self._event
        if not self._at_text:
            raise self._no_text(expected)
        self._advance()
        return event

    def texts(self, expected: str) -> list[Scalar]:
        """One text, or a list of them."""
        if not self.at_list:
            return [self.text(expected)]
        in_brackets = self._event.flow_style
        self._advance(texts := list[Scalar]())
        if not (texts and isinstance(self._event, yaml.SequenceEndEvent)):
            raise self._no_text(expected)
        self._advance()
        return [item for text in texts for item in _items(text)] if in_brackets else texts

    def keys(self, expected: str) -> Iterator[Scalar]:
        """The keys of a mapping. The caller reads each key's value before asking for the next."""
        if not self.at_mapping:
            raise self.error(self._event, f"expected {expected}.")
        self._advance()
        seen: dict[str, Scalar] = {}
        while type(self._event) is not yaml.MappingEndEvent:
            key = self.text(expected)
            yield self._once(key, seen)
        self._advance()

    def pairs(self, key: str, value: str) -> tuple[list[Scalar], list[Scalar]]:
        """The keys and values of the mapping that is next. Both are texts, of the kinds that are named."""
        self._advance(texts := list[Scalar]())
        keys, seen = texts[::2], dict[str, Scalar]()
        for each in keys if len({it.value for it in keys}) < len(keys) else ():
            self._once(each, seen)
        if not isinstance(self._event, yaml.MappingEndEvent):
            raise self._no_text(value if len(texts) % 2 else key)
        self._advance()
        return keys, texts[1::2]

    def finish(self) -> None:
        self._advance()
        if not isinstance(self._event, yaml.StreamEndEvent):
            raise self.error(self._event, "a rule file is one YAML document. Remove this ---.")

    def error(self, event: yaml.Event, problem: str) -> ClassmarkError:
        if isinstance(event, yaml.AliasEvent):
            problem = "a rule cannot start with *, and aliases are not read. To share a rule, use topic:name."
        return ClassmarkError(f"{self._name_place(*_start(event))}: {problem}")

    def where(self, text: Scalar, offset: int | None) -> str:
        """The place of a text, or of the character at `offset` in its value."""
        if isinstance(text, _Item):
            return self.where(text.whole, text.offset + (offset or 0))
        return self._name_place(*(_start(text) if offset is None else self._locate(text, offset)))

    def _name_place(self, line: int, column: int) -> str:
        return f"{self._name}, line {line + 1}, column {column + 1}"

    @cached_property
    def _lines(self) -> list[str]:
        return LINE_BREAK.split(self._source)

    def _once(self, key: Scalar, seen: dict[str, Scalar]) -> Scalar:
        if (first := seen.setdefault(key.value, key)) is not key:
            raise self.error(key, f'"{key.value}" is already on line {_start(first)[0] + 1}. Keep one.')
        return key

    def _no_text(self, expected: str) -> ClassmarkError:
        if type(event := self._event) is Scalar and event.value.strip():
            return self.error(event, "a rule cannot start with ! or &. Write NOT to negate.")
        return self.error(event, f"expected {expected}.")

    def _advance(self, texts: list[Scalar] | None = None) -> None:
        """With `texts`, go on past all that follow, and add them to it. Large files are mostly such runs."""
        try:
            for event in self._events:
                if type(event) is not Scalar or event.anchor or event.tag or not event.value.strip():
                    self._at_text = False
                    break
                if texts is None:
                    self._at_text = True
                    break
                texts.append(event)
            self._event = event or self._event
        except yaml.MarkedYAMLError as error:
            # A quote left open is noticed only at the end of the file: name where it opened.
            opened = (error.context or "").startswith("while scanning")
            mark = error.context_mark if opened else error.problem_mark
            line, column = _start(event := yaml.Event(mark))
            remedy = REMEDIES.get("".join(self._lines[line : line + 1])[column : column + 1], QUOTING)
            raise self.error(event, f"this is not valid YAML ({error.problem}). {remedy}") from None
        except yaml.reader.ReaderError as error:
            lines = LINE_BREAK.split(_encoded(self._source)[: error.position].decode(errors="ignore"))
            place = self._name_place(len(lines) - 1, len(lines[-1]))
            raise ClassmarkError(f"{place}: YAML allows no control characters. Remove this one.") from None

    def _locate(self, text: Scalar, offset: int) -> tuple[int, int]:
        """YAML folds lines and drops quotes, so find the value's visible characters in the file, in turn."""
        lines = self._lines
        line, column = (_start(text)[0] + 1, 0) if text.style in ("|", ">") else _start(text)
        column += text.style in ("'", '"')
        for character in "".join(text.value[: offset + 1].split()):
            while line < len(lines) and not (column := lines[line].find(character, column) + 1):
                line += 1
        if line >= len(lines):  # the value holds an escape
            return _start(text)
        return line, column - (offset < len(text.value))


def _items(text: Scalar) -> list[Scalar]:
    """In brackets, any script's comma parts the items, unless it is quoted."""
    if text.style or text.value.isascii() or not _COMMA.search(text.value):
        return [text]
    return [_Item(text, found) for found in _ITEM.finditer(text.value)] or [text]


def _encoded(source: str) -> bytes:
    return source.encode(errors="surrogatepass")  # for the parser to refuse, with its place


def _start(event: yaml.Event) -> tuple[int, int]:
    mark = event.start_mark
    return (mark.line, mark.column) if mark else (0, 0)
