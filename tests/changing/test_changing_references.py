from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from flint import fmpq
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import kappa2
from helpers import agree, exact, fraction_fit, fractions, pseudo_inverse
from kappa2 import InputError
from kappa2_problems.families.cases import make_case
from kappa2_problems.reference import lasso
from kappa2_problems.reference.constrained import constrained_reference
from kappa2_problems.reference.huber import huber_reference
from kappa2_problems.reference.lasso import is_optimal, lasso_reference
from kappa2_problems.reference.pcr import pcr_reference
from kappa2_problems.reference.plain_penalised import plain_constrained, plain_lasso, plain_pcr
from kappa2_problems.reference.ridge import ridge_reference
from kappa2_problems.reference.stepwise import stepwise_reference
from kappa2_problems.reference.updating import updating_reference

X3, Y3 = np.eye(3), [3.0, -2.0, 0.5]


def small(*shape):
    """Small integers, so that ties, zeros and dependences are common."""
    return arrays(np.int64, shape, elements=st.integers(-3, 3), fill=st.nothing())


def build(family, shape, **parameters):
    problem = make_case(family, shape, **parameters).build()
    return problem.X, problem.y, problem.needs


def test_answers_known_in_closed_form():
    assert lasso_reference(X3, Y3, 1).coef == (2, -1, 0)
    assert ridge_reference(X3, Y3, 1).coef == (1.5, -1, 0.25)
    assert pcr_reference(np.diag([4, 4, 1]), Y3, 2).coef == (0.75, -0.5, 0)
    summing = constrained_reference(X3, Y3, [1, 1, 1], 0)
    assert (summing.coef, summing.rss, summing.multipliers) == ((2.5, -2.5, 0), 0.75, (0.5,))
    location = huber_reference(np.ones((5, 1)), [-1, 0, 0, 1, 1e300], threshold=2)
    assert (location.coef, location.outliers) == ((0.5,), [4])


@pytest.mark.parametrize("shape", [(12, 4), (3, 5)])
def test_ridge_agrees_with_fractions(shape):
    X, y, _ = build("ridge", shape, log10_kappa=14)
    A, penalty = fractions(X), Fraction("1e-25")
    expected = pseudo_inverse(A.T @ A + penalty * np.eye(shape[1], dtype=int)) @ (A.T @ fractions(y))
    assert agree(ridge_reference(X, y, "1e-25").coef, expected)


def test_constraints_agree_with_mpmath_and_may_repeat():
    X, y, needs = build("constrained", (12, 6), log10_kappa_c=13, log10_kappa=12, conflict=1, residual=1)
    C, d = needs["C"], needs["d"]
    expected = plain_constrained(X, y, C, d)
    assert agree(constrained_reference(X, y, C, d).coef, expected)
    assert agree(constrained_reference(X, y, np.vstack([0 * C, 2 * C, C]), [*0 * d, *2 * d, *d]).coef, expected)


def test_constraints_can_settle_what_the_data_does_not():
    groups = np.column_stack([np.ones(4), [1, 1, 0, 0], [0, 0, 1, 1]])
    assert constrained_reference(groups, [1, 3, 5, 7], [0, 1, 1], 0).coef == (4, -2, 2)
    assert constrained_reference(groups, [1, 3, 5, 7], X3, Y3).coef == tuple(Y3)


@pytest.mark.parametrize("log10_gap", [0, 15])
def test_pcr_agrees_with_mpmath_however_small_the_gap(log10_gap):
    X, y, needs = build("pcr", (16, 6), log10_kappa=5, log10_gap=log10_gap, residual=1)
    found = pcr_reference(X, y, **needs)
    assert agree(found.coef, plain_pcr(X, y, **needs))
    assert np.array(found.singular_values, float) == pytest.approx(np.linalg.svd(X)[1], rel=1e-8)
    assert agree(pcr_reference(X, y, 6).coef, kappa2.reference(X, y).coef)


def test_pcr_tells_a_gap_of_one_bit_from_a_tie():
    assert pcr_reference(np.diag([1, 1 + 2**-52]), [1, 1], 1).gap == 2**-52


@settings(max_examples=60)
@given(st.sampled_from([2, 5]).flatmap(lambda n: st.tuples(small(n, 3), small(n))), st.integers(0, 6))
def test_the_lasso_is_the_best_of_all_sign_patterns(data, penalty):
    X, y = map(fractions, data)

    def objective(coef):
        return (y - X @ coef) @ (y - X @ coef) / 2 + penalty * abs(coef).sum()

    def stationary(signs):
        A = X * abs(signs)
        return pseudo_inverse(A.T @ A) @ (A.T @ y - penalty * signs)

    candidates = [stationary(np.array(signs)) for signs in product([-1, 0, 1], repeat=3)]
    found, best = lasso_reference(*data, penalty), min(candidates, key=objective)
    assert agree([found.objective], [objective(best)])
    assert not found.unique or agree(found.coef, best)


@pytest.mark.parametrize("shape", [(30, 10), (6, 12)])
def test_a_guess_in_floats_changes_no_lasso(monkeypatch, shape):
    X, y, needs = build("lasso", shape, log10_penalty=-2, log10_kappa=2)
    found = lasso_reference(X, y, **needs)
    signs = np.sign(np.array(found.coef, float))
    assert agree(found.coef, plain_lasso(X, y, needs["penalty"], signs))
    assert lasso._rough_signs(X, y, needs["penalty"]) == {j: signs[j] for j in found.active}
    for guess in ({}, dict.fromkeys(range(shape[1]), 1), {j: -int(signs[j]) for j in found.active}):
        monkeypatch.setattr(lasso, "_rough_signs", lambda *_, guess=guess: guess)
        assert lasso_reference(X, y, **needs).coef == found.coef


@pytest.mark.parametrize("power", [0, -1000, 1000])
def test_a_lasso_that_floats_cannot_guess(power):
    X = np.column_stack([np.eye(8), np.zeros(8)]) * 2.0**power
    assert lasso_reference(X, np.arange(8.0) * 2.0**power, Fraction(2) ** (2 * power)).coef == (0, *range(7), 0)
    assert lasso_reference(X, np.zeros(8), 0).coef == (0,) * 9


def test_the_lassos_check_rejects_near_misses_and_uniqueness_is_not_assumed():
    gram = kappa2.reference(X3, Y3).gram
    assert is_optimal(gram, [2, -1, 0], 1)
    for wrong in ([2 + fmpq(1, 10**60), -1, 0], [2, 0, 0], [4, -1, 0], [2, -1, fmpq(-1, 2)]):
        assert not is_optimal(gram, wrong, 1)
    assert lasso_reference(X3, Y3, 1).unique
    assert not lasso_reference(X3[:, [0, 0]], Y3, 1).unique


@pytest.mark.parametrize(
    "parameters", [{}, {"log10_outlier": 15}, {"log10_kappa": 14, "noise": 1e-9}, {"noise": 1e-12, "dtype": "float32"}]
)
def test_huber_solves_its_equations_in_fractions(parameters):
    X, y, needs = build("huber", (40, 3), **parameters)
    found, cut = huber_reference(X, y, **needs), exact(needs["threshold"]) * exact(needs["scale"])
    A, b, r = fractions(X), fractions(y), fractions(found.residuals)
    inside = abs(r) <= cut
    pull = A[~inside].T @ np.sign(r[~inside]) * cut
    coef = pseudo_inverse(A[inside].T @ A[inside]) @ (A[inside].T @ b[inside] + pull)
    assert not (A.T @ np.clip(b - A @ coef, -cut, cut)).any()
    assert agree(found.coef, coef)
    assert found.outliers == np.flatnonzero(~inside).tolist() != []


@settings(max_examples=30)
@given(small(6, 3), small(6), st.lists(st.integers(0, 8), min_size=1, max_size=12))
def test_every_checkpoint_is_the_fit_of_what_is_in(X, y, toggles):
    rows, columns, script, expected = set(), {0, 1, 2}, [], []
    for at, toggle in enumerate(toggles):
        noun, present, index = ("rows", rows, toggle) if toggle < 6 else ("columns", columns, toggle - 6)
        script.append((f"{'drop' if index in present else 'add'}_{noun}", [index]))
        present ^= {index}
        if rows and columns and at % 3 != 1:
            script.append(("fit", []))
            expected.append(fraction_fit((X * [j in columns for j in range(3)])[list(rows)], y[list(rows)]))
    assume(expected)
    for point, (coef, rss, *_) in zip(updating_reference(X, y, script), expected, strict=True):
        assert agree([*point.coef, point.fit.rss], [*coef, rss])


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_stepwise_agrees_with_refitting_every_candidate(direction):
    X, y, _ = build("stepwise", (17, 4), log10_kappa=9, residual=0.1, ties="exact")
    found, active = stepwise_reference(X, y, direction, 3), set(range(4) if direction == "backward" else ())

    def fit(columns):
        return fraction_fit(X * [j in columns for j in range(4)], y)

    for chosen, change, tied in zip(found.chosen, found.rss_changes, found.tied, strict=True):
        after = {j: fit(active ^ {j})[1] for j in range(4) if (j in active) == (direction == "backward")}
        assert tied == [j for j in after if after[j] == min(after.values())]
        assert agree([change], [abs(after[chosen] - fit(active)[1])])
        active ^= {chosen}
    assert [0, 1] in found.tied
    assert agree(found.coef, fit(active)[0])


@pytest.mark.parametrize(
    ("reference", "solvers", "X", "settings", "message"),
    [
        (ridge_reference, "ridge-qr ridge-svd ridge-cholesky", X3, [-1], "penalty must be zero or positive, not -1"),
        (ridge_reference, "ridge-qr", X3, [[1, 2]], "one number"),
        (lasso_reference, "lasso-qr", X3, [-1e-9], "penalty must be zero or positive"),
        (lasso_reference, "lasso-qr", X3, [np.nan], "penalty has NaN"),
        (constrained_reference, "null-space gglse weighting kkt", X3, [[[1, 1, 0], [2, 2, 0]], [1, 3]], "inconsistent"),
        (constrained_reference, "null-space", X3, [[0, 0, 0], 1], "inconsistent"),
        (constrained_reference, "gglse", X3, [[1, 1], 1], "3 columns"),
        (constrained_reference, "gglse", X3, [X3, [1, 1]], "one value for each of the 3 rows"),
        (constrained_reference, "", np.ones((3, 3)), [[1, 0, 0], 1], "not unique"),
        (pcr_reference, "pcr-svd pcr-eigen", [[3, 4, 0], [-4, 3, 0], [0, 0, 1]], [1], "tied"),
        (pcr_reference, "pcr-svd pcr-eigen", X3, [4], "from 1 to 3"),
        (pcr_reference, "", np.ones((3, 3)), [2], "rank 1"),
        (huber_reference, "irls-huber", X3, [1, 0], "scale must be positive"),
        (huber_reference, "", [[1], [1], [0]], [1, 1], "No unique Huber fit"),
        (stepwise_reference, "stepwise-qr stepwise-sweep", X3, ["forwards", 1], "Did you mean 'forward'"),
        (stepwise_reference, "stepwise-qr", X3, ["backward", 3], "from 0 to 2"),
        (updating_reference, "update-q update-rls", X3, [[("drop_rows", [1])]], "drop_row 1: it is not in"),
        (updating_reference, "update-block", X3, [[("add_rows", [1, 1])]], "in already"),
        (updating_reference, "update-givens", X3, [[("add_rows", [3])]], "from 0 to 2"),
        (updating_reference, "update-givens", X3, [[("add_rows", [0])]], "nothing to return"),
        (updating_reference, "update-givens", X3, [[("fit", [])]], "fits no rows"),
        (updating_reference, "update-givens", X3, [["fit"]], "must be a pair"),
    ],
)
def test_references_and_algorithms_name_bad_input(reference, solvers, X, settings, message):
    for function in [reference, *map(kappa2.get_solver, solvers.split())]:
        with pytest.raises(InputError, match=message):
            function(X, Y3, *settings)
