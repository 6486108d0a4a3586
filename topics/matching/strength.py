"""How much evidence a document has for each topic that it meets: the topic's terms in it, and how often."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from classmark.engine.arrays import empty, zeros
from classmark.engine.compiled import inline, kernel
from classmark.topics.matching.graph import SUM, Graph
from classmark.topics.matching.terms import Hits

LEAST = 0.5  # of a topic that holds with no term at all, as `NOT spam` does
_EARLINESS = 1e-3  # decides between equals: the topic that a document brings up first


@inline
def _gathered(
    graph: Graph, output: int, worth: NDArray[np.float32], seen: NDArray[np.int64], visit: int, work: Any
) -> float:
    """The worth of the terms that speak for an output, each once, by their weights in any sums above them."""
    literals, weights = work
    literals[0], weights[0], pending, total = 2 * graph.outputs[output], 1.0, 1, 0.0
    while pending:
        pending -= 1
        node, negated, weight = literals[pending] >> 1, literals[pending] & 1, weights[pending]
        total += 0.0 if negated else weight * worth[node]
        first, numbers = graph.operand_starts[node], graph.number_starts[node]
        for index in range(graph.operand_starts[node + 1] - first):
            share = 1.0
            if graph.kinds[node] == SUM and not negated:
                share = graph.numbers[numbers + index + 1] / graph.numbers[numbers]
            elif graph.kinds[node] == SUM:
                share = np.sign(graph.numbers[numbers + index + 1])
            literal = graph.operands[first + index] ^ negated ^ (share < 0)
            if seen[literal] != visit:
                seen[literal] = visit
                literals[pending], weights[pending] = literal, weight * abs(share)
                pending += 1
    return total


@kernel
def strengths(
    graph: Graph,
    hits: Hits,
    segment_starts: NDArray[np.int64],
    starts: NDArray[np.int64],
    outputs: NDArray[np.int32],
) -> NDArray[np.float64]:
    """Beside `outputs`. A term is worth 1, and each repeat of it less. One in the title counts twice."""
    nodes, fields = len(graph.kinds), len(graph.field_roots)
    counts, worth = zeros(nodes, np.int32), zeros(nodes, np.float32)
    seen, work = zeros(2 * nodes, np.int64), (empty(2 * nodes, np.int64), empty(2 * nodes, np.float64))
    found, end = empty(len(outputs), np.float64), 0
    for document in range(len(starts) - 1):
        first = end
        while end < len(hits) and hits[end]["segment"] < (document + 1) * fields:
            node = hits[end]["node"]
            if not counts[node]:
                worth[node] = _EARLINESS / (1 + hits[end]["first"] - segment_starts[document * fields])
            for _ in range(1 + (hits[end]["segment"] % fields == 0)):
                counts[node] += 1
                worth[node] += 1 / counts[node]
            end += 1
        for match in range(starts[document], starts[document + 1]):
            found[match] = max(_gathered(graph, outputs[match], worth, seen, match + 1, work), LEAST)
        for hit in range(first, end):
            counts[hits[hit]["node"]], worth[hits[hit]["node"]] = 0, 0
    return found
