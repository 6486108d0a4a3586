"""Compiles expressions into one graph, in which equal sub-expressions are one node.

Every node is false for a document that has none of its terms: negation is moved outwards until that
holds. So the matcher can start from a document's terms and never look at the rest of the graph.
A *literal* is a node's number times two, plus one if it is negated. Leaves come first, and a node's operands
come before it. Edges are also kept turned round, so that a node which holds can wake its dependents.
"""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import count
from operator import or_
from struct import pack
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from classmark.engine.arrays import empty, handle_on, zeros
from classmark.engine.compiled import allocating, inline, kernel
from classmark.topics.language.expressions import (
    Accrue,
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

LEAF = 0  # set by the document: a word, the start of a phrase, a class test
ANY = 1
ALL = 2  # the first operand is positive, and is the one that wakes the node
SUM = 3  # numbers: the threshold, then a weight for each operand
NEAR = 4  # operands: "both sides occur", the left terms, the right terms; numbers: the gap, how many are left

ALWAYS = 0  # the leaf that every document sets
UNSCOPED = 1  # the root of terms that name no field
TITLE_AND_TEXT = ("title", "text")
_FIRST_GATE = 1 << 31  # the literal of the first node that is no leaf, until the leaves are counted

SHARE_BITS = 4
WHOLE = 1 << SHARE_BITS


class Graph(NamedTuple):
    kinds: NDArray[np.uint8]
    operand_starts: NDArray[np.uint32]
    operands: NDArray[np.uint32]
    number_starts: NDArray[np.uint32]
    numbers: NDArray[np.int64]
    # Terms form a trie: a leaf is reached from the leaf before it, or from a field's root, by one word.
    term_nodes: NDArray[np.uint32]
    term_parents: NDArray[np.uint32]
    term_keys: NDArray[np.uint64]
    field_roots: NDArray[np.uint32]
    test_nodes: NDArray[np.uint32]
    outputs: NDArray[np.uint32]  # the last nodes, in the order asked for


class GraphBuilder:
    def __init__(self) -> None:
        self._kinds = array("B")
        self._operand_starts, self._operands = array("I", [0]), array("I")
        self._number_starts, self._numbers = array("I", [0]), array("q")
        self._term_nodes, self._term_parents, self._term_keys = array("I"), array("I"), array("Q")
        self._breadth: dict[int, float] = {}  # a guess at how often a literal holds, a term's being 1
        self._shared: dict[bytes, int] = {}
        self._steps: dict[int, int] = {}
        self._terms = array("I", [0])  # their literals
        self._topics: dict[str, int] = {}
        self._leaves = count(UNSCOPED + 1)
        self.fields = {field: next(self._leaves) for field in TITLE_AND_TEXT}
        self.tests: dict[ClassTest, int] = {}

    def enter(self, spelling: Spelling) -> Term:
        if spelling.field is not None and spelling.field not in self.fields:
            self.fields[spelling.field] = next(self._leaves)
        node = UNSCOPED if spelling.field is None else self.fields[spelling.field]
        for key in spelling.keys:
            parent, step = node, node << 64 | key
            if not (node := self._steps.get(step, 0)):
                node = self._steps[step] = next(self._leaves)
                self._term_nodes.append(node)
                self._term_parents.append(parent)
                self._term_keys.append(key)
        self._terms.append(node << 1)
        return len(self._terms) - 1

    def define(self, name: str, condition: Expression) -> None:
        self._topics[name] = self.literal(condition)

    def literal(self, expression: Expression) -> int:
        match expression:
            case int():
                return self._terms[expression]
            case Or(operands):
                return self._any(set(self._literals(operands)))
            case And(operands):
                return self._all(set(self._literals(operands)))
            case Not(operand):
                return self.literal(operand) ^ 1
            case TopicReference(name):
                return self._topics[name]
            case Accrue(evidence, weights, threshold):
                return self._sum(evidence, weights, threshold)
            case Near():
                return self._near(expression)
            case ClassTest():
                if expression not in self.tests:
                    self.tests[expression] = next(self._leaves)
                return self.tests[expression] << 1

    def finish(self, wanted: Iterable[Expression]) -> Graph:
        """The graph takes over the builder's arrays. After this, only terms may be looked up."""
        literals = [self.literal(expression) for expression in wanted]
        # What matches by absence has no term to wake it, so every document does.
        for literal in literals:
            self._append(ALL, _packed([ALWAYS, literal] if literal & 1 else [literal]), b"")
        leaves, operands = next(self._leaves), np.frombuffer(self._operands, np.uint32)
        operands[np.flatnonzero(operands >= _FIRST_GATE)] -= _FIRST_GATE - 2 * leaves
        size = leaves + len(self._kinds)
        graph = Graph(
            kinds=np.pad(np.array(self._kinds, np.uint8), (leaves, 0)),
            operand_starts=np.pad(np.array(self._operand_starts, np.uint32), (leaves, 0)),
            operands=operands,
            number_starts=np.pad(np.array(self._number_starts, np.uint32), (leaves, 0)),
            numbers=np.frombuffer(self._numbers, np.int64),
            term_nodes=np.array(self._term_nodes, np.uint32),
            term_parents=np.array(self._term_parents, np.uint32),
            term_keys=np.array(self._term_keys, np.uint64),
            field_roots=np.array(list(self.fields.values()), np.uint32),
            test_nodes=np.array(list(self.tests.values()), np.uint32),
            outputs=np.arange(size - len(literals), size, dtype=np.uint32),
        )
        for part in graph:  # as in a loaded model, or numba would compile each kernel twice
            part.flags.writeable = False
        return graph

    def _literals(self, expressions: Sequence[Expression]) -> list[int]:
        """Nearly all are terms, which need no call."""
        terms = self._terms
        return [terms[it] if type(it) is int else self.literal(it) for it in expressions]

    def _any(self, literals: set[int]) -> int:
        if len(literals) == 1:
            return literals.pop()
        if reduce(or_, literals) & 1:  # a OR NOT b is NOT (b AND NOT a)
            return self._all({literal ^ 1 for literal in literals}) ^ 1
        operands = sorted(literals)
        leaves = bisect_left(operands, _FIRST_GATE)
        breadth = leaves + sum(map(self._breadth.__getitem__, operands[leaves:]))
        return self._gate(ANY, _packed(operands), b"", breadth)

    def _all(self, literals: set[int]) -> int:
        if len(literals) == 1:
            return literals.pop()
        present = [(self._breadth.get(literal, 1), literal) for literal in literals if not literal & 1]
        if not present:  # NOT a AND NOT b is NOT (a OR b)
            return self._any({literal ^ 1 for literal in literals}) ^ 1
        breadth, rarest = min(present)
        return self._gate(ALL, _packed([rarest, *sorted(literals - {rarest})]), b"", breadth / 2)

    def _sum(self, evidence: Operands, weights: Sequence[int], threshold: int) -> int:
        literals = np.frombuffer(self._terms, np.uint32).take(evidence.terms)
        for at, expression in evidence.others.items():
            literals[at] = self.literal(expression)
        given = np.frombuffer(pack(f"{len(weights)}q", *weights), np.int64)
        operands, numbers = _weighed(literals, literals.argsort(), given, threshold)
        if by_absence := int(numbers[0]) <= 0:  # then "sum >= t" is "NOT -sum >= 1 - t"
            numbers = -numbers
            numbers[0] += 1
        return self._gate(SUM, operands.tobytes(), numbers.tobytes(), 1) ^ by_absence

    def _near(self, near: Near) -> int:
        left, right = sorted(sorted(set(self._literals(side))) for side in (near.left, near.right))
        both = self._all({self._any(set(left)), self._any(set(right))})
        operands, numbers = _packed([both, *left, *right]), pack("2q", near.gap, len(left))
        return self._gate(NEAR, operands, numbers, self._breadth.get(both, 1) / 2)

    def _gate(self, kind: int, operands: bytes, numbers: bytes, breadth: float) -> int:
        """The one node of this kind with these operands."""
        identity = xxh3_128_digest(b"%c%b%b" % (kind, operands, numbers))
        if not (literal := self._shared.get(identity)):
            literal = self._shared[identity] = self._append(kind, operands, numbers)
            self._breadth[literal] = breadth
        return literal

    def _append(self, kind: int, operands: bytes, numbers: bytes) -> int:
        self._kinds.append(kind)
        self._operands.frombytes(operands)
        self._operand_starts.append(len(self._operands))
        self._numbers.frombytes(numbers)
        self._number_starts.append(len(self._numbers))
        return _FIRST_GATE + 2 * (len(self._kinds) - 1)


def _packed(literals: Sequence[int]) -> bytes:
    return pack(f"{len(literals)}I", *literals)


@kernel
def _weighed(
    literals: NDArray[np.uint32], order: NDArray[np.intp], weights: NDArray[np.int64], threshold: int
) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """A sum's operands, in order, each once and none negated, and its numbers."""
    operands, numbers, count = empty(len(order), np.uint32), zeros(len(order) + 1, np.int64), 0
    for index in order:
        literal, weight = literals[index] & ~1, weights[index]
        if literals[index] & 1:  # w for NOT a is w always, less w for a
            weight, threshold = -weight, threshold - weight
        if not count or operands[count - 1] != literal:
            operands[count] = literal
            count += 1
        numbers[count] += weight
    numbers[0] = threshold
    return operands[:count], numbers[: count + 1]


class Dependents(NamedTuple):
    """Node n wakes `targets[starts[2n]:starts[2n + 1]]`, and adds `shares` to the sums that follow them.

    A share is a weight in sixteenths of the threshold, rounded up: a sum short of `WHOLE` cannot hold.
    """

    starts: NDArray[np.uint32]
    targets: NDArray[np.uint32]
    shares: NDArray[np.uint8]
    busy: NDArray[np.uint64]  # a bit a node: whether, once woken, it has more to do than be read
    # The further operands of each ALL node, copied together: among the long ORs, each would be a cache miss.
    check_starts: NDArray[np.uint32]
    checks: NDArray[np.uint32]


def check_graph(graph: Graph) -> None:
    """Raise ValueError for a stored graph that would lead a kernel outside its arrays."""
    size = len(graph.kinds)
    ranges = ((graph.operand_starts, graph.operands), (graph.number_starts, graph.numbers))
    nodes = (graph.term_nodes, graph.term_parents, graph.field_roots, graph.test_nodes)
    if not (
        all(len(starts) == size + 1 and starts[-1] == len(items) for starts, items in ranges)
        and all((starts[:-1] <= starts[1:]).all() for starts, _ in ranges)
        and all(array.max(initial=0) < size for array in nodes)
        and len(graph.term_nodes) == len(graph.term_parents) == len(graph.term_keys)
        and np.array_equal(graph.outputs, np.arange(size - len(graph.outputs), size))
        and _nodes_are_sound(handle_on(graph))
    ):
        raise ValueError("the rules' graph is inconsistent")


@kernel
def _nodes_are_sound(graph: Graph) -> bool:
    for node, kind in enumerate(graph.kinds):
        operands = graph.operands[graph.operand_starts[node] : graph.operand_starts[node + 1]]
        numbers = graph.numbers[graph.number_starts[node] : graph.number_starts[node + 1]]
        if kind != LEAF and (len(operands) == 0 or operands.max() >> 1 >= node):
            return False
        if kind == SUM and (len(numbers) != len(operands) + 1 or numbers[0] <= 0):
            return False
        if kind == NEAR and (len(numbers) != 2 or not 0 < numbers[1] < len(operands)):
            return False
    return True


@kernel
def wire(graph: Graph) -> Dependents:
    """A counting sort: one pass to count each node's edges, one to place them."""
    starts = zeros(2 * len(graph.kinds) + 2, np.uint32)
    _pass(graph, starts[2:], starts[:0], empty(0, np.uint8))
    for run in range(1, len(starts)):
        starts[run] += starts[run - 1]
    targets, shares = empty(starts[-1], np.uint32), empty(starts[-1], np.uint8)
    _pass(graph, starts[1:], targets, shares)
    busy = zeros(len(graph.kinds) // 64 + 1, np.uint64)
    for node, kind in enumerate(graph.kinds):
        busy[node >> 6] |= np.uint64(kind > ANY or starts[2 * node] < starts[2 * node + 2]) << np.uint64(
            node & 63
        )
    check_starts, checks = _checks(graph)
    return Dependents(starts, targets, shares, busy, check_starts, checks)


@allocating
def _checks(graph: Graph) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    starts, checks = zeros(len(graph.kinds) + 1, np.uint32), empty(len(graph.operands), np.uint32)
    count = 0
    for node, kind in enumerate(graph.kinds):
        if kind == ALL:
            for literal in graph.operands[graph.operand_starts[node] + 1 : graph.operand_starts[node + 1]]:
                checks[count] = literal
                count += 1
        starts[node + 1] = count
    return starts, checks[:count].copy()


@inline
def _pass(
    graph: Graph, cursors: NDArray[np.uint32], targets: NDArray[np.uint32], shares: NDArray[np.uint8]
) -> None:
    for node, kind in enumerate(graph.kinds):
        if kind == LEAF:
            continue
        operands = graph.operands[graph.operand_starts[node] : graph.operand_starts[node + 1]]
        numbers = graph.numbers[graph.number_starts[node] : graph.number_starts[node + 1]]
        for index in range(len(operands) if kind in (ANY, SUM) else 1):
            share = min(WHOLE, -(-WHOLE * numbers[index + 1] // numbers[0])) if kind == SUM else WHOLE
            if share > 0:
                run = (operands[index] & ~1) + (share < WHOLE)
                if len(targets):
                    targets[cursors[run]], shares[cursors[run]] = node, share
                cursors[run] += 1
