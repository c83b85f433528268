"""The fast arithmetic for rows, against plain fractions: each value must lie within the error that it claims."""

from fractions import Fraction
from operator import mul, sub, truediv

import numpy as np
import pytest
from flint import arb, arb_mat
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import exact, fractions
from kappa2_problems.exact.doubled import column_powers
from kappa2_problems.exact.forms import MOST_BITS, Factor
from kappa2_problems.exact.proof import precision
from kappa2_problems.exact.triples import ROUNDING, Triples


def values(triples):
    sums = fractions(triples.high) + fractions(triples.middle) + fractions(triples.low)
    return np.array([v and v * Fraction(2) ** int(k) for v, k in zip(sums, triples.power, strict=True)])


def balls(numbers):
    with precision(2000):
        return [arb(v.numerator) / v.denominator for v in numbers]


def drawn(rng, n, spread):
    """Half are random, and half have parts at the edge of a rounding."""
    edges = rng.choice([1, -1, 1 - 2.0**-53, 0.5, 2.0**-30, 0], (4, n))
    parts = fractions(np.where(rng.random(n) < 0.5, rng.uniform(-1, 1, (4, n)), edges))
    sums = 1 + sum(part / 2 ** (53 * k + 1) for k, part in enumerate(parts))
    scales = [int(rng.choice([-1, 1])) * Fraction(2) ** int(k) for k in rng.integers(-spread, spread + 1, n)]
    return Triples.of_balls(balls(sums * scales))


@pytest.mark.parametrize("spread", [0, 60, 5000])
@pytest.mark.parametrize("operation", [mul, truediv, sub])
def test_an_operation_errs_far_less_than_it_claims(operation, spread):
    rng = np.random.default_rng(spread)
    a, b = drawn(rng, 600, spread), drawn(rng, 600, spread)
    a = a * drawn(rng, 600, 0)  # so that one operand is the result of an operation
    found, expected = operation(a, b), operation(values(a), values(b))
    sizes = abs(values(a)) + abs(values(b)) if operation is sub else abs(expected)
    assert (abs(values(found) - expected) <= sizes * Fraction(ROUNDING) / 50).all()
    assert (abs(found.middle) <= 2.0**-52 * abs(found.high)).all()
    assert (abs(found.low) <= 2.0**-103 * abs(found.high)).all()


def test_a_root_errs_far_less_than_it_claims():
    a = drawn(np.random.default_rng(1), 600, 3000)
    a = a * a * Triples.of(np.tile([1, 2, 3], 200))
    assert (abs(values(a.sqrt()) ** 2 / values(a) - 1) <= Fraction(ROUNDING) / 50).all()


def test_a_difference_that_cancels_owns_up_to_it():
    third = Fraction(1, 3)
    gaps = np.array([Fraction(1, 7 * 2**k) for k in range(0, 200, 3)])
    found = Triples.of_balls(balls(third + gaps)) - balls([third])[0]
    useful = found.error < 2.0**-20
    assert (abs(values(found) / gaps - 1)[useful] <= fractions(found.error[useful])).all()
    assert useful[:40].all()
    assert not useful[45:].any()
    with pytest.raises(ArithmeticError, match="not proven"):
        list(found.mpfs())


def test_zero_stays_exact_and_dividing_by_it_gives_nan():
    zero, tiny = Triples.of(np.zeros(1)), Triples.of_balls(balls([Fraction(3, 2**9000)]))
    assert [exact(next(each.mpfs())) for each in (zero * tiny, zero / tiny, zero.sqrt())] == [0, 0, 0]
    assert exact(next((zero - tiny).mpfs())) == Fraction(-3, 2**9000)
    assert np.isnan((tiny / zero).floats()).all()


@settings(max_examples=80, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(1, 70), st.integers(0, 400), st.integers(20, MOST_BITS), st.booleans())
def test_the_sliced_forms_hold_the_exact_value(seed, p, spread, bits, quadratic):
    rng = np.random.default_rng(seed)
    p = min(p, 12) if quadratic else p
    X = np.ldexp(rng.uniform(-1, 1, (4, p)), rng.integers(-spread, 1, (4, p)))
    X[0] = 1 - 2.0**-53  # the largest sums of slices
    B = fractions(rng.choice([1, -1, 1 - 2.0**-53, 2.0**-70], (p, p if quadratic else 1))) * Fraction(2**90 - 1, 3)
    B = B + B.T if quadratic else B
    with precision(2000):
        factor = Factor(arb_mat(*B.shape, balls(B.flat)), column_powers(X), quadratic)
    found = factor.times(X, bits)
    for value, error, x in zip(values(found), found.error, fractions(X), strict=True):
        expected = x @ B @ x if quadratic else x @ B[:, 0]
        least = Fraction(2) ** (factor.top - bits) + 2 * abs(expected) * Fraction(ROUNDING)
        assert abs(value - expected) <= least
        assert not value or abs(value - expected) <= Fraction(error) * abs(value) <= least


def test_the_radius_of_the_factor_reaches_the_forms():
    X = np.array([[0.75, -0.5]])
    wide = arb_mat([[arb(2, 2.0**-40), 1], [1, 3]])
    found = Factor(wide, column_powers(X), True).times(X, 130)
    assert found.floats() == 0.75 * 0.75 * 2 - 0.75 + 0.75
    assert 0.75 * 0.75 * 2.0**-40 <= found.error * found.floats() < 2.0**-30
