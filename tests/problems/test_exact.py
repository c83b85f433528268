from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from helpers import fractions
from kappa2_problems.exact import gram as gram_module
from kappa2_problems.exact.doubled import SplitMatrix
from kappa2_problems.exact.gram import gram
from kappa2_problems.exact.rank import FIRST_PRIME, independent_columns

FINITE = st.floats(allow_nan=False, allow_infinity=False)


def assert_exact(Z, weights=None):
    found, F = gram(Z[:, :-1], Z[:, -1], weights), fractions(Z)
    assert (found.ints * found.unit == F.T @ (F if weights is None else F * fractions(weights)[:, None])).all()


@given(arrays(float, (5, 3), elements=FINITE), st.none() | arrays(float, 5, elements=FINITE.map(abs)))
def test_gram_of_any_finite_floats_is_exact(Z, weights):
    assert_exact(Z, weights)


@pytest.mark.parametrize("spread", [0, 30, 150, 700])
@pytest.mark.parametrize("weighted", [False, True])
def test_gram_is_exact_across_chunks_and_blocks(spread, weighted, monkeypatch):
    monkeypatch.setattr(gram_module, "CHUNK", 16)
    monkeypatch.setattr(gram_module, "BLOCK", 64)
    rng = np.random.default_rng(spread)
    Z = np.ldexp(rng.normal(size=(150, 4)), rng.integers(-spread, spread + 1, (150, 4)))
    assert_exact(Z[:, :3], np.abs(Z[:, 3]) if weighted else None)


def test_gram_of_many_columns_is_exact():
    rng = np.random.default_rng(0)
    assert_exact(np.ldexp(rng.normal(size=(4, 40)), rng.integers(-90, 90, 40)), rng.uniform(0, 9, 4))


@pytest.mark.parametrize("value", [1 - 2.0**-53, 1 - 2.0**-22 - 2.0**-43 - 2.0**-53])
def test_sums_of_the_largest_slices_do_not_round_or_overflow(value):
    n = 2 * gram_module.BLOCK + 3
    column = np.full(n, value)
    for weights, power in [(None, 2), (column, 3)]:
        found = gram(column[:, None], -column, weights)
        assert found.ints[0, 1] * found.unit == -n * Fraction(value) ** power


def test_rank_survives_a_prime_that_divides_the_determinant():
    G = np.array([[1, 1, 0], [1, 1 + FIRST_PRIME, 0], [0, 0, 0]], dtype=object)
    assert independent_columns(G, at_most=10) == [0, 1]


@pytest.mark.parametrize("shape", [(1, 1), (7, 3), (700, 4)])
def test_split_products_have_doubled_precision(shape):
    rng = np.random.default_rng(0)
    units = 10.0 ** rng.integers(-100, 100, shape[1])
    X, v, r = rng.normal(size=shape) * units, rng.normal(size=shape[1]) / units, rng.normal(size=shape[0])
    split = SplitMatrix(X)
    assert abs(sum(map(fractions, split.times(v))) - fractions(X) @ fractions(v)).max() < 1e-30
    assert (abs(sum(map(fractions, split.transposed_times(r))) - fractions(r) @ fractions(X)) < 1e-29 * units).all()
