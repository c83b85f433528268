import numpy as np
import pytest
from flint import arb, arb_mat, ctx, fmpq_mat

import kappa2
from helpers import agree, fraction_fit
from kappa2_problems.exact import refinement
from kappa2_problems.exact.gram import gram
from kappa2_problems.exact.integers import to_flint
from kappa2_problems.exact.refinement import precondition, refinements
from kappa2_problems.families.cases import make_case


@pytest.fixture(autouse=True)
def _at_any_width(monkeypatch):
    monkeypatch.setattr(refinement, "LEAST_COLUMNS", 1)


@pytest.mark.parametrize("log10_kappa", [0, 6, 12, 15, 17, 20])
def test_the_balls_of_every_step_hold_the_rational_solution(log10_kappa):
    for draw in range(8):
        rng = np.random.default_rng(draw)
        problem = make_case("graded", (20, 1 + draw), log10_kappa=log10_kappa, residual=draw % 2, draw=draw).build()
        X = np.ldexp(problem.X, rng.integers(-600, 600, 1 + draw))
        weights = [None, rng.uniform(0, 3, 20), 10 ** rng.uniform(-12, 12, 20) * (np.arange(20) > 1)][draw % 3]
        G, preconditioner = gram(X, problem.y, weights), precondition(X, weights)
        assert preconditioner or log10_kappa > 15 or draw % 3 == 2
        if preconditioner:
            left, right = to_flint(G.ints[:-1, :-1]), to_flint(G.ints[:-1, -1:])
            with ctx.workprec(320):
                steps = list(refinements(arb_mat(left), arb_mat(right), arb(G.flint_unit), preconditioner))
            with ctx.workprec(2000):
                exact = arb_mat(fmpq_mat(left).solve(fmpq_mat(right)))
                assert all(step.overlaps(exact) for step in steps)
            assert min(ball.rel_accuracy_bits() for ball in steps[-1].entries()) > 150


def test_nothing_is_claimed_of_a_short_rank():
    for draw in range(30):
        X = make_case("combination", (30, 6), draw=draw).build().X
        assert precondition(X, None) is None
        assert precondition(X, np.random.default_rng(draw).uniform(0, 9, 30)) is None


def test_a_zero_is_still_exact():
    assert kappa2.reference([[3.0, 1], [3, 2], [3, 7]], [3.0, 3, 3]).coef == (1, 0)


@pytest.mark.parametrize("dependent", [0, 1, 3, 9])
def test_a_refined_fit_of_any_rank_is_that_of_plain_fractions(dependent):
    rng = np.random.default_rng(dependent)
    X = rng.integers(-99, 99, (14, 5)) * np.ldexp(1.0, [0, 9, -9, 20, 0])
    X = np.column_stack([X, X @ rng.integers(-2, 3, (5, dependent))])[:, rng.permutation(5 + dependent)]
    y, weights = rng.normal(size=14), rng.uniform(0, 2, 14)
    coef, rss, rank, inverse = fraction_fit(X, y, weights)
    found = kappa2.reference(X, y, weights)
    assert found.rank == rank == 5
    assert agree([*found.coef, found.rss, *np.ravel(found.cov)], [*coef, rss, *np.ravel(inverse * rss / 9)])
