import copy
import pickle
import subprocess
import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest

from classmark.engine.arrays import handle_on, zeros
from classmark.engine.compiled import inline, kernel


class Inner(NamedTuple):
    share: np.float32
    is_on: bool


class Outer(NamedTuple):
    grid: np.ndarray
    inner: Inner
    count: int
    written: np.ndarray


def ours(function):
    function.__module__ = "classmark.engine.compiled"  # the decorators take only classmark's own functions
    return function


@inline
@ours
def corner(outer):
    return outer.grid[-1, 1] * outer.inner.share


@kernel
@ours
def read_and_write(outer):
    outer.written[1] = outer.count
    return corner(outer), outer.inner.is_on, outer.grid.shape, outer.grid.size


@kernel
@ours
def blank(length):
    return zeros(length, np.int16)


def test_a_kernel_finds_every_kind_of_field_through_a_handle():
    written = np.zeros(2, np.int32)
    handle = handle_on(
        Outer(np.arange(6, dtype=np.int8).reshape(2, 3), Inner(np.float32(0.5), True), -7, written)
    )
    assert read_and_write(handle) == (2.0, True, (2, 3), 6)
    assert written.tolist() == [0, -7]


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_of_a_handle_leads_to_its_own_arrays(copied):
    written = np.zeros(2, np.int32)
    outer = Outer(np.ones((2, 3), np.int8), Inner(np.float32(0.5), True), 4, written)
    handle, its_own = copied((handle_on(outer), written))
    read_and_write(handle)
    assert (written.tolist(), its_own.tolist()) == ([0, 0], [0, 4])


def test_a_handle_refuses_an_array_with_gaps():
    with pytest.raises(ValueError, match="contiguous"):
        handle_on(Outer(np.ones((2, 4), np.int8)[:, ::2], Inner(np.float32(0), True), 0, np.zeros(2)))


def test_a_kernel_makes_zeros_and_refuses_a_negative_length():
    assert [blank(length).tolist() for length in (0, 3)] == [[], [0, 0, 0]]
    with pytest.raises(ValueError, match="length"):
        blank(-1)


def test_the_users_own_numba_code_is_compiled_as_usual(model):
    model.classify(["orbit"])
    theirs = numba.njit(lambda count: min(np.ones(count).sum(), 9))
    assert theirs(3) == 3
    assert type(theirs.overloads[numba.int64,].library).__module__.startswith("numba.")


def test_a_kernel_from_the_cache_does_without_the_compilers_libraries(model, tmp_path):
    model.classify(["orbit"])
    model.save(tmp_path / "m")
    script = (
        "import sys, classmark; print(*classmark.Model.load(sys.argv[1]).classify(['garlic']).primary,"
        "'scipy.linalg' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "m"]).split() == [
        b"food",
        b"False",
    ]
