"""What a rule file means: topics, and a tree for each rule."""

from collections.abc import Iterator
from typing import TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

WEIGHT_UNIT = 1_000_000  # weights are whole millionths, so that 0.1 + 0.7 reaches 0.8


class Spelling(msgspec.Struct, frozen=True, gc=False):
    """A word or phrase."""

    written: str
    field: str | None  # None is the title or the text
    keys: tuple[int, ...]  # one per word: see `spelling`


Term: TypeAlias = int  # a spelling's number, from 1. An object for each would outgrow the processor's cache.


class TopicReference(msgspec.Struct, frozen=True):
    name: str


class ClassTest(msgspec.Struct, frozen=True):
    """The learned primary class is `code`, or lies under it, with at least this confidence."""

    code: str
    confidence: float = 0.0


class Not(msgspec.Struct, frozen=True, eq=False):
    operand: "Expression"


class And(msgspec.Struct, frozen=True, eq=False):
    operands: tuple["Expression", ...]


class Or(msgspec.Struct, frozen=True, eq=False):
    operands: tuple["Expression", ...]


class Near(msgspec.Struct, frozen=True, eq=False):
    """One of `left` and one of `right`, in either order, with at most `gap` words between them."""

    left: tuple[Term, ...]
    right: tuple[Term, ...]
    gap: int


class Operands(msgspec.Struct, frozen=True, eq=False):
    """Expressions of which nearly all are terms, and so are held as an array."""

    terms: NDArray[np.uint32]
    others: dict[int, "Expression"]  # by place, where `terms` has 0

    def listed(self) -> tuple["Expression", ...]:
        return tuple([term or self.others[at] for at, term in enumerate(self.terms.tolist())])


class Accrue(msgspec.Struct, frozen=True, eq=False):
    """The weights of the operands that hold add up to the threshold or more."""

    operands: Operands
    weights: tuple[int, ...]
    threshold: int


Expression: TypeAlias = Term | TopicReference | ClassTest | Not | And | Or | Near | Accrue


def parts(expression: Expression) -> tuple[Expression, ...]:
    match expression:
        case Not(operand):
            return (operand,)
        case And(operands) | Or(operands):
            return operands
        case Accrue(evidence):
            return evidence.listed()
        case Near(left, right):
            return left + right
    return ()


def walk(expression: Expression) -> Iterator[Expression]:
    """The expression and everything in it, not following references to other topics."""
    pending = [expression]
    while pending:
        yield (expression := pending.pop())
        pending += reversed(parts(expression))


class Definition(msgspec.Struct, frozen=True, array_like=True):
    """A topic's condition as its author wrote it. Models keep this, to explain a match."""

    when: list[str]
    evidence: list[str]
    weights: tuple[int, ...]
    threshold: int

    def combine(self, when: Operands, evidence: Operands) -> Expression:
        """The topic's condition, given `self.when` and `self.evidence` parsed."""
        conditions: list[Expression] = []
        if self.when:
            conditions += [Or(when.listed())] if len(self.when) > 1 else when.listed()
        if self.evidence:
            conditions.append(Accrue(evidence, self.weights, self.threshold))
        return And(tuple(conditions)) if len(conditions) > 1 else conditions[0]


class Topic(msgspec.Struct, frozen=True):
    name: str
    hidden: bool = False
    force: tuple[str, ...] = ()
    veto: tuple[str, ...] = ()
