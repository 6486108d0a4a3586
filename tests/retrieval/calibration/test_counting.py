import numpy as np

from classmark.engine.text.keyword_table import find_rows
from classmark.engine.text.tokeniser import hash_words
from classmark.mappings.document.ordinal import class_span, first_ordinal, labelled_ordinal, ordinals
from classmark.retrieval.calibration.counting import CellCounts, CellCutter, Document, UsualLengths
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
