"""The expression syntax: `"costa rica" AND (hotel~ OR lodg*) AND NOT title:timeshare`."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from classmark.topics.language.expressions import (
    And,
    ClassTest,
    Expression,
    Near,
    Not,
    Operands,
    Or,
    Spelling,
    Term,
    TopicReference,
)
from classmark.topics.language.numbering import Numbering
from classmark.topics.language.spelling import PHRASE, Speller, SpellingError
from classmark.topics.language.yaml_reader import COMMAS

MAX_DEPTH = 100
MAX_GAP = 1000
DEFAULT_GAP = 10

# The first alternative adds nothing, but is the quickest way to find most tokens.
TOKEN = re.compile(r'\s*+([0-9A-Za-z]++(?= )|(?:[^\s()"]++|"[^"]*+")++|[()"])')
PREFIX = re.compile(r'(?:"([^"]+)"|([^":]+)):(.*)', re.DOTALL)
NAME = re.compile(r'(?:"([^"]+)"|([^"<>=]+))(?:([<>]=?)(\d+\.?\d*|\.\d+))?')
NEAR = re.compile(r"NEAR(?:/([0-9]{1,9}))?")
TYPOGRAPHY = str.maketrans("“”„（）", '"""()')  # as word processors and input methods type them
END = ""
_NONE = Operands(np.zeros(0, np.uint32), {})
# Input methods type the signs in full width too. Dropped as punctuation, these would change a rule unseen.
# Others are left alone, so that 注意：安全, iPhone：评测 and 为什么？ are phrases.
_PLAIN = str.maketrans(f"؛；｜＆＊～－＋！／：{COMMAS}", ";;|&*~-+!/:" + "," * len(COMMAS))
_SIGN = re.compile(
    rf"""(?P<kept> "[^"]*" | (?<=topic[:：]|class[:：])[^\s()"]+ )  # a phrase, or a name
    | [{COMMAS}؛；｜] | ＆＆
    | (?<=[\w"])[＊～](?![^\s)])  # at a word's end
    | (?<![^\s(])(?: [－＋！] | NEAR／ | (?:(?i:title|text)|topic|class)： )  # at its start""",
    re.VERBOSE,
)


class ExpressionError(Exception):
    def __init__(self, problem: str, token: int) -> None:
        super().__init__(problem)
        self.token = token


@dataclass(slots=True)
class Needs:
    """What expressions refer to, each with the number of the token that does so, and how deep they nest."""

    references: list[tuple[TopicReference | ClassTest, int]] = field(default_factory=list)
    depth: int = 0


def _typed(source: str) -> str:
    return (source if source.isascii() else source.translate(TYPOGRAPHY)).rstrip()


def with_plain_signs(source: str) -> str:
    """Full-width signs that are meant as syntax become their ASCII twins, place for place."""
    return _SIGN.sub(lambda found: found["kept"] or found[0].translate(_PLAIN), source.translate(TYPOGRAPHY))


def offset_of(token: int, source: str) -> int:
    """Where a token starts. Worked out only for an error, so that parsing need not track it."""
    found = next(islice(TOKEN.finditer(_typed(source)), token, None), None)
    return found.start(1) if found else len(source)


class Parser:
    """Parses the expressions of one rule file, which share their terms. `enter` numbers each new one."""

    def __init__(self, enter: Callable[[Spelling], Term]) -> None:
        self.speller, self._enter = Speller(), enter
        self._numbering = Numbering()
        # A token's term, or 0, by the field around the token and then by its number.
        self._unscoped = array("I")
        self._terms: defaultdict[str | None, array[Term] | defaultdict[int, Term]] = defaultdict(
            lambda: defaultdict(int), {None: self._unscoped}
        )
        self._tokens: list[str] = []
        self._numbers: list[int] = []
        self._at = 0
        self._needs = Needs()

    def parse_all(self, sources: list[str], parse: Callable[[int], Expression]) -> Operands:
        """A term met before, or a phrase alone, needs no parsing. `parse` gets the place of each other."""
        if not sources:
            return _NONE
        numbers = self._number(sources)
        terms, others = np.frombuffer(self._unscoped, np.uint32).take(numbers), {}
        for at in np.logical_not(terms).nonzero()[0].tolist():
            if term := self._phrase(_typed(sources[at])):
                terms[at] = self._unscoped[numbers[at]] = term
            else:
                others[at] = parse(at)
        return Operands(terms, others)

    def parse(self, source: str, needs: Needs) -> Expression:
        self._tokens = [*TOKEN.findall(_typed(source)), END]
        self._numbers, self._at, self._needs = self._number(self._tokens).tolist(), 0, needs
        expression = self._alternatives(None, 0)
        if self._tokens[self._at] != END:
            raise self._unexpected()
        return expression

    def _number(self, tokens: list[str]) -> NDArray[np.intp]:
        numbers = self._numbering.numbers(tokens)
        while len(self._unscoped) <= self._numbering.count:
            self._unscoped.append(0)
        return numbers

    def _phrase(self, source: str) -> Term:
        """0 for anything but a sound phrase. Parsing then says what is wrong, and where."""
        try:
            return self._term(source, None, None) if PHRASE.fullmatch(source) else 0
        except ExpressionError:
            return 0

    def _alternatives(self, scope: str | None, depth: int) -> Expression:
        tokens, numbers, known = self._tokens, self._numbers, self._terms[scope]
        operands: list[Expression] = []
        while True:
            # Large profiles are mostly long runs of `word OR`, which need no descent.
            at = self._at
            while (term := known[numbers[at]]) and tokens[at + 1] == "OR":
                operands.append(term)
                at += 2
            self._at = at
            operands.append(self._conjunction(scope, depth))
            if tokens[self._at] != "OR":
                return Or(tuple(operands)) if len(operands) > 1 else operands[0]
            self._at += 1

    def _conjunction(self, scope: str | None, depth: int) -> Expression:
        operands = [self._negation(scope, depth)]
        while (token := self._tokens[self._at]) in ("AND", "NOT"):  # `a NOT b` is `a AND NOT b`
            self._at += token == "AND"
            operands.append(self._negation(scope, depth))
        return And(tuple(operands)) if len(operands) > 1 else operands[0]

    def _negation(self, scope: str | None, depth: int) -> Expression:
        if self._tokens[self._at] == "NOT":
            return Not(self._negation(scope, self._descend(depth)))
        left = self._operand(scope, depth)
        near = NEAR.fullmatch(self._tokens[operator := self._at])
        if not near:
            return left
        gap = int(near[1] or DEFAULT_GAP)
        if gap > MAX_GAP:
            raise ExpressionError(f"NEAR reaches at most {MAX_GAP} words. Use AND instead.", operator)
        self._at += 1
        right = self._operand(scope, depth)
        if NEAR.fullmatch(self._tokens[self._at]):
            raise ExpressionError("NEAR joins two sides only. Write (a NEAR b) AND (b NEAR c).", self._at)
        return Near(_side(left, operator), _side(right, operator), gap)

    def _operand(self, scope: str | None, depth: int) -> Expression:
        token = self._tokens[self._at]
        if token == "(":
            return self._group(scope, depth)
        known, number = self._terms[scope], self._numbers[self._at]
        operand: Expression = known[number]
        if not operand:
            if token in (END, ")", "AND", "OR", "NOT") or NEAR.fullmatch(token):
                found = f"found {token}" if token else "the rule ends"
                raise ExpressionError(f"expected a word, a phrase or ( here, but {found}.", self._at)
            prefix = PREFIX.fullmatch(token)
            if prefix and prefix[2] in ("topic", "class"):
                operand = self._reference(prefix[2], prefix[3])
            elif prefix and not prefix[3] and self._tokens[self._at + 1] == "(":
                self._at += 1
                return self._group(_field(prefix), depth)
            else:
                operand = known[number] = self._term(token, prefix, scope)
        self._at += 1
        return operand

    def _group(self, scope: str | None, depth: int) -> Expression:
        opening = self._at
        expression = self._alternatives(scope, self._descend(depth))
        if self._tokens[self._at] == END:
            raise ExpressionError("this ( is never closed. Add a ).", opening)
        if self._tokens[self._at] != ")":
            raise self._unexpected()
        self._at += 1
        return expression

    def _descend(self, depth: int) -> int:
        if depth == MAX_DEPTH:
            raise ExpressionError(f"rules nest at most {MAX_DEPTH} levels deep. Flatten this one.", self._at)
        self._needs.depth = max(self._needs.depth, depth + 1)
        self._at += 1
        return depth + 1

    def _term(self, token: str, prefix: re.Match[str] | None, scope: str | None) -> Term:
        written, within = (prefix[3], _field(prefix)) if prefix else (token, scope)
        if prefix and (not written or written.startswith("//")):
            raise ExpressionError(
                f"a word must follow {within}: at once. Quote it if it is no field.", self._at
            )
        try:
            return self._enter(Spelling(written, within, self.speller.keys(written)))
        except SpellingError as error:
            raise ExpressionError(str(error), self._at) from None

    def _reference(self, kind: str, written: str) -> Expression:
        found = NAME.fullmatch(written)
        if not found or (found[3] and (kind == "topic" or float(found[4]) > 1)):
            example = "topic:name" if kind == "topic" else "class:code or class:code>=0.8 (from 0 to 1)"
            raise ExpressionError(f"write {example}, with no spaces.", self._at)
        name, comparison = found[1] or found[2], found[3]
        reference = TopicReference(name) if kind == "topic" else ClassTest(name)
        self._needs.references.append((reference, self._at))
        if not comparison:
            return reference
        bound = float(found[4])
        reached = ClassTest(name, bound if comparison in (">=", "<") else math.nextafter(bound, 2))
        return reached if comparison[0] == ">" else And((reference, Not(reached)))

    def _unexpected(self) -> ExpressionError:
        token = self._tokens[self._at]
        if token == ")":
            problem = "this ) closes nothing. Remove it, or add a ( before it."
        elif token == '"':
            problem = 'this " is never closed. Add another.'
        elif token.upper() in ("AND", "OR", "NOT") or token.upper().startswith("NEAR/"):
            problem = f"{token} is not an operator. Write AND, OR, NOT, NEAR or NEAR/5, in capitals."
        else:
            problem = f'expected AND, OR or NEAR before {token[:40]}. A phrase goes in "double quotes".'
        return ExpressionError(problem, self._at)


def _field(prefix: re.Match[str]) -> str:
    """`Title:` and `TEXT:` are the title and the text. A name in quotes is taken as written."""
    return prefix[1] or (prefix[2].lower() if prefix[2].lower() in ("title", "text") else prefix[2])


def _side(expression: Expression, operator: int) -> tuple[Term, ...]:
    if isinstance(expression, Term):
        return (expression,)
    if isinstance(expression, Or):
        return tuple(term for operand in expression.operands for term in _side(operand, operator))
    raise ExpressionError("each side of NEAR is a word, a phrase, or several joined by OR.", operator)
