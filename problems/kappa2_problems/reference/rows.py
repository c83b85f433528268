"""The quantities with one value for each row.

Those that can cancel are rational in the data, and each is written once, as a formula on arrays. It
runs first in `Triples`. The rows that stay unproven, such as exact zeros, run again through `prove`.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from math import ldexp
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from flint import arb, arb_mat

from kappa2_problems.exact.doubled import column_powers
from kappa2_problems.exact.forms import MOST_BITS, Factor
from kappa2_problems.exact.integers import Exact, side_by_side, to_flint
from kappa2_problems.exact.proof import FIRST_PRECISION, PROVEN_BITS, Ball, magnitude, precision, prove
from kappa2_problems.exact.rationals import rational
from kappa2_problems.exact.triples import Triples
from kappa2_problems.model import Array
from kappa2_problems.reference.balls import objects

if TYPE_CHECKING:
    from kappa2_problems.reference.linear import LinearReference

SPARE_BITS = 12  # so that a value 2**-12 of the usual size is still proven at once
OPEN = -1.0  # marks a row whose value theory does not give
EXACT_CHUNK = 4096  # rows held as big integers at a time


class Data(NamedTuple):
    X: Array
    y: Array
    weights: Array | None

    def copy(self) -> "Data":
        return Data(self.X.copy(), self.y.copy(), None if self.weights is None else self.weights.copy())


def _fitted(rows: Any) -> Any:
    return rows.y - rows.residuals


def _slack(rows: Any) -> Any:
    return 1 - rows.leverage


def _squares(rows: Any) -> Any:
    return _weighted(rows, rows.residuals * rows.residuals) / (rows.slack * rows.mse)


def _kept(rows: Any) -> Any:
    return rows.df - rows.squares


def _weighted(rows: Any, values: Any) -> Any:
    return values if rows.w is None else values * rows.w


class _Exactly:
    """Some of the rows, in balls or rationals as `matrix` says."""

    def __init__(self, fit: "LinearReference", data: Data, rows: Array, matrix: Any) -> None:
        self._fit, self._matrix, self.df = fit, matrix, fit.df_resid
        Z = side_by_side(Exact.of(data.X[rows]), Exact.of(data.y[rows]))
        self._X = matrix(to_flint(Z.ints[:, :-1])) * Z.flint_unit
        self.y = objects((matrix(to_flint(Z.ints[:, -1:])) * Z.flint_unit).entries())
        self.w = None if data.weights is None else objects(map(rational, data.weights[rows].tolist()))

    @cached_property
    def residuals(self) -> Array:
        return np.asarray(self.y - objects((self._X * self._fit.solution(self._matrix)).entries()))

    @cached_property
    def leverage(self) -> Any:
        products = objects((self._X * self._fit.inverse(self._matrix)).entries()) * objects(self._X.entries())
        return _weighted(self, products.reshape(len(self.y), -1).sum(axis=1) / self._fit.gram.flint_unit)

    slack, squares = property(_slack), property(_squares)

    @property
    def mse(self) -> Any:
        return self._fit.residual_squares(self._matrix) / self.df


class Rows:
    """With `rough_bits`, residuals and leverages are right to that many bits of their usual size, and not proven.

    That is quicker where a value is zero or nearly so.
    """

    def __init__(self, fit: "LinearReference", data: Data, rough_bits: int | None = None) -> None:
        self._fit, self._data, self._rough_bits, self.df = fit, data, rough_bits, fit.df_resid
        self._floats = all(array is None or array.dtype != object for array in data)
        self.counted = np.ones(len(data.y), dtype=bool) if data.weights is None else data.weights > 0

    @cached_property
    def y(self) -> Triples:
        return _given(self._data.y)

    @cached_property
    def w(self) -> Triples | None:
        return None if self._data.weights is None else _given(self._data.weights)

    @property
    def mse(self) -> Ball:
        with precision(FIRST_PRECISION):
            return self._fit.rss_ball / self.df

    @cached_property
    def residuals(self) -> Triples:
        fit = self._fit

        def quickly() -> Triples | None:
            def vector() -> Any:
                return arb_mat(fit.columns + 1, 1, [*(-fit.solution(arb_mat)).entries(), 1])

            return self._forms(vector, False, (fit.rss_ball / self._weight).sqrt())

        known = self._if_counted(fit.rss_ball.is_zero(), 0)
        return self._proven(lambda rows: rows.residuals, quickly if self._floats else None, known)

    @cached_property
    def leverage(self) -> Triples:
        fit = self._fit

        def quickly() -> Any:
            def inverse() -> Any:
                return fit.inverse(arb_mat) * arb(1 / fit.gram.flint_unit)

            forms = self._forms(inverse, True, fit.rank / self._weight)
            return forms and _weighted(self, forms)

        usual = self.df and fit.rank and fit.rows == len(self.counted)
        known = None if usual else np.where(self.counted & bool(fit.rank), OPEN if self.df else 1, 0)
        return self._proven(lambda rows: rows.leverage, quickly if self._floats else None, known)

    @cached_property
    def fitted(self) -> Triples:
        return self._proven(_fitted, lambda: _fitted(self))

    @cached_property
    def slack(self) -> Triples:
        """1 − leverage."""
        return self._proven(_slack, lambda: _slack(self), self._if_counted(not self.df, 0))

    @cached_property
    def squares(self) -> Triples:
        """Of the studentized residuals. NaN at zero weight, full leverage or a zero RSS."""
        squares: Triples = _squares(self)
        return squares if self.w is None else squares.replaced(~self.counted, Triples.of(np.array([np.nan])))

    @cached_property
    def kept(self) -> Triples:
        """The RSS of the fit without the row, over the mean square of the whole fit."""
        undefined = np.isnan(self.squares.high)
        known = np.where(undefined, np.nan, 0 if self.df == 1 else OPEN) if self.df == 1 or undefined.any() else None
        return self._proven(_kept, lambda: _kept(self), known)

    def signed_root(self, squares: Triples) -> Triples:
        return squares.sqrt(np.sign(self.residuals.high))

    @property
    def _weight(self) -> Ball:
        """At least the sum of the weights."""
        return arb(1 if self._data.weights is None else float(self._data.weights.max())) * self._fit.rows

    @cached_property
    def _columns(self) -> tuple[Array, Array]:
        """Of [X y], as rows, and their powers."""
        columns = np.empty((self._fit.columns + 1, len(self.counted)))
        columns[:-1], columns[-1] = self._data.X.T, self._data.y
        return columns, column_powers(columns.T)

    def _forms(self, balls: Callable[[], Any], quadratic: bool, usual: Ball) -> Triples | None:
        """At a precision that proves results of the usual size, though their terms cancel; None if too much."""
        bits, (columns, powers) = FIRST_PRECISION, (part[: -1 if quadratic else None] for part in self._columns)
        while True:
            with precision(bits), suppress(ZeroDivisionError):
                factor = Factor(balls(), powers, quadratic)
                cancelled = max(factor.top - magnitude(usual), 0) if not usual.is_zero() else 0
                wanted = cancelled + (self._rough_bits or PROVEN_BITS + SPARE_BITS)
                if wanted > MOST_BITS and factor.radius < 1:
                    return None
                if wanted <= MOST_BITS and factor.radius <= ldexp(1, -wanted):
                    return factor.times(columns.T, wanted)
            bits *= 2

    def _proven(
        self,
        formula: Callable[[Any], Any],
        quickly: Callable[[], Triples | None] | None,
        known: Array | None = None,
    ) -> Triples:
        """`known` holds the values that theory gives, which spares them the slow way to an exact zero, or else OPEN."""
        with precision(FIRST_PRECISION):
            values = quickly() if quickly and (known is None or OPEN in known) else None
        if values is None:
            values, left = Triples.of(np.zeros(len(self.counted))), np.ones(len(self.counted), dtype=bool)
        else:
            left = ~(values.error <= 2.0**-PROVEN_BITS) & (not self._rough_bits)
        if known is not None:
            values, left = values.replaced(known != OPEN, Triples.of(known[known != OPEN])), left & (known == OPEN)
        if not left.any():
            return values
        chunks = np.array_split(np.flatnonzero(left), -(-left.sum() // EXACT_CHUNK))
        balls = [ball for rows in chunks for ball in self._exactly(formula, rows)]
        return values.replaced(left, Triples.of_balls(balls))

    def _if_counted(self, condition: bool, value: float) -> Array | None:
        return np.where(self.counted, value, OPEN) if condition else None

    def _exactly(self, formula: Callable[[Any], Array], rows: Array) -> list[Any]:
        # Beside a proven value, stubborn balls around zero are taken to rationals early.
        return prove(lambda matrix: [*formula(_Exactly(self._fit, self._data, rows, matrix)), matrix([[1]])[0, 0]])[:-1]


def _given(values: Array) -> Triples:
    if values.dtype != object:
        return Triples.of(values)
    with precision(FIRST_PRECISION):
        return Triples.of_balls([arb(rational(value)) for value in values])
