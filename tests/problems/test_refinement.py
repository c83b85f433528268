import numpy as np
import pytest
from flint import arb, ctx, fmpq_mat

from kappa2_problems.exact import refinement
from kappa2_problems.exact.gram import gram
from kappa2_problems.exact.integers import to_flint
from kappa2_problems.exact.refinement import precondition, refine
from kappa2_problems.families.cases import make_case


@pytest.fixture(autouse=True)
def _at_any_width(monkeypatch):
    monkeypatch.setattr(refinement, "LEAST_COLUMNS", 1)


@pytest.mark.parametrize("log10_kappa", [0, 6, 12, 13, 14, 15, 17])
@pytest.mark.parametrize("bits", [3, 120])
def test_the_balls_hold_the_rational_solution(log10_kappa, bits, monkeypatch):
    monkeypatch.setattr(refinement, "PROVEN_BITS", bits)  # wide balls test the bound where it is tight
    for draw in range(8):
        rng = np.random.default_rng(draw)
        problem = make_case("graded", (20, 1 + draw), log10_kappa=log10_kappa, residual=draw % 2, draw=draw).build()
        X = np.ldexp(problem.X, rng.integers(-200, 200, 1 + draw))
        weights = rng.uniform(0, 3, 20) if draw % 3 else None
        G, preconditioner = gram(X, problem.y, weights), precondition(X, weights)
        balls = preconditioner and refine(G, preconditioner)
        assert balls or log10_kappa > 12
        if balls:
            exact = fmpq_mat(to_flint(G.ints[:-1, :-1])).solve(fmpq_mat(to_flint(G.ints[:-1, -1:])))
            with ctx.workprec(2000):
                assert all(ball.overlaps(arb(value)) for ball, value in zip(balls, exact.entries(), strict=True))


def test_nothing_is_claimed_of_a_short_rank_or_a_zero():
    assert all(precondition(make_case("combination", (30, 6), draw=k).build().X, None) is None for k in range(30))
    X = np.array([[3.0, 1], [3, 2], [3, 7]])
    assert refine(gram(X, np.ones(3)), precondition(X, None)) is None
