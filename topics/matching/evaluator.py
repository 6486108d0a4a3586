"""Evaluates the graph for 64 documents at once: a node's value is a word with a bit for each.

The terms that occur wake the nodes above them. Woken nodes are settled in order, operands first, and wake
theirs in turn. So each node is evaluated once, and one that shares no term with the documents never is.

Working memory is cleared only where it was used, and so serves call after call.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.engine.arrays import empty, zeros
from classmark.engine.compiled import inline, kernel
from classmark.engine.intrinsics import count_ones, prefetch, trailing_zeros
from classmark.engine.text.tokeniser import grown
from classmark.topics.matching.graph import ALWAYS, NEAR, SHARE_BITS, SUM, Dependents, Graph
from classmark.topics.matching.terms import Hits

U = np.uint64  # unsigned indices spare numba its check for negative ones
NO_HIT = -1

BLOCK = 64
_AHEAD = np.uint64(12)  # edges; their targets are scattered over megabytes


class Scratch(NamedTuple):
    """By node."""

    values: NDArray[np.uint64]  # a bit a document
    woken: NDArray[np.uint64]  # a bit a node
    tallies: NDArray[np.uint64]  # 64 four-bit counters of shares, a word for each binary digit
    counted: NDArray[np.uint64]  # a bit a node: whether its counters are in use
    last_hits: NDArray[np.int32]

    @staticmethod
    def of(nodes: int) -> "Scratch":
        words = nodes // 64 + 1
        values, tallies = np.zeros(64 * words, U), np.zeros(64 * words * SHARE_BITS, U)
        last_hits = np.full(nodes, NO_HIT, np.int32)
        return Scratch(values, np.zeros(words, U), tallies, np.zeros(words, U), last_hits)


@inline
def wake(scratch: Scratch, node: np.integer, documents: np.uint64) -> None:
    scratch.values[U(node)] |= documents
    scratch.woken[U(node) >> U(6)] |= U(1) << (U(node) & U(63))


@inline
def clear(scratch: Scratch, hits: Hits) -> None:
    for hit in range(len(hits)):
        scratch.last_hits[hits[hit]["node"]] = NO_HIT
    _zero(scratch.values, 1, scratch.woken)
    _zero(scratch.tallies, SHARE_BITS, scratch.counted)


@inline
def _zero(array: NDArray[np.uint64], width: int, used: NDArray[np.uint64]) -> None:
    """Zero `width` items for each node with a bit in `used`, and those bits."""
    for word in range(len(used)):
        bits, used[word] = used[word], 0
        if count_ones(bits) > 3:  # one straight run is quicker than finding each
            for index in range(64 * width):
                array[U(64 * width * word + index)] = 0
            continue
        while bits:
            for index in range(width):
                array[U((64 * word + np.int64(trailing_zeros(bits))) * width + index)] = 0
            bits &= bits - U(1)


class Places(NamedTuple):
    """Where the terms of a batch are. A term's hits in a block are a chain, from `Scratch.last_hits` back."""

    hits: Hits
    earlier_hits: NDArray[np.int32]  # by hit
    documents: NDArray[np.uint64]  # by hit: its document's bit
    segment_starts: NDArray[np.int64]
    ends: NDArray[np.int64]  # by word: the latest search in which a term ended there, from 1


@inline
def near(
    scratch: Scratch,
    places: Places,
    left: NDArray[np.uint32],
    right: NDArray[np.uint32],
    gap: np.int64,
    node: np.uint64,
    documents: np.uint64,
) -> np.uint64:
    """Those of the documents in which the two sides come close enough, in either order."""
    apart, search = documents, 2 * np.int64(node)
    for before, after in ((left, right), (right, left)):
        search += 1
        for literal in before:
            _mark_ends(scratch, places, U(literal) >> U(1), apart, search)
        for literal in after:
            apart = _still_apart(scratch, places, U(literal) >> U(1), apart, search, gap)
    return documents & ~apart


@inline
def _mark_ends(
    scratch: Scratch, places: Places, term: np.uint64, documents: np.uint64, search: np.int64
) -> None:
    ahead, hit = documents & scratch.values[term], scratch.last_hits[term]
    while ahead and hit != NO_HIT:
        places.ends[U(places.hits[U(hit)]["last"])] = search
        ahead &= (places.documents[U(hit)] << U(1)) - U(1)  # the chain has passed all later documents
        hit = places.earlier_hits[U(hit)]


@inline
def _still_apart(
    scratch: Scratch, places: Places, term: np.uint64, documents: np.uint64, search: np.int64, gap: np.int64
) -> np.uint64:
    """The documents but those in which the term starts at most `gap` words past a marked end."""
    ahead, hit = documents & scratch.values[term], scratch.last_hits[term]
    while ahead and hit != NO_HIT:
        document, found = places.documents[U(hit)], places.hits[U(hit)]
        if documents & document:
            for word in range(
                max(places.segment_starts[found["segment"]], found["first"] - gap - 1), found["first"]
            ):
                documents &= ~(document * U(places.ends[U(word)] == search))
        ahead &= documents & ((document << U(1)) - U(1))
        hit = places.earlier_hits[U(hit)]
    return documents


@kernel
def evaluate(
    graph: Graph,
    dependents: Dependents,
    scratch: Scratch,
    hits: Hits,
    segment_starts: NDArray[np.int64],
    passed: NDArray[np.bool_],
) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """Document d meets `outputs[starts[d]:starts[d + 1]]`. `passed` is (documents, class tests)."""
    first_output = len(graph.kinds) - len(graph.outputs)
    ends = zeros(segment_starts[-1], np.int64)
    places = Places(hits, empty(len(hits), np.int32), empty(len(hits), U), segment_starts, ends)
    starts, outputs = zeros(len(passed) + 1, np.int64), empty(0, np.int32)
    hit = 0
    for first in range(0, len(passed), BLOCK):
        size = min(BLOCK, len(passed) - first)
        block_hit = hit
        hit = _set_leaves(graph, scratch, places, hit, passed[first : first + size], first + size)
        _settle(graph, dependents, scratch, places)

        cursors = zeros(BLOCK, np.int64)
        _list_outputs(scratch, first_output, cursors, outputs[:0])
        for document in range(size):
            starts[first + document + 1] = starts[first + document] + cursors[document]
            cursors[document] = starts[first + document]
        outputs = grown(outputs, starts[first + size])
        _list_outputs(scratch, first_output, cursors, outputs)
        clear(scratch, hits[block_hit:hit])
    return starts, outputs[: starts[-1]]


@inline
def _set_leaves(
    graph: Graph, scratch: Scratch, places: Places, hit: int, passed: NDArray[np.bool_], end: int
) -> int:
    """Set the leaves of the block that ends before document `end`, and return the next block's first hit."""
    for document in range(len(passed)):
        wake(scratch, U(ALWAYS), U(1) << U(document))
        for test, node in enumerate(graph.test_nodes):
            if passed[document, test]:
                wake(scratch, node, U(1) << U(document))
    fields = len(graph.field_roots)
    while hit < len(places.hits) and places.hits[hit]["segment"] < end * fields:
        node = places.hits[hit]["node"]
        places.documents[hit] = U(1) << U(places.hits[hit]["segment"] // fields % BLOCK)
        wake(scratch, node, places.documents[hit])
        places.earlier_hits[hit], scratch.last_hits[node] = scratch.last_hits[node], hit
        hit += 1
    return hit


@inline
def _settle(graph: Graph, dependents: Dependents, scratch: Scratch, places: Places) -> None:
    """A woken node's value is the documents for which it may hold. Narrow that to those for which it does."""
    for word in range(len(scratch.woken)):
        settled = ~dependents.busy[word]
        while scratch.woken[word] & ~settled:  # read again, as a node may wake its neighbour
            bit = U(trailing_zeros(scratch.woken[word] & ~settled))
            settled |= U(1) << bit
            node = U(word) << U(6) | bit
            documents = _checked(dependents, scratch, node, scratch.values[node])
            if graph.kinds[node] >= SUM:
                documents = _measured(graph, scratch, places, node, documents)
            scratch.values[node] = documents
            if documents:
                _pass_up(dependents, scratch, node, documents)


@inline
def _pass_up(dependents: Dependents, scratch: Scratch, node: np.uint64, documents: np.uint64) -> None:
    run, last = node << U(1), U(len(dependents.targets) - 1)
    for edge in range(dependents.starts[run], dependents.starts[run + U(1)]):
        prefetch(scratch.values, dependents.targets[min(U(edge) + _AHEAD, last)])
        wake(scratch, dependents.targets[U(edge)], documents)
    for edge in range(dependents.starts[run + U(1)], dependents.starts[run + U(2)]):
        prefetch(scratch.tallies, U(dependents.targets[min(U(edge) + _AHEAD, last)]) * U(SHARE_BITS))
        # Add the share to 64 counters at once. Those that overflow may have reached the threshold.
        target, share, carry = U(dependents.targets[U(edge)]), U(dependents.shares[U(edge)]), U(0)
        for digit in range(SHARE_BITS):
            place = target * U(SHARE_BITS) + U(digit)
            old, added = scratch.tallies[place], documents * (share >> U(digit) & U(1))
            scratch.tallies[place] = old ^ added ^ carry
            carry = (old & added) | (carry & (old ^ added))
        scratch.counted[target >> U(6)] |= U(1) << (target & U(63))
        if carry:
            wake(scratch, target, carry)


@inline
def _checked(dependents: Dependents, scratch: Scratch, node: np.uint64, documents: np.uint64) -> np.uint64:
    for index in range(dependents.check_starts[node], dependents.check_starts[node + U(1)]):
        literal = U(dependents.checks[U(index)])
        documents &= scratch.values[literal >> U(1)] ^ (U(0) - (literal & U(1)))
    return documents


@inline
def _measured(
    graph: Graph, scratch: Scratch, places: Places, node: np.uint64, documents: np.uint64
) -> np.uint64:
    """Those of the documents for which a NEAR or a SUM holds."""
    operands = graph.operands[graph.operand_starts[node] : graph.operand_starts[node + U(1)]]
    numbers = graph.numbers[graph.number_starts[node] : graph.number_starts[node + U(1)]]
    if graph.kinds[node] == NEAR:
        left, right = operands[1 : 1 + numbers[1]], operands[1 + numbers[1] :]
        return near(scratch, places, left, right, numbers[0], node, documents)
    return _reaching(scratch, operands, numbers, documents)


@inline
def _reaching(
    scratch: Scratch, operands: NDArray[np.uint32], numbers: NDArray[np.int64], documents: np.uint64
) -> np.uint64:
    """The documents whose exact sum of weights reaches the threshold."""
    found = U(0)
    while documents:
        bit = U(trailing_zeros(documents))
        documents &= documents - U(1)
        total = 0
        for index in range(len(operands)):
            total += numbers[U(index + 1)] * np.int64(
                scratch.values[U(operands[index]) >> U(1)] >> bit & U(1)
            )
        found |= U(total >= numbers[0]) << bit
    return found


@inline
def _list_outputs(
    scratch: Scratch, first_output: int, cursors: NDArray[np.int64], outputs: NDArray[np.int32]
) -> None:
    """Move each document's cursor past the outputs it meets, and write them there if there is an array."""
    for word in range(first_output >> 6, len(scratch.woken)):
        woken = scratch.woken[word]
        while woken:
            node = word * 64 + np.int64(trailing_zeros(woken))
            woken &= woken - U(1)
            documents = scratch.values[node] if node >= first_output else U(0)
            while documents:
                document = trailing_zeros(documents)
                documents &= documents - U(1)
                if len(outputs):
                    outputs[cursors[document]] = node - first_output
                cursors[document] += 1
