"""Faults at the edges of the references, and of grading in batches."""

import weakref
from fractions import Fraction

import numpy as np
import pytest

import kappa2
from helpers import agree, by_quantity, case_of, fraction_fit
from kappa2.runner.grade import grade, grade_batch
from kappa2.solvers import Solver
from kappa2_problems.exact.rank import FIRST_PRIME
from kappa2_problems.families.cases import make_case
from kappa2_problems.model import Problem

SINGLETON = Problem(np.array([[1, 0], [1, 0], [1, 0], [1, 0], [1, 1.0]]), np.array([1, 2, 4, 8, 3.0]))
ONE_OFF_THE_LINE = Problem(np.vander(np.arange(5.0), 2), np.array([0, 1, 2, 3, 9.0]))
CASES = [make_case("graded", (10, 3), log10_kappa=kappa) for kappa in (1, 2, 3)]


@pytest.mark.parametrize(
    ("problem", "name"),
    [
        *((SINGLETON, name) for name in ("studentized", "studentized_external", "cooks", "dffits")),
        *((ONE_OFF_THE_LINE, name) for name in ("studentized_external", "dffits")),
    ],
)
@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (1.5, "silent")])
def test_an_undefined_row_leaves_the_others_judged(problem, name, factor, verdict):
    def solve(X, y):
        exact = kappa2.reference(X, y)
        return kappa2.Fit(np.array(exact.coef, float), **{name: factor * np.asarray(getattr(exact, name), float)})

    (solved,) = grade(case_of(problem), [Solver(solve, "solve")]).solves
    assert by_quantity(solved)[name].verdict == verdict


def test_a_batch_does_not_keep_a_solvers_workspace():
    """It would count against the memory limit of the solver's later calls."""
    workspaces, alive = [], []

    def solve(X, y):
        alive.append(sum(workspace() is not None for workspace in workspaces))
        work = np.zeros(100)
        work[:3] = np.linalg.lstsq(X, y, rcond=None)[0]
        workspaces.append(weakref.ref(work))
        return work[:3]

    grade_batch(CASES, [Solver(solve, "solve")])
    assert alive == [0, 0, 0]


def test_a_batch_copies_factors_of_any_type():
    rows = [[0.0] * 3 for _ in range(10)]

    def solve(X, y):
        Q, R = np.linalg.qr(X)
        for row, values in zip(rows, Q.tolist(), strict=True):
            row[:] = values
        return kappa2.Fit(np.linalg.solve(R, Q.T @ y), Q=rows, R=R)

    solvers = [Solver(solve, "solve")]
    alone, together = [grade(case, solvers) for case in CASES], grade_batch(CASES, solvers)
    for results in (alone, together):
        assert [by_quantity(result.solves[0])["factorisation"].verdict for result in results] == ["pass"] * 3


def test_rows_with_an_exact_weight_past_the_largest_float():
    X, y, weights = np.array([[1], [2], [3]]), np.array([1, 2, 4]), np.array([Fraction(10**400), 1, 1])
    coef, _, _, inverse = fraction_fit(X, y, weights)
    exact = kappa2.reference(X, y, weights=weights)
    assert agree(exact.residuals, y - X @ coef)
    assert agree(exact.leverage, weights * X[:, 0] ** 2 * inverse[0, 0])


def test_an_unlucky_prime_keeps_the_order_of_the_columns():
    assert kappa2.reference([[FIRST_PRIME, 1], [FIRST_PRIME, 1]], [1, 2]).sequential_ss == (4.5, 0)
