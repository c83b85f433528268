"""The proven least-squares fit, from the exact Gram matrix of [X y]."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from flint import arb, fmpq
from mpmath import mp

from kappa2_problems.errors import InputError
from kappa2_problems.exact.data import numbers, regression
from kappa2_problems.exact.gram import gram
from kappa2_problems.exact.integers import Exact, to_flint
from kappa2_problems.exact.proof import FIRST_PRECISION, Ball, Mpf, precision, prove, to_mpf
from kappa2_problems.exact.refinement import MOST_ROWS_PER_COLUMN, Preconditioner, precondition
from kappa2_problems.model import Array
from kappa2_problems.reference.balls import Numbers, exported, objects
from kappa2_problems.reference.equations import NormalEquations
from kappa2_problems.reference.influence import Influence
from kappa2_problems.reference.rows import Data, Rows
from kappa2_problems.reference.statistics import Statistics

MAX_COLUMNS = 2000  # the Gram matrix has p² big integers, and its solve takes p³ operations on them
COPIED_ENTRIES = 2**20  # a larger X, if tall, is copied only when a quantity needs its rows


class _Given:
    """An attribute that gives the balls of the same name, from a part of the reference, as mpmath numbers."""

    def __init__(self, part: str, convert: Callable[[Any], Any]) -> None:
        self._part, self._convert = part, convert

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, reference: Any, owner: type | None = None) -> Any:
        if reference is None:
            return self
        value = vars(reference)[self._name] = self._convert(getattr(getattr(reference, self._part), self._name))
        return value


@dataclass(frozen=True, eq=False, repr=False)
class LinearReference(NormalEquations):
    """Each quantity is proven when it is first read. Later edits to the data cannot make one wrong."""

    data: Data | None = None
    borrowed: bool = False  # the data is still the caller's, who may change it

    @classmethod
    def of(cls, X: Any, y: Any, weights: Any = None) -> "LinearReference":
        X, y, weights = regression(X, y, weights)
        if X.shape[1] > MAX_COLUMNS:
            raise InputError(f"X has {X.shape[1]:,} columns; the limit is {MAX_COLUMNS:,}.")
        data, rows = Data(X, y, weights), len(X) if weights is None else int(np.count_nonzero(weights))
        borrowed = X.size > COPIED_ENTRIES and len(X) > MOST_ROWS_PER_COLUMN * X.shape[1]
        return cls(gram(*data), rows, data if borrowed else data.copy(), borrowed)

    def _precondition(self, columns: Any) -> Preconditioner | None:
        return precondition(self.data.X[:, columns], self.data.weights) if self.data and not self.borrowed else None

    @property
    def df_resid(self) -> int:
        return self.rows - self.rank

    @cached_property
    def coef(self) -> tuple[Mpf, ...]:
        """The coefficients; those of minimum norm when the rank is short."""
        return tuple(map(to_mpf, self.coef_balls))

    @property
    def rss(self) -> Mpf:
        """The weighted sum of squared residuals."""
        return to_mpf(self.rss_ball)

    @cached_property
    def se(self) -> tuple[Mpf, ...]:
        """Square roots of the diagonal of (XᵀWX)⁺ × rss / df_resid; NaN when df_resid is 0."""
        return tuple(map(exported, Statistics(self, Fraction(self.rows), False).se))

    @property
    def df_model(self) -> int:
        return self.statistics.df_model

    # docs/references.md defines each of these.
    sigma, mse, sst, ssr, msr, f, f_p, r2, adj_r2 = (_Given("statistics", exported) for _ in range(9))
    t, p, vif, sequential_ss = (_Given("statistics", lambda balls: tuple(Numbers(balls))) for _ in range(4))
    cov = _Given("statistics", Numbers)
    studentized, studentized_external, cooks, dffits = (_Given("_influence", Numbers) for _ in range(4))
    fitted, residuals, leverage = (_Given("by_row", Numbers) for _ in range(3))

    def contrast(self, c: Any) -> tuple[Mpf, Mpf]:
        """cᵀβ and its standard error, for a c that gives the same value in every least-squares solution."""
        row = numbers("c", c)
        if row.shape != (self.columns,):
            raise InputError(f"A contrast has one number for each of the {self.columns} columns, not {row.shape}.")
        exact = Exact.of(row[None])
        ints = to_flint(exact.ints)
        if self.rank < self.columns and to_flint(np.vstack([self.gram.ints[:-1, :-1], exact.ints])).rank() > self.rank:
            raise InputError("The contrast is not estimable: it is no combination of the rows of X.")
        unit = exact.flint_unit**2 / self.gram.flint_unit
        (variance,) = prove(lambda m: (m(ints) * self.inverse(m) * m(ints).transpose() * unit).entries())
        with precision(FIRST_PRECISION):
            return self.predict(row[None])[0], exported((variance * self.statistics.mse).sqrt())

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
        data = self.data and self._data._replace(X=self._data.X[:, kept[:-1]])
        return LinearReference(self.gram[np.ix_(kept, kept)], self.rows, data)

    # What the statistics are built from.

    @cached_property
    def rss_ball(self) -> Ball:
        if not self.df_resid:
            return arb(0)
        # Beside a proven value, a stubborn ball around zero is taken to rationals early.
        return prove(lambda matrix: [self.residual_squares(matrix), matrix([[1]])[0, 0]])[0]

    @cached_property
    def inverse_diagonal(self) -> Array:
        def diagonal(matrix: Any) -> Any:
            inverse = self.inverse(matrix)
            return (matrix([[inverse[j, j] for j in range(self.columns)]]) * (1 / self.gram.flint_unit)).entries()

        return objects(prove(diagonal))

    @cached_property
    def constant(self) -> int | None:
        """The first column that holds one nonzero value in all the rows of positive weight."""
        X, _, weights = self._data
        rows = np.arange(len(X)) if weights is None else np.flatnonzero(weights)
        first = X[rows[0]]
        candidates = np.flatnonzero((first != 0) & (X[rows[-8:]] == first).all(axis=0))
        return next((int(j) for j in candidates if (X[rows, j] == first[j]).all()), None)

    def total_squares(self, centered: bool) -> Any:
        """Of y about zero or about its weighted mean, as a rational."""
        sums, c = self.gram, self.constant
        if not centered:
            return sums.ints[-1, -1] * sums.flint_unit
        if c is None:
            _, y, weights = self._data
            sums, c = gram(np.ones((len(y), 1)), y, weights), 0
        return (sums.ints[-1, -1] - fmpq(sums.ints[c, -1] ** 2, sums.ints[c, c])) * sums.flint_unit

    @cached_property
    def statistics(self) -> Statistics:
        return Statistics(self, Fraction(self.rows), self.constant is not None)

    @cached_property
    def by_row(self) -> Rows:
        return Rows(self, self._data)

    @cached_property
    def _influence(self) -> Influence:
        return Influence(self.by_row, self.rank, self.df_resid)

    @cached_property
    def _data(self) -> Data:
        if self.data is None:
            raise ValueError("this reference was made from a Gram matrix alone, without its rows")
        if not self.borrowed:
            return self.data
        data = self.data.copy()
        if (gram(*regression(*data)) - self.gram).ints.any():
            raise InputError("The data has been changed since its reference was made. Make a new reference.")
        return data

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickling rounds an mpf to the receiver's precision, so only the integers travel.
        return LinearReference, (self.gram, self.rows, self.data and self._data)

    def __repr__(self) -> str:
        coef = ", ".join(mp.nstr(value, 30) for value in self.coef)
        return f"LinearReference(coef=({coef}), rss={mp.nstr(self.rss, 30)}, rank={self.rank})"
