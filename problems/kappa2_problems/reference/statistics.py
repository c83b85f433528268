"""Inference, the analysis of variance and diagnostics of a proven fit, as balls.

Whatever can cancel is rational in the data and goes through `prove`. The rest is products, quotients
and roots of those, which lose a bit or two each.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from flint import arb, ctx

from kappa2_problems.exact.proof import PROVEN_BITS, Ball, precision, prove, solve
from kappa2_problems.exact.rationals import rational
from kappa2_problems.model import Array
from kappa2_problems.reference.balls import INFINITE, UNDEFINED, WORKING_PRECISION, objects
from kappa2_problems.reference.rows import Rows

if TYPE_CHECKING:
    from kappa2_problems.reference.linear import LinearReference

T = TypeVar("T")
TAIL_PRECISION = 160  # enough for most tails, and twice as fast as the precision of their arguments
ELIMINATED_ROWS = 12  # twice as many are eliminated one by one; more go by halves, which keeps the radii small


def statistic(formula: Callable[["Statistics"], T]) -> "cached_property[T]":
    @wraps(formula)
    def computed(self: "Statistics") -> T:
        with precision(WORKING_PRECISION):
            return formula(self)

    return cached_property(computed)


def ratio(top: Ball, bottom: Ball) -> Ball:
    """Infinite where only the denominator is zero."""
    if bottom.is_zero() and top.is_finite() and not top.is_zero():
        return INFINITE if top > 0 else -INFINITE
    return top / bottom


def upper_tail(share: Any, df_model: Any, df_resid: Any) -> Ball:
    """P(F > f), from the share of the residual in the sum of squares: df_resid / (df_resid + df_model f)."""
    share, rest, a, b = arb(share), arb(1 - share), arb(df_resid) / 2, arb(df_model) / 2
    if not (share > 0 and rest > 0):  # too few bits; flint would search long for a finite ball
        return UNDEFINED
    for bits in (TAIL_PRECISION, ctx.prec):
        with precision(bits):
            # Below F = 1 the tail is near 1, and the other one converges faster.
            if rest * a < share * b:
                tail = 1 - rest.beta_lower(b, a, regularized=True)
            else:
                tail = share.beta_lower(a, b, regularized=True)
        if tail.rel_accuracy_bits() >= PROVEN_BITS:
            break
    return tail


class Statistics:
    """Under stated conventions: how many observations count, whether the total is centred, a factor on cov."""

    def __init__(
        self,
        fit: "LinearReference",
        observations: Fraction,
        centered: bool,
        factor: Fraction = Fraction(1),
        rows: Rows | None = None,
    ) -> None:
        self.fit, self.centered, self._given_rows = fit, centered, rows
        self.df_resid, self.df_model = observations - fit.rank, fit.rank - centered
        self._df, self._factor = rational(self.df_resid), rational(factor)

    @statistic
    def mse(self) -> Ball:
        return self.fit.rss_ball / self._df if self.df_resid > 0 else UNDEFINED

    @statistic
    def sigma(self) -> Ball:
        return self.mse.sqrt()

    # Of the coefficients

    @statistic
    def cov(self) -> Array:
        inverse = objects(prove(lambda matrix: self.fit.inverse(matrix).entries()))
        return np.asarray(inverse * (self.mse * self._factor / self.fit.gram.flint_unit)).reshape(self.fit.columns, -1)

    @statistic
    def se(self) -> Array:
        return np.asarray(np.sqrt(self.fit.inverse_diagonal * (self.mse * self._factor)))

    @statistic
    def t(self) -> Array:
        return objects(map(ratio, self.fit.coef_balls, self.se))

    @statistic
    def p(self) -> Array:
        fit, tails = self.fit, objects(map(_evident_tail, self.t))
        left = [j for j, tail in enumerate(tails) if tail is None]

        def formula(matrix: Any) -> list[Ball]:
            coef, inverse = fit.solution(matrix), fit.inverse(matrix)
            rss = fit.residual_squares(matrix) * self._factor / fit.gram.flint_unit
            return [upper_tail(rss / (rss + coef[j, 0] * coef[j, 0] / inverse[j, j]), 1, self._df) for j in left]

        tails[left] = prove(formula) if left else []
        return tails

    @statistic
    def vif(self) -> Array:
        fit, G, c = self.fit, self.fit.gram.ints, self.fit.constant
        if fit.rank < fit.columns:
            return np.full(fit.columns, UNDEFINED)
        if c is None:
            squares = objects(map(arb, G.diagonal()[:-1]))
        else:
            squares = objects(arb(G[j, j] * G[c, c] - G[j, c] ** 2) / G[c, c] for j in range(fit.columns))
            squares[c] = UNDEFINED
        return np.asarray(squares * fit.inverse_diagonal * fit.gram.flint_unit)

    # The analysis of variance

    @cached_property
    def _total(self) -> Any:
        return self.fit.total_squares(self.centered)

    def _proven(self, formula: Callable[[Any], Any]) -> Ball:
        """A rational function of the RSS."""
        return prove(lambda matrix: [formula(self.fit.residual_squares(matrix)), matrix([[1]])[0, 0]])[0]

    @statistic
    def sst(self) -> Ball:
        return arb(self._total)

    @statistic
    def ssr(self) -> Ball:
        return self._proven(lambda rss: self._total - rss) if self.fit.df_resid else self.sst

    @statistic
    def msr(self) -> Ball:
        return self.ssr / self.df_model if self.df_model > 0 else UNDEFINED

    @statistic
    def f(self) -> Ball:
        return ratio(self.msr, self.mse)

    @statistic
    def f_p(self) -> Ball:
        evident = arb(1) if self.f < 0 else _evident_tail(self.f)
        if evident is not None:
            return evident
        return self._proven(lambda rss: upper_tail(rss / self._total, self.df_model, self._df))

    @statistic
    def r2(self) -> Ball:
        return self.ssr / self.sst

    @statistic
    def adj_r2(self) -> Ball:
        if not self._total or self.df_resid <= 0:
            return UNDEFINED
        return self._proven(lambda rss: 1 - rss / self._total * (self._df + self.df_model) / self._df)

    @statistic
    def sequential_ss(self) -> Array:
        fit, basis = self.fit, self.fit.basis

        def eliminated(matrix: Any) -> list[Any]:
            rest = np.array(fit.block(matrix, basis, [*basis, -1]).tolist())
            return [matrix([[1]])[0, 0], *(_falls(matrix, rest) * fit.gram.flint_unit)]

        squares = np.full(fit.columns, arb(0))
        squares[basis] = prove(eliminated)[1:] if basis else []
        return squares

    # Of the rows. Those of zero weight or full leverage have no studentized residual.

    @property
    def _rows(self) -> Rows:
        return self._given_rows or self.fit.by_row

    @statistic
    def studentized(self) -> Array:
        rows = self._rows
        return self._counted(rows.weighted_residuals * objects(map(arb.rsqrt, rows.slack * self.mse)))

    @statistic
    def studentized_external(self) -> Array:
        rows = self._rows
        scale = arb(self._df - 1).sqrt() if self.df_resid > 1 else UNDEFINED
        return self._counted(rows.weighted_residuals * scale * objects(map(arb.rsqrt, rows.deleted)))

    def _counted(self, values: Array) -> Array:
        values[~self._rows.counted] = UNDEFINED
        return values

    @statistic
    def _odds(self) -> Array:
        return np.asarray(self._rows.leverage / self._rows.slack)

    @statistic
    def cooks(self) -> Array:
        return np.asarray(self.studentized * self.studentized * self._odds / arb(self.fit.rank))

    @statistic
    def dffits(self) -> Array:
        return np.asarray(self.studentized_external * np.sqrt(self._odds))


def _falls(matrix: Any, equations: Array) -> Array:
    """The fall in the RSS at each step of eliminating the normal equations [G c]."""
    if (k := len(equations) // 2) > ELIMINATED_ROWS:
        top, left = equations[:k], matrix(equations[k:, :k].tolist())
        explained = left * solve(matrix(top[:, :k].tolist()), matrix(top[:, k:].tolist()))
        halves = top[:, [*range(k), -1]], equations[k:, k:] - np.array(explained.tolist())
        return np.concatenate([_falls(matrix, half) for half in halves])
    falls = []
    while len(equations):
        pivot, row = equations[0, 0], equations[0, 1:]
        falls.append(row[-1] * row[-1] / pivot)
        equations = equations[1:, 1:] - (row[:-1] / pivot)[:, None] * row
    return objects(falls)


def _evident_tail(value: Ball) -> Ball | None:
    """The p-value of a statistic that is zero, infinite or undefined."""
    if value.is_zero():
        return arb(1)
    if value.is_finite():
        return None
    return UNDEFINED if value.is_nan() else arb(0)
