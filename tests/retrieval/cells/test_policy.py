from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from classmark.retrieval.cells.policy import choose, outline

CELLS = st.lists(st.tuples(st.floats(0.01, 1), st.floats(0.01, 1), st.booleans()), min_size=1, max_size=7)


def columns(cells):
    in_cells, shares, flags = map(np.array, zip(*cells, strict=True))
    return (in_cells / in_cells.sum()).astype(np.float32), (shares / shares.sum()).astype(np.float32), flags


@given(CELLS, st.floats(0.1, 1.5), st.floats(0, 0.3))
def test_the_choice_is_the_best_of_all_that_hold_the_needed_cells(cells, price, run_cost):
    in_cells, shares, needed = columns(cells)

    def worth(chosen):
        runs = np.count_nonzero(np.diff(chosen.astype(int), prepend=0) == 1)
        return (in_cells - price * shares)[chosen].sum() - price * run_cost * runs

    (chosen,) = choose(in_cells, shares, needed, np.array([100.0]), run_cost, price, 0.0)
    best = max(worth(np.array(one) | needed) for one in product([False, True], repeat=len(cells)))
    assert chosen[needed].all()
    assert worth(chosen) >= best - 1e-5


@given(CELLS, st.floats(0.5, 0.95))
def test_no_price_leaves_a_route_under_the_least_mass(cells, mass):
    in_cells, shares, _ = columns(cells)
    chosen = choose(
        in_cells, shares, np.zeros(len(cells), bool), np.array([50.0, 2.0, 0.1]), 0.01, 20.0, mass
    )
    assert (chosen @ in_cells >= mass - 1e-5).all()


@given(CELLS)
def test_skipped_runs_cover_exactly_the_cells_not_chosen(cells):
    in_cells, shares, chosen = columns(cells)
    edges, ranks = np.arange(len(cells) + 1) * 10, np.arange(len(cells), dtype=np.int32)
    turns, classes, _ = outline(chosen, edges, ranks, shares, in_cells)
    skipped = {ordinal // 10 for start, end in turns.reshape(-1, 2) for ordinal in range(start, end)}
    assert skipped == set(np.flatnonzero(~chosen))
    assert set(classes) == set(np.flatnonzero(chosen))
    assert (np.diff(turns) > 0).all()
