"""Least squares on rows that come and go, in O(p²) time a row and memory that does not grow.

`StreamingQR` keeps the triangular factor R of [X y]. Adding rows is as stable as a fresh QR. Deleting a
row of leverage h from R alone multiplies its errors by 1 / (1 − h), and they stay.

`RecursiveLeastSquares` keeps the swept [X y]ᵀ[X y], which holds (XᵀX)⁻¹ and β. It loses κ² of the
worst state that it has been in, and a deletion costs it 1 / (1 − h)², which no promise covers.
"""

import warnings
from collections.abc import Iterable
from math import hypot, sqrt
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError
from scipy.linalg import LinAlgWarning, get_blas_funcs, get_lapack_funcs, qr

from kappa2.algorithms.base import augmented, back_substitute, epsilon, scatter, solve_factored
from kappa2.algorithms.sweep import sweep_on
from kappa2.fit import Fit
from kappa2_problems.errors import InputError, lookup
from kappa2_problems.exact.data import numbers, regression
from kappa2_problems.exact.settings import count
from kappa2_problems.model import DTYPES, Array

MAX_COLUMNS = 10_000  # the factor then takes 800 MB
CHUNK_ENTRIES = 40_000  # a block is absorbed in pieces that stay in cache
PANEL = 8  # columns that LAPACK's tpqrt reflects at once
NOISE = 8  # in eps: what rounding makes of 1 − h when h is 1


class DowndateError(LinAlgError):
    """A row cannot be deleted. The fit is as it was before the attempt."""


class Stream:
    """What both kinds share: the count of rows, and checked input in one dtype."""

    def __init__(self, columns: int, dtype: Any = "float64") -> None:
        self.columns, self.rows = count("columns", columns, 1, MAX_COLUMNS), 0
        self.dtype = lookup("dtype", getattr(dtype, "__name__", str(dtype)), DTYPES)

    def _row(self, x: Any, y: Any) -> Array:
        x, y = numbers("x", x), numbers("y", y)
        if x.shape not in ((self.columns,), (1, self.columns)) or y.size != 1:
            raise InputError(f"A row is {self.columns} values of x and one y, not the shapes {x.shape} and {y.shape}.")
        return np.append(x, y).astype(self.dtype)

    def _blocks(self, X: Any, y: Any) -> Iterable[Array]:
        X, y, _ = regression(X, y)
        if X.shape[1] != self.columns:
            raise InputError(f"X must have {self.columns} columns, but its shape is {X.shape}.")
        step = max(CHUNK_ENTRIES // self.columns, self.columns)
        for rows in (slice(start, start + step) for start in range(0, len(X), step)):
            yield augmented(X[rows].astype(self.dtype, copy=False), y[rows])

    def _chosen(self, columns: Iterable[int] | None) -> list[int]:
        listed = range(self.columns) if columns is None else columns
        chosen = sorted({count("A column", j, 0, self.columns - 1) for j in listed})
        if not 0 < len(chosen) <= self.rows:
            raise InputError(f"Cannot fit {len(chosen)} columns to {self.rows} rows.")
        return chosen

    def _cannot_drop(self) -> DowndateError:
        return DowndateError(
            f"This row cannot be deleted from the {self.rows} that are in: its leverage is 1 or more to working "
            "precision. It was never added, or the others do not determine the fit, or it outweighs them so far "
            "that they were lost. Nothing has changed; start again from the rows that remain."
        )

    @staticmethod
    def _finite(state: Array) -> Array:
        if not np.isfinite(state).all():
            raise InputError(f"These rows overflow {state.dtype}. Nothing has changed.")
        return state


class StreamingQR(Stream):
    """A least-squares fit that takes rows one at a time or in blocks, and gives them back."""

    def __init__(self, columns: int, dtype: Any = "float64") -> None:
        super().__init__(columns, dtype)
        self.R: Array = np.zeros((self.columns + 1,) * 2, dtype=self.dtype)  # of [X y]
        self._rot, self._nrm2 = get_blas_funcs(("rot", "nrm2"), (self.R,))
        self._longest_y = 0.0

    def add_row(self, x: Any, y: Any) -> None:
        """Rotate the row into R, one entry at a time."""
        R, row = self.R.copy(), self._row(x, y)
        for j in range(len(R)):
            if radius := hypot(R[j, j], row[j]):
                self._rotate(R[j, j:], row[j:], float(R[j, j]) / radius, float(row[j]) / radius)
        self.R, self.rows = self._finite(R), self.rows + 1

    def add_rows(self, X: Any, y: Any) -> None:
        """Householder QR of R on top of the block, which spends nothing on R's zeros."""
        R, added, tpqrt = self.R, 0, get_lapack_funcs("tpqrt", (self.R,))
        for block in self._blocks(X, y):
            R, added = tpqrt(0, min(PANEL, len(R)), R, block, overwrite_b=True)[0], added + len(block)
        self.R, self.rows = self._finite(np.ascontiguousarray(R)), self.rows + added

    def drop_row(self, x: Any, y: Any) -> None:
        """Saunders's downdate, as in LINPACK. Raises DowndateError if it cannot be done."""
        R, row, p = self.R.copy(), self._row(x, y), self.columns
        if self.rows <= p or not R.diagonal()[:p].all():
            raise self._cannot_drop()
        # a is the row of Q that is to go, so ‖a‖² is its leverage.
        a = back_substitute(R[:p, :p], row[:p], transposed=True)
        spare = 1 - self._nrm2(a) * self._nrm2(a)
        if not spare > NOISE * epsilon(R) * (np.abs(a) @ np.abs(R[:p, :p]) @ np.abs(back_substitute(R[:p, :p], a))):
            raise self._cannot_drop()
        alpha = sqrt(spare)
        # The row's residual over α is what it takes out of the norm of the residuals.
        leaving, before = float(row[p] - a @ R[:p, p]) / alpha, abs(float(R[p, p]))
        longest = max(self._longest_y, self._nrm2(R[:, p]))
        if abs(leaving) > hypot(before, epsilon(R) ** 0.25 * longest / alpha):
            raise DowndateError("This row cannot be deleted: the RSS would be negative, so it was never added.")
        out = np.zeros_like(row)
        out[p] = leaving
        for j in reversed(range(p)):  # the rotations that turn (a, α) into (0, 1) turn `out` into the row
            radius = hypot(alpha, a[j])
            self._rotate(out[j:], R[j, j:], alpha / radius, float(a[j]) / radius)
            alpha = radius
        R[p, p] = sqrt(max(before - abs(leaving), 0)) * sqrt(before + abs(leaving))
        self.R, self.rows, self._longest_y = R, self.rows - 1, longest

    def fit(self, columns: Iterable[int] | None = None) -> Fit:
        """`coef`, `rss` and `se` of the rows so far, on all columns or on some; the others get zero."""
        chosen, R, rows = self._chosen(columns), self.R, self.rows
        if (k := len(chosen)) < self.columns:
            R = qr(R[:, [*chosen, -1]], mode="r")[0]

        def se() -> Array:
            sigma = abs(R[k, k]) / sqrt(rows - k) if rows > k else np.nan
            spread = back_substitute(R[:k, :k], np.eye(k, dtype=R.dtype)) * sigma
            return scatter(np.hypot.reduce(spread, axis=1), chosen, self.columns)

        coef = scatter(solve_factored(R[:k, :k], R[:k, k], rows), chosen, self.columns)
        return Fit(coef, rss=lambda: R[k, k] ** 2, se=se)

    def _rotate(self, first: Array, second: Array, cosine: float, sine: float) -> None:
        self._rot(first, second, cosine, sine, overwrite_x=True, overwrite_y=True)


class RecursiveLeastSquares(Stream):
    """Sums of products until the first fit; from then on, Sherman and Morrison's update of their inverse."""

    def __init__(self, columns: int, dtype: Any = "float64") -> None:
        super().__init__(columns, dtype)
        self.T: Array = np.zeros((self.columns + 1,) * 2, dtype=self.dtype)
        self.swept = np.zeros(self.columns + 1, dtype=bool)

    def add_row(self, x: Any, y: Any) -> None:
        self._change(self._row(x, y), 1)

    def drop_row(self, x: Any, y: Any) -> None:
        """Raises DowndateError if it cannot be done."""
        self._change(self._row(x, y), -1)

    def _change(self, row: Array, sign: int) -> None:
        inside = np.where(self.swept, row, 0)
        # Where swept, the gain (XᵀX)⁻¹x; elsewhere, the row's error of prediction.
        v = np.where(self.swept, 0, row) + self.T @ inside
        spare = 1 + sign * (inside @ v)
        if sign < 0:
            noise = NOISE * epsilon(row) * (np.abs(inside) @ np.abs(self.T) @ np.abs(inside))
            if not (spare > noise and self.rows > self.swept.sum()):
                raise self._cannot_drop()
            if max(noise / spare, epsilon(row) / spare**2) > sqrt(epsilon(row)):
                warnings.warn("deleting this row loses over half the digits of (XᵀX)⁻¹", LinAlgWarning, stacklevel=3)
        self.T = self._finite(self.T + np.outer(v, np.where(self.swept, -v, v) * (sign / spare)))
        self.rows += sign

    def fit(self, columns: Iterable[int] | None = None) -> Fit:
        """Sweep these columns in and the others out. Returns `coef` and `rss`."""
        wanted, T = np.isin(np.arange(len(self.T)), self._chosen(columns)), self.T.copy()
        for k in [*np.flatnonzero(self.swept & ~wanted), *np.flatnonzero(wanted & ~self.swept)]:
            if not T[k, k] > 0:
                raise LinAlgError(f"column {k} depends on the others to working precision")
            sweep_on(T, k)
        self.T, self.swept = T, wanted
        return Fit(np.where(wanted, T[:, -1], 0)[:-1], rss=T[-1, -1])
