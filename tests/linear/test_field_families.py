"""Each field family has the property that it claims, and the invariance checks catch what they name."""

import numpy as np
import pytest
from scipy import sparse

import kappa2
from helpers import by_quantity, graded
from kappa2 import solver
from kappa2_problems.families.cases import make_case
from kappa2_problems.model import STORAGES
from kappa2_problems.reference.linear import LinearReference

HOUSEHOLDER = kappa2.get_solver("householder")


def build(family, shape=(40, 4), **parameters):
    problem = make_case(family, shape, **parameters).build()
    return problem, kappa2.reference(problem.X, problem.y, problem.weights)


def kappas(X):
    return np.log10([np.linalg.cond(X), np.linalg.cond(X / np.linalg.norm(X, axis=0))])


@pytest.mark.parametrize("grade", [3, 6, 10])
def test_each_parameter_grades_what_it_names(grade):
    raw, scaled = kappas(build("mixed-units", log10_ratio=grade)[0].X)
    assert grade < raw < grade + 1.5
    assert scaled < 2
    time = build("offset", log10_offset=grade, clock="seconds")[0].X[:, 1]
    assert (time.mean(), np.ptp(time)) == pytest.approx((1.75e9, 1.75e9 / 10**grade), rel=1e-5)
    y = build("offset", log10_offset=grade, within="y")[0].y
    assert 0.1 < y.std() / y.mean() * 10**grade < 10
    problem, exact = build("near-perfect", log10_signal=grade)
    assert 0.7 < float(exact.rss) ** 0.5 / np.linalg.norm(problem.y) * 10**grade <= 1.01
    assert 1 < float(1 - max(build("leverage", log10_distance=grade / 2)[1].leverage)) * 10**grade < 100
    weights = build("stiff", log10_ratio=grade)[0].weights
    assert (weights > 10 ** (grade - 0.5) * weights.min()).sum() == 2
    weights = build("integer-weights", (400, 2), largest=grade)[0].weights
    assert (weights.dtype.kind, weights.min(), weights.max()) == ("i", 1, grade)
    assert build("zero-weights", share=grade / 20)[1].df_resid == 40 - 2 * grade - 4


@pytest.mark.parametrize("log10_tail", [5, 100, 400])
def test_the_tail_is_as_far_out_as_asked(log10_tail):
    assert 1e-2 < build("tail", (80, 3), log10_tail=log10_tail)[1].p[-1] * 10**log10_tail < 1


def test_polynomials_and_trends_are_exact_whole_numbers():
    assert build("polynomial", (36, 4), start=1990)[0].X[1].tolist() == [1, 1991, 1991**2, 1991**3]
    problem, exact = build("trend", (2000, 2), dtype="float32")
    assert problem.X[-1].tolist() == [1, 9995]
    assert [float(value) for value in exact.coef] == pytest.approx([500, 3], rel=1e-3)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_magnitude_reaches_both_ends_of_either_dtype(dtype):
    limits = np.finfo(dtype)
    assert limits.max / 4 < abs(build("magnitude", dtype=dtype, reach=1)[0].y).max() < limits.max
    problem = build("magnitude", dtype=dtype, reach=-1, scaled="X")[0]
    assert (abs(problem.X).max(), abs(problem.y).max()) == (limits.tiny / 2, 1)


def test_the_smallest_shapes():
    assert [make_case(name, (9, 4)).shape for name in ("one-row", "one-column", "square")] == [(1, 4), (9, 1), (4, 4)]


@pytest.mark.parametrize("layout", STORAGES)
def test_a_layout_holds_the_same_numbers(layout):
    problem = build("storage", layout=layout)[0]
    X, y = problem.stored()
    if sparse.issparse(X):
        assert (X.format, X.nnz < 0.8 * 160) == (layout, True)
        X = X.toarray()
    else:
        shown = {"fortran": X.flags.f_contiguous, "reversed": X.strides[0] < 0, "strided": X.strides[1] == 16}
        assert shown.get(layout, X.flags.c_contiguous)
        assert X.flags.writeable == (layout != "read-only")
    assert (X.tolist(), y.tolist()) == (problem.X.tolist(), problem.y.tolist())
    assert not np.shares_memory(X, problem.X)


def raw_memory(X, y):
    """As C code that ignores the strides would read it."""
    return HOUSEHOLDER(X.ravel(order="K").reshape(X.shape), y).coef


def in_place(X, y):
    X *= 2
    return 2 * HOUSEHOLDER(X, y).coef


def test_a_solver_is_failed_only_for_storage_that_it_claims():
    def outcomes(layout, *solvers):
        return [solve.outcome for solve in graded(make_case("storage", (40, 4), layout=layout), *solvers)]

    claiming = solver(lambda X, y: np.linalg.solve(X.T @ X, X.T @ y), conventions={"sparse": True})
    assert outcomes("csr", raw_memory, claiming) == ["unsupported", "refused"]
    assert outcomes("fortran", raw_memory, "householder") == ["silent", "pass"]
    declared = solver(in_place, conventions={"overwrites_input": True})
    assert outcomes("read-only", in_place, declared) == ["refused", "unsupported"]


def drifting(X, y, calls=[]):  # noqa: B006
    calls.append(None)
    return HOUSEHOLDER(X, y).coef * (1 + 1e-9 * len(calls))


def dense_only(X, y):
    return HOUSEHOLDER(X, y).coef * (1 + 1e-9 * sparse.issparse(X))


def gauss_seidel(X, y):
    coef = np.zeros(X.shape[1])
    for j, x in enumerate(X.T):
        coef[j] = x @ (y - X @ coef) / (x @ x)
    return coef


@pytest.mark.parametrize(
    ("function", "check"),
    [
        (lambda X, y: HOUSEHOLDER(X[1:], y[1:]).coef, "row_order"),
        (gauss_seidel, "column_order"),
        (lambda X, y: np.linalg.lstsq(X, y, rcond=1e-6)[0], "scaling"),
        (lambda X, y, weights: HOUSEHOLDER(X, y, weights**2).coef, "weights"),
        (solver(dense_only, conventions={"sparse": True}), "sparse"),
        (raw_memory, "layout"),
        (in_place, "input"),
    ],
)
def test_each_invariance_catches_its_own_fault(function, check):
    (solve,) = graded(make_case("invariance", (60, 4)), function)
    assert [record.quantity for record in solve.records if record.verdict != "pass"] == [f"invariance_{check}"]
    assert solve.outcome == "silent"


def test_a_second_call_must_agree_with_the_first():
    assert by_quantity(graded(make_case("invariance", (60, 4)), drifting)[0])["invariance_repeat"].verdict == "silent"


def test_invariances_run_at_half_a_million_rows_without_a_reference(monkeypatch):
    monkeypatch.delattr(LinearReference, "of")
    sound, faulty = graded(make_case("invariance", (500_000, 3)), "cholesky", lambda X, y: HOUSEHOLDER(X[:99], y[:99]))
    assert (sound.outcome, faulty.outcome) == ("pass", "silent")
