"""The proven least-squares fit, from the exact Gram matrix of [X y]."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from flint import arb
from mpmath import mp

from kappa2_problems.errors import InputError
from kappa2_problems.exact.data import numbers, regression
from kappa2_problems.exact.gram import gram
from kappa2_problems.exact.integers import Exact, to_flint
from kappa2_problems.exact.proof import FIRST_PRECISION, Ball, Mpf, precision, prove, to_mpf
from kappa2_problems.exact.rank import independent_columns

MAX_COLUMNS = 2000  # the Gram matrix has p² big integers, and its solve takes p³ operations on them


@dataclass(frozen=True, eq=False, repr=False)
class LinearReference:
    """Each quantity is proven when it is first read. The data is not kept: later edits change nothing."""

    gram: Exact  # [X y]ᵀ W [X y]
    rows: int  # of positive weight

    @classmethod
    def of(cls, X: Any, y: Any, weights: Any = None) -> "LinearReference":
        X, y, weights = regression(X, y, weights)
        if X.shape[1] > MAX_COLUMNS:
            raise InputError(f"X has {X.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}.")
        return cls(gram(X, y, weights), len(X) if weights is None else int(np.count_nonzero(weights)))

    @property
    def columns(self) -> int:
        return len(self.gram.ints) - 1

    @cached_property
    def basis(self) -> list[int]:
        """Independent columns that span all the others."""
        return independent_columns(self.gram.ints[:-1, :-1], at_most=self.rows)

    @property
    def rank(self) -> int:
        return len(self.basis)

    @property
    def df_resid(self) -> int:
        return self.rows - self.rank

    @cached_property
    def coef(self) -> tuple[Mpf, ...]:
        """The coefficients; those of minimum norm when the rank is short."""
        return tuple(map(to_mpf, prove(lambda matrix: self.solution(matrix).entries())))

    @property
    def rss(self) -> Mpf:
        """The weighted sum of squared residuals."""
        return to_mpf(self._rss)

    @cached_property
    def se(self) -> tuple[Mpf, ...]:
        """Square roots of the diagonal of (XᵀWX)⁺ × rss / df_resid; NaN when df_resid is 0."""
        if not self.df_resid:
            return (mp.nan,) * self.columns

        def diagonal(matrix: Any) -> list[Any]:
            inverse = self.inverse(matrix)
            return [inverse[j, j] / self.gram.flint_unit for j in range(self.columns)]

        with precision(FIRST_PRECISION):
            return tuple(to_mpf((entry * self._rss / self.df_resid).sqrt()) for entry in prove(diagonal))

    def predict(self, X: Any) -> tuple[Mpf, ...]:
        """X times the exact coefficients, proven however much the terms cancel."""
        rows = Exact.of(numbers("X", X))
        if rows.ints.shape[1:] != (self.columns,):
            raise InputError(f"X must have {self.columns} columns, but its shape is {rows.ints.shape}.")
        ints, unit = to_flint(rows.ints), rows.flint_unit
        balls = prove(lambda matrix: (matrix(ints) * self.solution(matrix) * unit).entries())
        return tuple(map(to_mpf, balls))

    def without(self, dropped: list[int]) -> "LinearReference":
        """The fit on the other columns."""
        kept = np.delete(np.arange(self.columns + 1), dropped)
        return LinearReference(self.gram[np.ix_(kept, kept)], self.rows)

    # The formulas below run on balls or on rationals, as `matrix` says, in the unit of `gram.ints`.

    def solution(self, matrix: Any) -> Any:
        """The coefficients as a column."""
        if self.rank == self.columns:
            return self._basic_solution(matrix)
        if not self.rank:
            return matrix(self.columns, 1)
        # The normal equations of the basis, Cβ = c, imply the rest. Their shortest solution is C⁺c.
        C = self._block(matrix, self.basis, range(self.columns))
        return C.transpose() * (C * C.transpose()).solve(self._block(matrix, self.basis, [-1]))

    def inverse(self, matrix: Any, scales: Any = None) -> Any:
        """(S XᵀWX S)⁺, for a diagonal matrix S of column scales that defaults to the identity."""
        if not self.rank:
            return matrix(self.columns, self.columns)
        square = self._block(matrix, self.basis, self.basis)
        if self.rank == self.columns:
            return (square if scales is None else scales * square * scales).inv()
        # XᵀWX = Cᵀ square⁻¹ C, where C has full row rank.
        C = self._block(matrix, self.basis, range(self.columns))
        C = C if scales is None else C * scales
        lift = (C * C.transpose()).solve(C)
        return lift.transpose() * square * lift

    def _basic_solution(self, matrix: Any) -> Any:
        return self._block(matrix, self.basis, self.basis).solve(self._block(matrix, self.basis, [-1]))

    def _block(self, matrix: Any, rows: Any, columns: Any) -> Any:
        return matrix(to_flint(self.gram.ints.take(rows, axis=0).take(columns, axis=1)))

    @cached_property
    def _rss(self) -> Ball:
        def sums_of_squares(matrix: Any) -> list[Any]:
            total = rss = self._block(matrix, [-1], [-1])
            if self.rank:
                rss = total - self._block(matrix, [-1], self.basis) * self._basic_solution(matrix)
            # Beside a proven total, a stubborn ball around zero is taken to rationals early.
            return [value[0, 0] * self.gram.flint_unit for value in (rss, total)]

        return prove(sums_of_squares)[0] if self.df_resid else arb(0)

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickling rounds an mpf to the receiver's precision, so only the integers travel.
        return LinearReference, (self.gram, self.rows)

    def __repr__(self) -> str:
        coef = ", ".join(mp.nstr(value, 30) for value in self.coef)
        return f"LinearReference(coef=({coef}), rss={mp.nstr(self.rss, 30)}, rank={self.rank})"
