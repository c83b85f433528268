"""The lasso in exact rationals: a search for the active set, then a check that does not trust it."""

from dataclasses import dataclass, field
from typing import Any

from flint import fmpq

from kappa2_problems.exact.integers import Exact
from kappa2_problems.exact.proof import Mpf
from kappa2_problems.exact.rationals import Rational, block, column, matrix_of, mpfs, rational
from kappa2_problems.exact.settings import size, within_limit
from kappa2_problems.reference.linear import LinearReference


@dataclass(frozen=True, eq=False)
class LassoReference:
    coef: tuple[Mpf, ...]
    objective: Mpf
    rss: Mpf
    correlations: tuple[Mpf, ...]  # Xᵀ(y − Xβ)
    unique: bool  # proven: the columns whose correlation reaches the penalty are independent
    unpenalised: LinearReference = field(repr=False)

    @property
    def active(self) -> list[int]:
        return [j for j, value in enumerate(self.coef) if value]


def lasso_reference(X: Any, y: Any, penalty: Any) -> LassoReference:
    """An exact minimiser of ½‖y − Xβ‖² + penalty × ‖β‖₁."""
    limit = rational(size("penalty", penalty, zero=True))
    free = LinearReference.of(X, y)
    within_limit("lasso", free.columns)
    coef = _search(free.gram, limit)
    if not is_optimal(free.gram, coef, limit):
        raise ArithmeticError("the search for the lasso's active set ended at a point that is not optimal")
    found = _correlations(free.gram, coef)
    tied = free.without([j for j, value in enumerate(found) if abs(value) < limit])
    objective, rss = mpfs([lasso_objective(free.gram, coef, limit), 2 * lasso_objective(free.gram, coef, fmpq(0))])
    return LassoReference(mpfs(coef), objective, rss, mpfs(found), tied.rank == tied.columns, free)


def lasso_objective(gram: Exact, coef: list[Rational], penalty: Rational) -> Rational:
    v = column([*coef, -1])
    return (v.transpose() * matrix_of(gram) * v)[0, 0] / 2 + penalty * sum(map(abs, coef))


def is_optimal(gram: Exact, coef: list[Rational], penalty: Rational) -> bool:
    """No correlation exceeds the penalty, and that of an active column equals it, with the coefficient's sign."""
    pairs = zip(coef, _correlations(gram, coef), strict=True)
    return all(abs(c) <= penalty and b * c == abs(b) * penalty for b, c in pairs)


def _correlations(gram: Exact, coef: list[Rational]) -> list[Rational]:
    return list((matrix_of(gram[:-1]) * -column([*coef, -1])).entries())


def _search(gram: Exact, penalty: Rational) -> list[Rational]:
    """Goldfarb and Idnani's active-set method. The objective falls with each column that enters, so it ends."""
    p = len(gram.ints) - 1
    coef = [fmpq(0)] * p
    signs: dict[int, int] = {}  # of the active columns, which stay independent
    while True:
        found = _correlations(gram, coef)
        j = max(range(p), key=lambda j: abs(found[j]))
        excess, sign = abs(found[j]) - penalty, 1 if found[j] > 0 else -1
        if excess <= 0:
            return coef
        while j not in signs:
            # Coefficient j grows, and the active ones give way so that their correlations stay as they are.
            active = list(signs)
            cross = block(gram, active, [j])
            shares = block(gram, active, active).solve(cross)
            curvature = (block(gram, [j], [j]) - cross.transpose() * shares)[0, 0]
            rates = {i: sign * share for i, share in zip(active, shares.entries(), strict=True)}
            stops = [(excess / curvature, j)] if curvature else []
            stops += [(coef[i] / rate, i) for i, rate in rates.items() if signs[i] * rate > 0]
            step, stopper = min(stops, key=lambda stop: stop[0])
            for i, rate in rates.items():
                coef[i] -= step * rate
            coef[j] += step * sign
            excess -= step * curvature
            if stopper == j:
                signs[j] = sign
            else:
                del signs[stopper]
