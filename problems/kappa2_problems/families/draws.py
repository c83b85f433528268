"""Random numbers and linear algebra that give the same bits on every machine.

NumPy does not promise its random streams; BLAS products, `np.sum`, `exp` and `pow` differ between
CPUs and versions. Generators use only what is here and elementwise + − × ÷ √, which IEEE 754 fixes.
"""

from decimal import ROUND_HALF_EVEN, Context, Decimal
from functools import lru_cache
from hashlib import shake_256
from math import prod, sqrt

import numpy as np

from kappa2_problems.model import Array


class Draws:
    """A stream of random arrays that depends on its key alone."""

    def __init__(self, key: str) -> None:
        self._key, self._calls = key, 0

    def _words(self, shape: tuple[int, ...]) -> Array:
        self._calls += 1
        digest = shake_256(f"{self._key}#{self._calls}".encode()).digest(8 * prod(shape))
        return np.frombuffer(digest, dtype="<u8").reshape(shape)

    def uniform(self, *shape: int) -> Array:
        """In (−1, 1), never zero."""
        return ((self._words(shape) >> np.uint64(11)) | np.uint64(1)).astype(np.float64) * 2.0**-52 - 1

    def normal(self, *shape: int) -> Array:
        """Mean 0 and variance 1, as the sum of three uniform numbers."""
        a, b, c = self.uniform(3, *shape)
        return np.asarray(a + b + c)

    def integers(self, low: int, high: int, *shape: int) -> Array:
        """From low to high, both included."""
        return (self._words(shape) % np.uint64(high - low + 1)).astype(np.int64) + low

    def permutation(self, n: int) -> Array:
        return np.argsort(self._words((n,)), kind="stable")

    def signs(self, *shape: int) -> Array:
        return np.sign(self.uniform(*shape))


@lru_cache(maxsize=4096)
def power_of_ten(exponent: float) -> float:
    context = Context(prec=40, rounding=ROUND_HALF_EVEN, Emin=-999, Emax=999, traps=[])
    return float(context.power(10, Decimal.from_float(exponent)))


def total(values: Array) -> Array:
    """The sum along the first axis, in a fixed tree."""
    return _folded(values.copy())


def _folded(values: Array) -> Array:
    count = len(values)
    while count > 1:
        half = count // 2
        count -= half
        top = values[:half]
        top += values[count : count + half]
    return np.asarray(values[0])


def length(v: Array) -> float:
    return sqrt(total(v * v))


def times(X: Array, v: Array) -> Array:
    return total((X * v).T)


def rotate(draws: Draws, A: Array, k: int) -> Array:
    """QA for a random orthogonal Q whose first k columns are spread over all rows (Stewart, 1980)."""
    A = A.copy()
    V = np.tril(draws.uniform(len(A), k))
    V /= np.sqrt(total(V * V))
    # Adding ±1 to the diagonal gives the reflection that takes a unit vector to the random direction.
    steps = np.arange(k)
    V[steps, steps] += np.sign(V[steps, steps])
    V /= np.sqrt(np.abs(V[steps, steps]))
    for j in reversed(range(k)):
        v = V[j:, j, None]
        A[j:] -= v * _folded(v * A[j:])
    return A


def response(draws: Draws, X: Array, noise: float) -> Array:
    """Xβ for coefficients of size about 1, plus a random vector `noise` times as long."""
    signal = times(X, planted(draws, X.shape[1]))
    direction = draws.uniform(len(X))
    return np.asarray(signal + direction * (noise * (length(signal) or 1.0) / length(direction)))


def planted(draws: Draws, p: int) -> Array:
    """Coefficients of either sign, from 1/2 to 3/2 in size."""
    return np.asarray(draws.signs(p) * (1 + draws.uniform(p) / 2))
