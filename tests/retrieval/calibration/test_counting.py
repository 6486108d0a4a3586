from types import SimpleNamespace

import numpy as np

from classmark.engine.text.keyword_table import find_rows
from classmark.engine.text.tokeniser import hash_words
from classmark.mappings.document.ordinal import class_span, first_ordinal, labelled_ordinal, ordinals
from classmark.retrieval.calibration.counting import CellCounts, CellCutter, Document, UsualLengths
from classmark.retrieval.cells.matrix import FEATURES
from classmark.retrieval.cells.policy import Length, Point, Policy
from classmark.retrieval.cells.router import Circumstances, Router
from tests import corpus


def classified(model, count):
    records = corpus.documents(count, seed=5)
    texts, _, titles = corpus.columns(records)
    placed = ordinals(model, model.classify(texts, titles).decisions).tolist()
    documents = (Document(r["id"], at, r["title"], r["text"]) for r, at in zip(records, placed, strict=True))
    return sorted(documents, key=lambda document: document.ordinal)


def test_each_class_is_one_run_of_ordinals_that_javascript_keeps(model):
    texts, _, titles = corpus.columns(corpus.documents(100, seed=5))
    decisions = model.classify([*texts, ""], [*titles, ""]).decisions
    *placed, unplaced = ordinals(model, decisions)
    labelled = [labelled_ordinal(model, rank) for rank in range(len(model.classes))]
    ranks = (np.array(placed + labelled) - first_ordinal(model)) // class_span(model)
    assert ranks.tolist() == [*decisions["primary"][:-1], *range(len(model.classes))]
    assert max(placed) < 2**53 and unplaced == -1


def test_cells_hold_their_documents_and_only_the_outer_classes_have_one_without(model):
    documents = classified(model, 600)[150:400]
    cutter = CellCutter(model, len(documents))
    dealt = [cutter.cell_of(document) for document in documents]
    cells = cutter.finish()
    assert dealt == (np.searchsorted(cells.edges, [one.ordinal for one in documents], "right") - 1).tolist()
    used = {(one.ordinal - first_ordinal(model)) // class_span(model) for one in documents}
    assert set(cells.ranks) == used | {0, len(model.classes) - 1}
    assert len(cells.ranks) > len(set(cells.ranks))


def test_leaving_a_document_out_equals_never_counting_it(model):
    documents = classified(model, 120)
    documents[7] = documents[7]._replace(text=documents[7].text + " unique")
    scales, cutter = UsualLengths.of(documents), CellCutter(model, len(documents))
    tallies = [scales.tally([document], cutter.cell_of(document)) for document in documents]
    cells = cutter.finish()
    subtracted = CellCounts([part for both in tallies for part in both], cells).matrix(tallies[7])
    never = CellCounts([part for both in tallies[:7] + tallies[8:] for part in both], cells).matrix()

    def vectors(matrix):
        rows = find_rows(matrix.table, hash_words([documents[7].text]).hashes)
        spans = [slice(*matrix.starts[row : row + 2]) if row >= 0 else slice(0) for row in rows]
        return [(matrix.places[span].tolist(), matrix.lifts[span].tolist()) for span in spans]

    assert vectors(subtracted) == vectors(never)
    assert vectors(subtracted)[-1] == ([], [])


def test_a_class_with_no_cell_is_searched_once_it_has_documents():
    model = SimpleNamespace(id="0" * 16, classes=tuple(map(str, range(100_000))))
    documents = [
        Document("", labelled_ordinal(model, rank), "", f"word{rank}") for rank in (0, 70_000, 80_000)
    ]
    scales, cutter = UsualLengths.of(documents), CellCutter(model, 3)
    tallies = [part for one in documents for part in scales.tally([one] * 40, cutter.cell_of(one))]
    cells = cutter.finish()
    assert cells.ranks.tolist() == [0, 70_000, 80_000, 99_999]
    policies = {Length.VAGUE: Policy([1.0] * FEATURES, 0.0, [Point(1.0, 1.0, 1.0, 0.5)])}
    router = Router(model.classes, 120, 120, True, cells, CellCounts(tallies, cells).matrix(), policies)

    def skips_it(outgrown):
        route = router.route("word0", Circumstances(0.95, outgrown=outgrown))
        return any(start <= labelled_ordinal(model, 75_000) < end for start, end in route.skipped)

    assert skips_it(None)
    assert not skips_it(np.arange(100_000) == 75_000)
