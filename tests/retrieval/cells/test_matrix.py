import numpy as np

from classmark.engine.text.keyword_table import build_table
from classmark.engine.text.tokeniser import hash_words
from classmark.retrieval.cells.matrix import Cells, RoutingMatrix, read_query

CELLS = Cells(np.arange(5), np.arange(4, dtype=np.int32), np.full(4, 0.25, np.float32))
WORDS = hash_words(["common rare"]).hashes


def features(own_lift, is_capped):
    """One word leads to two cells, and the other only to the first, as its own document's words do."""
    entries = np.array([0, 2, 3]), np.array([0, 1, 0], np.uint16), np.array([40, 30, own_lift], np.uint8)
    matrix = RoutingMatrix(build_table(WORDS), *entries, np.array([100, 100], np.int32))
    return read_query(matrix, CELLS, 1000, WORDS, is_capped).features


def test_the_cell_of_a_querys_own_document_does_not_outshine_the_others():
    assert np.array_equal(features(250, True), features(1, True))
    assert features(250, False)[2, 1] < 0 < features(250, True)[2, 1]
