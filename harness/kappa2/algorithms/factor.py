"""One Householder factorisation, for any number of questions: what LINPACK's dqrsl gives, and what builds on it.

Factoring takes 2np² flops. Each question about a new vector then takes about 4np.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kappa2.algorithms.base import back_substitute, floating, inverse_root, scatter, shape, warn_if_singular
from kappa2.algorithms.householder import linpack_tolerance, triangularise
from kappa2.algorithms.inference import Factored, reported, row_squares
from kappa2.fit import Fit
from kappa2_problems.errors import InputError
from kappa2_problems.exact.data import numbers, per_row
from kappa2_problems.model import Array


class Prediction(NamedTuple):
    mean: Array
    se: Array  # of the mean


class AddedVariable(NamedTuple):
    component: Array  # of the variable, orthogonal to the columns of X
    coef: Any  # that it would get in the larger model; 0 if it depends on the columns
    rss_fall: Any


class QR:
    """W^½X = QR, in float32 if X is, and otherwise in float64.

    As in R, a column of which less than `tolerance` times its norm is left is dropped, and gets a zero
    coefficient. The default drops only what could be rounding error.
    """

    def __init__(self, X: Any, weights: Any = None, tolerance: float | None = None) -> None:
        X = numbers("X", X)
        X, zeros, weights = floating(X, np.zeros(X.shape[:1], X.dtype if X.dtype == np.float32 else float), weights)
        if tolerance is not None and not (isinstance(tolerance, int | float | np.floating) and 0 <= tolerance < 1):
            raise InputError(f"tolerance must be a number from 0 up to 1, not {tolerance!r}.")
        self._X, self._weights = X.copy(), None if weights is None else weights.copy()
        self._roots = zeros + 1 if weights is None else np.sqrt(weights)
        self._tolerance = linpack_tolerance(*shape(X), least=0) if tolerance is None else tolerance
        self._qr = triangularise(X * self._roots[:, None], zeros, self._tolerance)
        self.kept, self.rank = tuple(self._qr.kept), len(self._qr.kept)
        self.R = self._qr.R  # of the columns kept
        if self.rank:
            warn_if_singular(self.R, len(X))

    @cached_property
    def Q(self) -> Array:
        """The first `rank` columns."""
        return self._qr.basis()

    def qy(self, y: Any) -> Array:
        """Qy for the full, square Q."""
        return self._qr.apply(self._vector("y", y))

    def qty(self, y: Any) -> Array:
        """Qᵀy for the full, square Q. No weights are applied."""
        return self._qr.apply(self._vector("y", y), transposed=True)

    def coef(self, y: Any) -> Array:
        return scatter(back_substitute(self.R, self._rotated("y", y)[: self.rank]), self._qr.kept, self._X.shape[1])

    def residuals(self, y: Any) -> Array:
        return self._residuals(self._vector("y", y))

    def fitted(self, y: Any) -> Array:
        y = self._vector("y", y)
        return self._part(y, inside=True) if self._weights is None else self._X @ self.coef(y)

    def rss(self, y: Any) -> Any:
        outside = self._rotated("y", y)[self.rank :]
        return outside @ outside

    def fit(self, y: Any) -> Fit:
        """With inference, the analysis of variance and diagnostics."""
        y, p = self._vector("y", y), self._X.shape[1]
        fields = {"rank": self.rank, "rss": lambda: self.rss(y)}
        fields |= {"residuals": lambda: self._part(y, inside=False), "fitted": lambda: self.fitted(y)}
        found = Factored(
            self.coef(y),
            fields,
            root=lambda: self._root,
            basis=lambda: self.Q,
            effects=lambda: scatter(self._rotated("y", y)[: self.rank], self._qr.kept, p),
        )
        return reported(found, self._X, y, self._weights, None)

    def cov(self, y: Any = None) -> Array:
        """The covariance of y's coefficients; without y, (XᵀWX)⁻¹."""
        return self._root @ self._root.T if y is None else np.asarray(self.fit(y).cov)

    def predict(self, y: Any, new_X: Any) -> Prediction:
        rows = np.atleast_2d(numbers("new_X", new_X)).astype(self._X.dtype)
        if rows.shape[1:] != self._X.shape[1:]:
            raise InputError(f"new_X must have {self._X.shape[1]} columns, but its shape is {rows.shape}.")
        fit = self.fit(y)
        return Prediction(rows @ fit.coef, fit.sigma * np.sqrt(row_squares(rows @ self._root)))

    def added_variable(self, y: Any, x: Any) -> AddedVariable:
        """What one more column x would do for the fit of y."""
        rotated, outside = self._rotated("x", x), self._rotated("y", y)[self.rank :]
        length = np.hypot.reduce(rotated[self.rank :], initial=0)
        if length <= self._tolerance * np.hypot.reduce(rotated, initial=0):
            return AddedVariable(np.zeros_like(rotated), length * 0, length * 0)
        effect = (rotated[self.rank :] / length) @ outside
        return AddedVariable(self._residuals(self._vector("x", x)), effect / length, effect * effect)

    @cached_property
    def _root(self) -> Array:
        return inverse_root(self.R, self._qr.kept, self._X.shape[1])

    def _vector(self, name: str, values: Any) -> Array:
        return per_row(name, values, len(self._X)).astype(self._X.dtype)

    def _rotated(self, name: str, values: Any) -> Array:
        return self._qr.apply(self._vector(name, values) * self._roots, transposed=True)

    def _part(self, y: Array, inside: bool) -> Array:
        """The part of W^½y inside the span of the columns, or outside it."""
        part = np.where((np.arange(len(y)) < self.rank) == inside, self._rotated("y", y), 0)
        return self._qr.apply(part)

    def _residuals(self, y: Array) -> Array:
        # Dividing a weight out again would magnify the errors of light rows.
        return self._part(y, inside=False) if self._weights is None else y - self._X @ self.coef(y)

    def __repr__(self) -> str:
        return f"<QR of {len(self._X)}×{self._X.shape[1]}, rank {self.rank}>"
