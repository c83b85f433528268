"""The exact least-squares answer in floats, scaled so that errors can be measured at any magnitude.

Rows carry the square root of their weight. Column j of X, and y, are divided by the power of two
just above their norm, which is exact. With the norms divided out as well, X becomes A and β becomes z.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from math import sqrt
from typing import Any, TypeVar

import numpy as np

from kappa2_problems.exact.doubled import SplitMatrix, doubled_sum
from kappa2_problems.exact.triples import Triples
from kappa2_problems.model import Array, Problem
from kappa2_problems.reference.conditioning import conditioning
from kappa2_problems.reference.crosscheck import plain_reference
from kappa2_problems.reference.linear import LinearReference
from kappa2_problems.reference.rows import Data, Rows

T = TypeVar("T")

ROW_BITS = 100  # of the exact residuals and leverages, against their usual size: twice what a solver can get
HEADROOM = 3  # bits below overflow: a reflection doubles a column, and sums of its terms may double again


def norm(v: Array) -> float:
    """The 2-norm, safe from overflow in the squares; inf if v is not finite."""
    value = sqrt(v @ v)
    if 1e-140 < value < 1e140:
        return value
    largest = float(np.abs(v).max(initial=0))
    if not 0 < largest < np.inf:
        return 0.0 if largest == 0 else np.inf
    return largest * float(np.linalg.norm(v / largest))


def doubled(values: Sequence[Any], powers: Any = 0) -> tuple[Array, Array]:
    """mpmath numbers times 2**powers, as high + low."""
    parts = [value._mpf_ for value in values]
    mantissas = [-int(mantissa) if sign else int(mantissa) for sign, mantissa, _, _ in parts]
    exponents = np.array([int(part[2]) for part in parts]) + powers
    high = [float(mantissa) for mantissa in mantissas]
    low = [float(mantissa - int(rounded)) for mantissa, rounded in zip(mantissas, high, strict=True)]
    return np.ldexp(high, exponents), np.ldexp(low, exponents)


class Answer:
    def __init__(self, problem: Problem, route: str, reference: LinearReference | None = None) -> None:
        self.problem, self.route = problem, route
        self.n, self.p = problem.X.shape
        self.reference = reference or LinearReference.of(problem.X, problem.y, problem.weights)
        self.values = self.reference if route == "proven" else plain_reference(problem.X, problem.y, problem.weights)
        self.rank = self.values.rank
        self.conditioning = conditioning(self.reference)
        self.column_norms, self.y_norm = self.conditioning.mantissas[:-1], float(self.conditioning.mantissas[-1])
        self.y_power = int(self.conditioning.powers[-1])
        self.coef_powers = self.conditioning.powers[:-1] - self.y_power

        weights = np.ones(self.n) if problem.weights is None else problem.weights.astype(np.float64)
        # A row's power of two goes into the data; the rest of its weight is applied after subtracting.
        self.row_factors, self._row_powers = np.frexp(np.sqrt(weights))
        X = np.where(weights[:, None] > 0, problem.X, 0).astype(np.float64, copy=False)
        self.X = np.ldexp(X, self._row_powers[:, None] - self.conditioning.powers[:-1].astype(np.int32))
        self.y = self.scale_rows(problem.y)

        self.coef = doubled(self.values.coef, self.coef_powers)
        self.z = self.coef[0] * self.column_norms
        self.rss = float(doubled([self.values.rss], -2 * self.y_power)[0][0])
        self.residual_norm = self.rss**0.5
        self._without: dict[tuple[int, ...], Answer] = {}
        self._known: dict[Hashable, Any] = {}
        limits = np.finfo(problem.X.dtype)
        self.smallest = float(limits.tiny / limits.eps)  # below this, rounding errors underflow
        self._range = np.log2(self.smallest), limits.maxexp - HEADROOM

    def once(self, function: Callable[..., T], *arguments: Hashable) -> T:
        """function(answer, *arguments), which all solvers share."""
        if (function, arguments) not in self._known:
            self._known[function, arguments] = function(self, *arguments)
        known: T = self._known[function, arguments]
        return known

    def holds(self, powers: Array) -> bool:
        """Whether the dtype can compute with numbers of the sizes 2**powers."""
        return bool(self._range[0] < powers.min() and powers.max() <= self._range[1])

    @cached_property
    def column_powers(self) -> Array:
        """The sizes that a factorisation meets: each column's norm, and what is left of it beside the others."""
        c = self.conditioning
        return np.append(c.powers[:-1], c.powers[:-1] - np.log2(np.fmax(c.inverse.diagonal(), 1)) / 2)

    @cached_property
    def x_squares_fit(self) -> bool:
        """Whether XᵀX and its inverse are within the range of the dtype."""
        return self.holds(2 * np.append(self.column_powers, -self.column_powers))

    @cached_property
    def y_squares_fit(self) -> bool:
        """The same for ‖y‖² and a row's share of the RSS."""
        return self.holds(2 * self.y_power + np.log2([1, (self.rss or 1) / self.n]))

    @cached_property
    def rows(self) -> Rows:
        return Rows(self.reference, Data(self.problem.X, self.problem.y, self.problem.weights), ROW_BITS)

    def scale_rows(self, values: Array) -> Array:
        """Values in the units of y, one a row, in the scaled units. `row_factors` is still to be applied."""
        counted = np.where(self.row_factors > 0, values, 0).astype(np.float64, copy=False)
        return np.asarray(np.ldexp(counted, self._row_powers - self.y_power))

    @cached_property
    def A(self) -> Array:
        return np.asarray(self.X * self.row_factors[:, None] / self.column_norms)

    @cached_property
    def split(self) -> SplitMatrix:
        return SplitMatrix(self.X)

    @cached_property
    def fitted(self) -> tuple[Array, Array]:
        return doubled_sum(self.y, -self.residuals[0], -self.residuals[1])

    @cached_property
    def residuals(self) -> tuple[Array, Array]:
        return self.in_rows(self.rows.residuals)

    def in_rows(self, values: Triples) -> tuple[Array, Array]:
        """As `scale_rows`, and as high + low."""
        powers = values.power + (self._row_powers - self.y_power)
        high, low = np.ldexp(np.where(self.row_factors > 0, [values.high, values.middle], 0), powers)
        return high, low

    @cached_property
    def svd(self) -> tuple[Array, Array, Array]:
        """Of A, in float64, cut at the exact rank. Singular values below 1e-16 are noise."""
        U, sigma, Vt = np.linalg.svd(self.A, full_matrices=False)
        return U[:, : self.rank], sigma[: self.rank], Vt[: self.rank]

    @cached_property
    def raw_svd(self) -> tuple[Array, Array]:
        """The singular values and right vectors of X before its columns were scaled, up to one factor."""
        _, sigma, Vt = self.svd
        _, raw, Vt = np.linalg.svd(sigma[:, None] * Vt * self.conditioning.relative_norms, full_matrices=False)
        return raw, Vt

    def rank_above(self, cutoff: float, scaled: bool) -> int:
        """How many singular values are above this fraction of the largest."""
        kappa = self.conditioning.kappa_scaled if scaled else self.conditioning.kappa
        if kappa * cutoff < 1 or not self.rank:
            return self.rank
        sigma = self.svd[1] if scaled else self.raw_svd[0]
        return min(int((sigma > cutoff * sigma[0]).sum()), self.rank - 1)

    def without(self, dropped: tuple[int, ...]) -> "Answer":
        """The answer on the other columns."""
        if dropped not in self._without:
            problem = Problem(np.delete(self.problem.X, dropped, axis=1), self.problem.y, needs=self.problem.needs)
            self._without[dropped] = Answer(problem, self.route, self.reference.without(list(dropped)))
        return self._without[dropped]
