"""Inference, the analysis of variance and diagnostics, from whatever factorisation a method has made.

Nothing here is computed until a field of the fit is read. Every formula is the stable one: sums of
squares of centred values, standard errors as row norms of R⁻¹, and tails that never pass through 1 − cdf.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.special import fdtrc, stdtr

from kappa2.fit import Fit
from kappa2_problems.model import Array

OF_THE_FIT = ("rss", "df_resid", "df_model", "sigma", "mse", "sst", "ssr", "msr", "f", "f_p", "r2", "adj_r2")
OF_THE_COLUMNS = ("cov", "se", "t", "p", "vif")
OF_THE_ROWS = ("leverage", "studentized", "studentized_external", "cooks", "dffits")


@dataclass(slots=True)
class Factored:
    """What a method found for the weighted X and y. All but `coef` and `fields` are called only if needed."""

    coef: Array
    fields: Mapping[str, Any] = field(default_factory=dict)  # of `Fit`, which the method has in its own way
    root: Callable[[], Array] | None = None  # S with SSᵀ = (XᵀX)⁻¹, such as R⁻¹; zero rows for dropped columns
    inverse: Callable[[], Array] | None = None  # (XᵀX)⁻¹ itself, from a method that has no root
    basis: Callable[[], Array] | None = None  # orthonormal, of the columns
    effects: Callable[[], Array] | None = None  # Qᵀy of an unpivoted factorisation, one for each column


def row_squares(A: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", A, A))


def without_rows(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Fitted values and residuals of weighted rows are not the caller's, and a zero weight cannot be divided out."""
    return {name: value for name, value in fields.items() if name not in ("fitted", "residuals")}


def constant_columns(X: Array) -> Array:
    """A mask of the columns that can serve as the intercept."""
    return np.asarray((X[0] == X).all(axis=0) & (X[0] != 0))


class Inference:
    """Its attributes are the fields of `Fit`. X and y are the caller's own, without the weights."""

    def __init__(self, found: Factored, X: Array, y: Array, weights: Array | None) -> None:
        self.found, self.X, self.y, self.weights = found, X, y, weights
        self.rank = found.fields.get("rank", X.shape[1])
        self.df_resid = (len(y) if weights is None else int(np.count_nonzero(weights))) - self.rank
        self._df = X.dtype.type(self.df_resid if self.df_resid > 0 else np.nan)

    def fields(self) -> dict[str, Any]:
        names = list(OF_THE_FIT)
        if self.found.root or self.found.inverse:
            names += OF_THE_COLUMNS + OF_THE_ROWS
        if self.found.effects:
            names.append("sequential_ss")
        own = dict(self.found.fields) if self.weights is None else without_rows(self.found.fields)
        return own | {name: partial(self._quietly, name) for name in names}

    def _quietly(self, name: str) -> Any:
        """A statistic that is undefined reads as NaN, as in a printed table."""
        if name in vars(self):
            return vars(self)[name]
        with np.errstate(all="ignore"):
            return getattr(self, name)

    def _own(self, name: str) -> Any:
        value = self.found.fields.get(name)
        return value() if callable(value) else value

    def weighted(self, values: Array) -> Array:
        return values if self.weights is None else (values.T * np.sqrt(self.weights)).T

    @cached_property
    def residuals(self) -> Array:
        """Weighted."""
        own = self._own("residuals")
        return self.weighted(self.y - self.X @ self.found.coef) if own is None else own

    @cached_property
    def rss(self) -> Any:
        own = self._own("rss")
        return self.residuals @ self.residuals if own is None else own

    @cached_property
    def mse(self) -> Any:
        return self.rss / self._df

    @cached_property
    def sigma(self) -> Any:
        return np.sqrt(self.mse)

    # Of the coefficients

    @cached_property
    def root(self) -> Array | None:
        return self.found.root() if self.found.root else None

    @cached_property
    def inverse(self) -> Array:
        if self.root is not None:
            return np.asarray(self.root @ self.root.T)
        assert self.found.inverse
        return self.found.inverse()

    @cached_property
    def cov(self) -> Array:
        return np.asarray(self.inverse * self.mse)

    @cached_property
    def se(self) -> Array:
        variances = self.inverse.diagonal()
        return np.asarray(
            np.where(variances == 0, np.nan, np.sqrt(variances) * self.sigma)
        )  # a dropped column has none

    @cached_property
    def t(self) -> Array:
        return np.asarray(self.found.coef / self.se)

    @property
    def p(self) -> Array:
        return np.asarray(2 * stdtr(self.df_resid, -np.abs(self.t, dtype=np.float64)), dtype=self.X.dtype)

    @property
    def vif(self) -> Array:
        vif = self.inverse.diagonal() * self.squares(self.X)
        return np.where(self._constant, np.nan, vif)

    # The analysis of variance

    @cached_property
    def _constant(self) -> Array:
        return constant_columns(self.X if self.weights is None else self.X[self.weights > 0])

    @cached_property
    def has_intercept(self) -> bool:
        return bool(self._constant.any())

    def squares(self, columns: Array) -> Array:
        """The sum of squares of each column: about its mean, if there is an intercept."""
        if self.has_intercept:
            weights = np.ones_like(self.y) if self.weights is None else self.weights
            columns = columns - (weights / weights.sum()) @ columns
        return row_squares(self.weighted(columns).T)

    @cached_property
    def sst(self) -> Any:
        return self.squares(self.y[:, None])[0]

    @cached_property
    def ssr(self) -> Any:
        return self.sst - self.rss

    @property
    def df_model(self) -> int:
        return int(self.rank - self.has_intercept)

    @cached_property
    def msr(self) -> Any:
        return self.ssr / self.X.dtype.type(self.df_model or np.nan)

    @cached_property
    def f(self) -> Any:
        return self.msr / self.mse

    @property
    def f_p(self) -> Any:
        return self.X.dtype.type(fdtrc(self.df_model, self.df_resid, max(float(self.f), 0.0)))

    @property
    def r2(self) -> Any:
        return self.ssr / self.sst

    @property
    def adj_r2(self) -> Any:
        return 1 - self.mse / self.sst * (self._df + self.df_model)

    @property
    def sequential_ss(self) -> Array:
        assert self.found.effects
        return self.found.effects() ** 2

    # Of the rows

    @cached_property
    def leverage(self) -> Array:
        if self.found.basis:
            return row_squares(self.found.basis())
        X = self.weighted(self.X)
        return np.einsum("ij,ij->i", X @ self.inverse, X) if self.root is None else row_squares(X @ self.root)

    @cached_property
    def studentized(self) -> Array:
        return np.asarray(self.residuals / (self.sigma * np.sqrt(1 - self.leverage)))

    @cached_property
    def studentized_external(self) -> Array:
        return np.asarray(self.studentized * np.sqrt((self._df - 1) / (self._df - self.studentized**2)))

    @cached_property
    def _odds(self) -> Array:
        return np.asarray(np.maximum(self.leverage, 0) / (1 - self.leverage))

    @property
    def cooks(self) -> Array:
        return np.asarray(self.studentized**2 * self._odds / self.rank)

    @property
    def dffits(self) -> Array:
        return np.asarray(self.studentized_external * np.sqrt(self._odds))


def reported(
    found: Factored, X: Array, y: Array, weights: Array | None, new_X: Any, formulas: type[Inference] = Inference
) -> Fit:
    def fields() -> dict[str, Any]:
        predictions = {} if new_X is None else {"predictions": lambda: np.asarray(new_X, X.dtype) @ found.coef}
        return formulas(found, X, y, weights).fields() | predictions

    return Fit.deferred(found.coef, fields)
