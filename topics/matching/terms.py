"""Finds the rules' words and phrases in documents, with one table look-up a word for each live phrase."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from classmark.engine.arrays import empty
from classmark.engine.compiled import inline, kernel
from classmark.engine.text.keyword_table import KeywordTable, build_table, find
from classmark.engine.text.tokens import mix
from classmark.engine.text.vocabulary import Vocabulary
from classmark.topics.language.spelling import Keys
from classmark.topics.matching.graph import TITLE_AND_TEXT, UNSCOPED, Graph

# A term found in a batch. Each document has a segment for each field; words count through the batch.
HIT = np.dtype([("node", np.uint32), ("segment", np.int32), ("first", np.int32), ("last", np.int32)])
Hits = NDArray[np.void]

_UNSCOPED_FIELDS = len(TITLE_AND_TEXT)


class Trie(NamedTuple):
    table: KeywordTable  # from a leaf and the next word's key to a row
    nodes: NDArray[np.uint32]  # by row
    continues: NDArray[np.bool_]  # by node: whether any term goes on from it
    field_roots: NDArray[np.uint32]


def build_trie(graph: Graph) -> Trie:
    continues = np.zeros(len(graph.kinds), np.bool_)
    continues[graph.term_parents] = True
    table = build_table(_steps(graph.term_parents, graph.term_keys))
    return Trie(table, graph.term_nodes, continues, graph.field_roots)


@inline
def _step(node: np.uint32, key: np.uint64) -> np.uint64:
    return mix(mix(np.uint64(0), np.uint64(node)), key)


@kernel
def _steps(parents: NDArray[np.uint32], keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    steps = empty(len(keys), np.uint64)
    for row in range(len(keys)):
        steps[row] = _step(parents[row], keys[row])
    return steps


@kernel
def find_terms(trie: Trie, words: Vocabulary, keys: Keys) -> Hits:
    """Every occurrence of a term, or of the start of one, in the order of their last words."""
    room = 2 * len(words.numbers) + 1
    while True:
        hits = empty(room, HIT)
        count = _fill(hits, trie, words, keys)
        if count >= 0:
            return hits[:count]
        room *= 4


@inline
def _fill(hits: Hits, trie: Trie, words: Vocabulary, keys: Keys) -> int:
    """The number of hits, or -1 if there is no room for them."""
    count = 0
    for segment in range(len(words.starts) - 1):
        field = segment % len(trie.field_roots)
        roots = 2 if field < _UNSCOPED_FIELDS else 1
        live = count  # hits from here on end at the word before this one
        for word in range(words.starts[segment], words.starts[segment + 1]):
            number = words.numbers[word]
            fresh = count
            for source in range(live, fresh + roots):
                root = trie.field_roots[field] if source == fresh else np.uint32(UNSCOPED)
                node = hits[source]["node"] if source < fresh else root
                first = hits[source]["first"] if source < fresh else word
                if not trie.continues[node]:
                    continue
                for key in keys.keys[keys.starts[number] : keys.starts[number + 1]]:
                    row = find(trie.table, _step(node, key))
                    if row >= 0:
                        if count == len(hits):
                            return -1
                        hit = hits[count]
                        hit["node"], hit["segment"] = trie.nodes[row], segment
                        hit["first"], hit["last"] = first, word
                        count += 1
            live = fresh
    return count
