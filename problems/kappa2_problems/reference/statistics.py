"""Inference and the analysis of variance of a proven fit, as balls.

Whatever can cancel is rational in the data and goes through `prove`. The rest is products, quotients
and roots of those, which lose a bit or two each.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import cached_property, lru_cache, wraps
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from flint import arb, ctx

from kappa2_problems.exact.proof import PROVEN_BITS, Ball, balanced, precision, prove, solve
from kappa2_problems.exact.rationals import rational
from kappa2_problems.model import Array
from kappa2_problems.reference.balls import INFINITE, UNDEFINED, WORKING_PRECISION, objects

if TYPE_CHECKING:
    from kappa2_problems.reference.linear import LinearReference

T = TypeVar("T")
TAIL_BITS = 52  # beyond those to be proven: enough for most tails, and far less than their arguments have
MODERATE_TAIL = 2.0**-26  # from here on, a tail can be had as one less the other, with those bits
MANY_ROWS = 16
ELIMINATED_ROWS = 3  # twice as many are eliminated one by one; more go by halves, which keeps the radii small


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


def upper_tail(odds: Any, df_model: Any, df_resid: Any, bits: int = PROVEN_BITS) -> Ball:
    """P(F > f), from the explained over the residual sum of squares: odds = df_model f / df_resid.

    With x = 1 / (1 + odds), it is the incomplete beta function
    I(x; a, b) = xᵃ (1 − x)ᵇ ₂F₁(a + b, 1; a + 1; x) / (a B(a, b)).
    """
    if odds == 0:
        return arb(1)
    share = 1 / (1 + arb(odds))
    rest = share * odds
    if not rest > 0:  # too few bits; flint would search long for a finite ball
        return UNDEFINED
    for working in (bits + TAIL_BITS, ctx.prec):
        with precision(working):
            a, b, beta = _beta(df_resid, df_model, working)
            front = share**a * rest**b / beta
            # Unless the tail is tiny, the series of the other one converges faster.
            if rest * a < share * b or (share > rest and front > MODERATE_TAIL):
                tail = 1 - front * rest.hypgeom_2f1(a + b, 1, b + 1) / b
            else:
                tail = front * share.hypgeom_2f1(a + b, 1, a + 1) / a
        if tail.rel_accuracy_bits() >= bits:
            break
    return tail


@lru_cache(maxsize=64)
def _beta(df_resid: Any, df_model: Any, bits: int) -> tuple[Ball, Ball, Ball]:
    """a, b and B(a, b), at the current precision of `bits`."""
    a, b = arb(df_resid) / 2, arb(df_model) / 2
    return a, b, (a.lgamma() + b.lgamma() - (a + b).lgamma()).exp()


class Statistics:
    """Under stated conventions: how many observations count, whether the total is centred, a factor on cov."""

    def __init__(
        self,
        fit: "LinearReference",
        observations: Fraction,
        centered: bool,
        factor: Fraction = Fraction(1),
        tail_bits: int = PROVEN_BITS,  # to prove of the p-values, whose cost grows with them
    ) -> None:
        self.fit, self.centered, self._tail_bits = fit, centered, tail_bits
        self.df_resid, self.df_model = observations - fit.rank, fit.rank - centered
        self._df = int(self.df_resid) if self.df_resid.denominator == 1 else rational(self.df_resid)
        self._factor = rational(factor)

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
        if self.df_resid <= 0:  # spares the inverse
            return np.full(self.fit.columns, UNDEFINED)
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
            odds = (coef[j, 0] * coef[j, 0] / (rss * inverse[j, j]) for j in left)
            return [upper_tail(each, 1, self._df, self._tail_bits) for each in odds]

        tails[left] = prove(formula, self._tail_bits) if left else []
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
        return np.asarray(squares * fit.inverse_diagonal * arb(fit.gram.flint_unit))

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
        return self._proven(lambda rss: upper_tail((self._total - rss) / rss, self.df_model, self._df))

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
        fit, basis, unit = self.fit, self.fit.basis, self.fit.gram.flint_unit

        def eliminated(matrix: Any) -> list[Any]:
            # The first columns join one by one. The last ones leave the whole fit, which is the same
            # elimination on the inverse and the coefficients.
            G, c, M, b = fit.basic_system(matrix)
            joining = _falls_among(matrix, G, c, range(fit.rank // 2))
            leaving = _falls_among(matrix, M, b, range(fit.rank // 2, fit.rank)[::-1])
            return [matrix([[1]])[0, 0], *(matrix([joining + leaving[::-1]]) * unit).entries()]

        squares = np.full(fit.columns, arb(0))
        squares[basis] = prove(eliminated)[1:] if basis else []
        return squares


def _falls_among(matrix: Any, G: Any, c: Any, order: range) -> list[Any]:
    if len(order) > MANY_ROWS:  # the falls do not depend on the units, but flint's radii and speed do
        G, c, _ = balanced(G, c)
    return _falls(matrix, [[G[i, j] for j in order] + [c[i, 0]] for i in order])


def _falls(matrix: Any, equations: list[list[Any]]) -> list[Any]:
    """The fall in the RSS at each step of eliminating the normal equations [G c]."""
    if (k := len(equations) // 2) > ELIMINATED_ROWS:
        top, bottom = equations[:k], equations[k:]
        right = matrix([row[k:] for row in top])
        explained = matrix([row[:k] for row in bottom]) * solve(matrix([row[:k] for row in top]), right)
        rest = matrix([row[k:] for row in bottom]) - explained
        return _falls(matrix, [[*row[:k], row[-1]] for row in top]) + _falls(matrix, rest.tolist())
    falls, upper = [], [row[j:] for j, row in enumerate(equations)]  # G is symmetric
    for j, (pivot, *row) in enumerate(upper):
        falls.append(row[-1] * row[-1] / pivot)
        for k, lower in enumerate(upper[j + 1 :]):
            factor = row[k] / pivot
            lower[:] = [value - factor * above for value, above in zip(lower, row[k:], strict=True)]
    return falls


def _evident_tail(value: Ball) -> Ball | None:
    """The p-value of a statistic that is zero, infinite or undefined."""
    if value.is_zero():
        return arb(1)
    if value.is_finite():
        return None
    return UNDEFINED if value.is_nan() else arb(0)
