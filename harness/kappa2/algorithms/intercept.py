"""The inference of a fit on centered columns, for the columns as they were given.

The slopes keep theirs. The intercept is a constant plus aᵀγ, where γ are the centered fit's coefficients and
a = eₖ − shifts. Its variance aᵀ cov a cancels when the columns are nearly dependent, which would cost a stable
solver κ². So it is taken as ‖R⁻ᵀa‖², from a QR of the centered columns that is made when a field is first read.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.linalg import qr
from scipy.special import ndtr, stdtr

from kappa2.algorithms.base import back_substitute, scatter
from kappa2.fit import Fit
from kappa2_problems.model import Array


@dataclass(frozen=True, eq=False)
class MovedIntercept:
    centered: Fit
    X: Array  # centered
    weights: Array | None
    k: int  # the intercept's column
    shifts: Array  # what each slope takes from the intercept
    intercept: Any
    normal: bool  # whether p is from the normal distribution, and not from Student's

    def fields(self) -> dict[str, Any]:
        """Those that the centered fit has."""
        names = self.centered.fields.keys() & {"se", "cov", "t", "p"}
        if not (self.normal or "df_resid" in self.centered.fields):
            names.discard("p")
        return {name: partial(self._moved, name) for name in sorted(names) if "se" in self.centered.fields}

    @cached_property
    def _spread(self) -> tuple[Any, Array] | None:
        """The intercept's standard error and its row of the covariance. None unless the columns kept are a basis."""
        if (se := self.centered.se) is None:
            return None
        kept = np.flatnonzero(np.asarray(se) > 0)  # a dropped column has NaN or 0
        if self.k not in kept or self.centered.rank not in (None, len(kept)) or len(kept) > len(self.X):
            return None
        A = self.X[:, kept] if self.weights is None else self.X[:, kept] * np.sqrt(self.weights)[:, None]
        R = qr(A, mode="raw", check_finite=False)[1]
        if not R.diagonal().all():
            return None
        e = (kept == self.k).astype(R.dtype)
        own, moved = (back_substitute(R, a, transposed=True) for a in (e, e - self.shifts[kept]))
        sigma = se[self.k] / np.hypot.reduce(own)  # under whatever conventions the solver has
        row = scatter(back_substitute(R, moved * sigma) * sigma, kept, len(se))
        return np.hypot.reduce(moved) * sigma, row

    @np.errstate(all="ignore")
    def _moved(self, name: str) -> Array | None:
        if self._spread is None or (reported := getattr(self.centered, name)) is None:
            return None
        values, k, (se, row) = np.array(reported), self.k, self._spread
        t = self.intercept / se
        if name == "cov":
            values[k], values[:, k], values[k, k] = row, row, se * se
        elif name == "p":
            values[k] = 2 * (ndtr if self.normal else partial(stdtr, self.centered.df_resid))(-abs(float(t)))
        else:
            values[k] = se if name == "se" else t
        return values
