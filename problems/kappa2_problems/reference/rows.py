"""The quantities with one value for each row that are rational in the data, proven.

Each is written once, as a formula on arrays. It runs first on the fast balls of `forms`. The rows that
those leave unproven, such as exact zeros, run again through `prove`.
"""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from flint import arb, arb_mat

from kappa2_problems.exact.doubled import column_powers
from kappa2_problems.exact.integers import Exact, side_by_side, to_flint
from kappa2_problems.exact.proof import FIRST_PRECISION, PROVEN_BITS, precision, prove
from kappa2_problems.exact.rationals import rational
from kappa2_problems.model import Array
from kappa2_problems.reference.balls import objects
from kappa2_problems.reference.forms import forms

if TYPE_CHECKING:
    from kappa2_problems.reference.linear import LinearReference

SPARE_BITS = 16  # so that a value 2**-16 of the usual size is still proven at once
EXACT_CHUNK = 4096  # rows held as big integers at a time


class Data(NamedTuple):
    X: Array
    y: Array
    weights: Array | None


class _Ingredients:
    """Of the formulas: y, the residuals, the leverage and the RSS."""

    w: Array | None
    leverage: Any

    def weighted(self, values: Array) -> Array:
        return values if self.w is None else values * self.w

    @cached_property
    def slack(self) -> Array:
        return np.asarray(1 - self.leverage)


class _Exactly(_Ingredients):
    """The ingredients for some rows, in balls or rationals as `matrix` says."""

    def __init__(self, fit: "LinearReference", data: Data, rows: Array, matrix: Any) -> None:
        self._fit, self._matrix = fit, matrix
        Z = side_by_side(Exact.of(data.X[rows]), Exact.of(data.y[rows]))
        self._X = matrix(to_flint(Z.ints[:, :-1])) * Z.flint_unit
        self.y = objects((matrix(to_flint(Z.ints[:, -1:])) * Z.flint_unit).entries())
        self.w = None if data.weights is None else objects(map(rational, data.weights[rows].tolist()))

    @cached_property
    def residuals(self) -> Array:
        return np.asarray(self.y - objects((self._X * self._fit.solution(self._matrix)).entries()))

    @cached_property
    def leverage(self) -> Array:
        products = objects((self._X * self._fit.inverse(self._matrix)).entries()) * objects(self._X.entries())
        return self.weighted(products.reshape(len(self.y), -1).sum(axis=1) / self._fit.gram.flint_unit)

    @property
    def rss(self) -> Any:
        return self._fit.residual_squares(self._matrix)


class _Quickly(_Ingredients):
    """The same for all rows of float data, in balls that may be too wide."""

    def __init__(self, fit: "LinearReference", data: Data) -> None:
        self._fit, self._X = fit, data.X
        self.y = data.y.astype(np.float64)
        self.w = None if data.weights is None else data.weights.astype(np.float64)
        self._heaviest = 1.0 if self.w is None else float(self.w.max())
        self._powers = column_powers(data.X)
        self._scales = objects(arb(2) ** power for power in self._powers.tolist())

    @cached_property
    def residuals(self) -> Array:
        fit, y_power = self._fit, column_powers(self.y)
        vector, bits = _enough(
            lambda: np.append(-objects(fit.solution(arb_mat).entries()) * self._scales, arb(2) ** int(y_power)),
            (fit.rss_ball / fit.rows / self._heaviest).sqrt(),
        )
        return forms(np.column_stack([self._X, self.y]), np.append(self._powers, y_power), vector, bits)

    @cached_property
    def leverage(self) -> Array:
        fit, scales = self._fit, self._scales
        inverse, bits = _enough(
            lambda: np.array(fit.inverse(arb_mat).tolist()) * (scales / fit.gram.flint_unit) * scales[:, None],
            arb(fit.rank) / fit.rows / self._heaviest,
        )
        return self.weighted(forms(self._X, self._powers, inverse, bits))

    @property
    def rss(self) -> Any:
        return self._fit.rss_ball


def _enough(factor: Callable[[], Array], usual: Any) -> tuple[Array, int]:
    """A factor of `forms`, and the bits of it that prove results of the usual size."""
    bits = FIRST_PRECISION
    while True:
        with precision(bits):
            try:
                balls = factor()
            except ZeroDivisionError:
                bits *= 2
                continue
            leading = balls.diagonal() if balls.ndim == 2 else balls  # a positive semidefinite matrix peaks there
            largest = max(leading, key=lambda ball: abs(ball).upper())
            cancelled = float((abs(largest).upper() / usual).log() / arb(2).log())
            wanted = PROVEN_BITS + SPARE_BITS + (max(int(cancelled), 0) if np.isfinite(cancelled) else 0)
            if all(ball.rad() <= abs(largest).upper() * arb(2) ** -wanted for ball in leading):
                return balls, wanted
        bits *= 2


class Rows:
    def __init__(self, fit: "LinearReference", data: Data, proving: bool = True) -> None:
        self._fit, self._data, self._proving = fit, data, proving
        floats = all(array is None or array.dtype != object for array in data)
        self._quickly = _Quickly(fit, data) if floats else None
        self.counted = np.ones(len(data.y), dtype=bool) if data.weights is None else data.weights > 0

    def unproven(self) -> "Rows":
        """The same balls, but left wide where a value is zero or nearly so, which can be slow to prove."""
        rows = Rows(self._fit, self._data, proving=False)
        rows._quickly = self._quickly
        return rows

    @cached_property
    def residuals(self) -> Array:
        perfect = self._fit.rss_ball.is_zero()
        return self._proven(lambda rows: rows.residuals, self.counted & perfect, 0)

    @cached_property
    def fitted(self) -> Array:
        return self._proven(lambda rows: rows.y - rows.residuals)

    @cached_property
    def leverage(self) -> Array:
        return self._proven(lambda rows: rows.leverage, self.counted & (not self._fit.df_resid), 1)

    @cached_property
    def slack(self) -> Array:
        """1 − leverage."""
        return self._proven(lambda rows: rows.slack, self.counted & (not self._fit.df_resid), 0)

    @cached_property
    def deleted(self) -> Array:
        """The RSS of the fit without the row, times 1 − leverage."""
        zero = self._fit.rss_ball.is_zero() | (self.counted & (self._fit.df_resid == 1))
        return self._proven(lambda rows: rows.slack * rows.rss - rows.weighted(rows.residuals * rows.residuals), zero)

    @cached_property
    def weighted_residuals(self) -> Array:
        if self._data.weights is None:
            return self.residuals
        with precision(FIRST_PRECISION):
            return self.residuals * objects(arb(rational(w)).sqrt() for w in self._data.weights.tolist())

    def _proven(self, formula: Callable[[Any], Array], known: Array | None = None, value: int = 0) -> Array:
        """`known` marks rows where theory gives the value, which spares them the slow way to an exact zero."""
        balls = np.full(len(self.counted), arb(value), dtype=object)
        left = np.ones(len(balls), dtype=bool) if known is None else ~known
        if self._quickly and left.any():
            with precision(FIRST_PRECISION):
                balls[left] = formula(self._quickly)[left]
            if not self._proving:
                return balls
            left = np.fromiter(map(arb.rel_accuracy_bits, balls), dtype=np.float64) < PROVEN_BITS
        unproven = np.flatnonzero(left)
        for start in range(0, len(unproven), EXACT_CHUNK):
            rows = unproven[start : start + EXACT_CHUNK]
            balls[rows] = self._exactly(formula, rows)
        return balls

    def _exactly(self, formula: Callable[[Any], Array], rows: Array) -> list[Any]:
        # Beside a proven value, stubborn balls around zero are taken to rationals early.
        return prove(lambda matrix: [*formula(_Exactly(self._fit, self._data, rows, matrix)), matrix([[1]])[0, 0]])[:-1]
