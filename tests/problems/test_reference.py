import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction

import flint
import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kappa2
from helpers import agree, exact, fraction_fit, fractions
from kappa2_problems.families.cases import make_case
from kappa2_problems.reference.conditioning import conditioning
from kappa2_problems.reference.crosscheck import plain_reference

ROUTES = [kappa2.reference, plain_reference]


def assert_true_fit(route, X, y, weights=None):
    found = route(X, y, weights)
    coef, rss, rank, inverse = fraction_fit(X, y, weights)
    assert found.rank == rank
    assert agree([*found.coef, found.rss], [*coef, rss])
    df = (len(y) if weights is None else np.count_nonzero(weights)) - rank
    if df:
        assert agree([exact(se) ** 2 for se in found.se], inverse.diagonal() * rss / df)
    else:
        assert all(map(mpmath.isnan, found.se))


@st.composite
def problems(draw):
    """Small integers, which make ties, zeros and dependences common, disturbed and rescaled."""
    n, p = draw(st.integers(1, 7)), draw(st.integers(1, 4))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    Z = rng.integers(-1, 3, (n, p + 1)).astype(float)
    if draw(st.booleans()):
        Z[:, rng.integers(p + 1)] = Z @ rng.integers(-1, 2, p + 1)
    Z += rng.normal(size=Z.shape) * draw(st.sampled_from([0, 0, 1e-15, 1e-40, 1]))
    reach = draw(st.sampled_from([0, 30, 480]))
    Z = np.ldexp(
        Z, rng.integers(-reach, reach + 1, p + 1) + rng.integers(-reach, reach + 1, (n, 1)) * draw(st.booleans())
    )
    weights = np.append(1, np.ldexp(rng.integers(0, 3, n - 1) * 0.1, rng.integers(-reach, reach + 1, n - 1)))
    return Z[:, :p], Z[:, p], draw(st.sampled_from([None, weights]))


@pytest.mark.parametrize("route", ROUTES)
@settings(max_examples=80)
@given(problems())
def test_both_routes_agree_with_fractions(route, problem):
    assert_true_fit(route, *problem)


@pytest.mark.parametrize("log10_kappa", [0, 12, 20])
@pytest.mark.parametrize("shape", [(60, 12), (6, 9)])
def test_the_routes_agree_on_graded_problems(shape, log10_kappa):
    problem = make_case("graded", shape, log10_kappa=log10_kappa).build()
    fast, plain = (route(problem.X, problem.y) for route in ROUTES)
    assert fast.rank == plain.rank
    assert agree([*fast.coef, fast.rss], [*plain.coef, plain.rss])


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[0, 1], [1, 0], [1, 1]], [1, 2, 4]),
        ([[0, 0], [0, 0], [0, 0]], [1, 2, 3]),
        ([[1, 2], [3, 4], [5, 7]], [0, 0, 0]),
        ([[3, 1], [3, 2], [3, 7]], [1, 1, 1]),  # a zero coefficient and a zero RSS, with a third that no float holds
        ([[1.7e308, 5e-324], [-1.7e308, 1e-323], [5e-324, 0.0]], [1.0, 1e308, 5e-324]),
        ([[1.0, 2**60], [1.0, 2**60 + 1], [1.0, 2**60 + 3]], [1, 2, 2]),
        (np.array([[1, 2**60], [1, 2**60 + 1], [1, 2**60 + 3]]), np.array([True, False, True])),
        ([[Fraction(1, i + j + 1) for j in range(14)] for i in range(16)], [1] * 16),
        ([[1, Decimal("0.1")], [1, Decimal("0.2")], [1, Decimal("0.3")]], ["0.3", "0.6", "0.9"]),
        ([[1, 1], [1, 1 + Fraction(1, 10**400)], [1, 1]], [1, 2, 3]),
        (np.float32([[1, 0.1], [1, 0.2], [1, 0.4]]), np.float32([0.1, 0.7, 0.3])),
    ],
)
def test_awkward_input(route, X, y):
    assert_true_fit(route, X, y)


def test_long_doubles_and_mpmath_numbers_are_not_rounded():
    third = np.longdouble(1) / 3
    assert agree(kappa2.reference(np.array([[third]]), [1]).coef, [1 / Fraction(*third.as_integer_ratio())])
    with mpmath.workdps(60):
        precise = mpmath.mpf(1) / 3
    assert agree(kappa2.reference([[precise]], [1]).coef, [3])


def test_predictions_are_proven_through_cancellation():
    problem = make_case("hilbert", (14, 12), noise=1).build()
    coef = fraction_fit(problem.X, problem.y)[0]
    assert agree(kappa2.reference(problem.X, problem.y).predict(problem.X), fractions(problem.X) @ coef)


def test_the_callers_precision_neither_matters_nor_changes():
    with mpmath.workdps(5), flint.ctx.workprec(20), ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda k: kappa2.reference([[k]], [1]).coef[0], range(1, 60)))
        assert (mpmath.mp.dps, flint.ctx.prec) == (5, 20)
    assert all(isinstance(value, mpmath.mpf) for value in found)
    assert agree(found, [Fraction(1, k) for k in range(1, 60)])


def test_a_reference_survives_pickling_and_later_edits_to_the_data():
    X = np.array([[3.0], [6.0]])
    reference = kappa2.reference(X, [1, 2])
    X[:] = 1
    assert agree(reference.coef, [Fraction(1, 3)])
    assert agree(pickle.loads(pickle.dumps(reference)).coef, [Fraction(1, 3)])


@pytest.mark.parametrize(("family", "shape"), [("hilbert", (16, 13)), ("dummy-trap", (20, 6)), ("wide", (3, 6))])
def test_kappa_agrees_with_a_high_precision_svd(family, shape):
    X = make_case(family, shape).build().X * 2.0 ** (-9 * np.arange(shape[1]))
    reference = kappa2.reference(X, X[:, 0])
    found = conditioning(reference)
    with mpmath.workdps(120):
        raw = mpmath.matrix(X.tolist())
        unit = raw * mpmath.diag([1 / mpmath.norm(raw.column(j)) for j in range(raw.cols)])
        for matrix, kappa in [(raw, found.kappa), (unit, found.kappa_scaled)]:
            sigma = mpmath.svd_r(matrix, compute_uv=False)
            assert kappa == pytest.approx(float(sigma[0] / sigma[reference.rank - 1]), rel=1e-9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1], [np.nan]], [1, 2]), "X has NaN at row 1, column 0"),
        (([[1], [2]], [np.inf, 2]), "y has inf at row 0"),
        (([[1], [Decimal("NaN")]], [1, 2]), "row 1, column 0"),
        (([[1], [mpmath.inf]], [1, 2]), "row 1, column 0"),
        (([[1], [None]], [1, 2]), "X has None at row 1"),
        (([[1], ["two"]], [1, 2]), "X has 'two' at row 1"),
        (([[1], [2]], [1, 2, 3]), "each of the 2 rows"),
        (([1, 2], [1, 2]), "two dimensions"),
        (([[1, 2], [3]], [1, 2]), "differ in length"),
        ((np.empty((0, 3)), []), "X is empty"),
        (([[1j], [2]], [1, 2]), "real numbers"),
        ((np.ma.masked_equal([[1], [2]], 2), [1, 2]), "masked"),
        (([[1], [2]], [1, 2], [1, -1]), "negative value, -1.0, at row 1"),
        (([[1], [2]], [1, 2], [0, 0]), "weights are zero"),
        (([[1], [2]], [1, 2], None, "gausian"), "Did you mean 'gaussian'"),
        ((np.ones((1, 2001)), [1]), "limit is 2,000"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(kappa2.InputError, match=message):
        kappa2.reference(*arguments)


def test_tall_data_is_not_copied_and_an_edit_cannot_give_a_wrong_value():
    X = np.random.default_rng(0).integers(1, 9, (300_000, 4)).astype(float)
    y = X[:, 0] * 3
    tracemalloc.start()
    kept, edited = kappa2.reference(X, y), kappa2.reference(X, y)
    assert kept.coef == (3, 0, 0, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes
    assert kept.r2 == 1
    X[:, 1] = 1
    assert (edited.coef, kept.sst) == (kept.coef, y @ y)
    with pytest.raises(kappa2.InputError, match="has been changed"):
        float(edited.sst)
