"""The lasso in exact rationals: a search for the active set, then a check that does not trust it."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from flint import fmpq

from kappa2_problems.exact.cone import LEAST_GUESSED, rough_weights
from kappa2_problems.exact.data import regression
from kappa2_problems.exact.integers import Exact
from kappa2_problems.exact.proof import Mpf
from kappa2_problems.exact.rank import independent_columns
from kappa2_problems.exact.rationals import Rational, block, column, matrix_of, mpfs, rational
from kappa2_problems.exact.settings import size, within_limit
from kappa2_problems.model import Array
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
    X, y, _ = regression(X, y)
    free = LinearReference.of(X, y)
    within_limit("lasso", free.columns)
    coef = _search(free.gram, limit, _rough_signs(X, y, limit))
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


def _rough_signs(X: Array, y: Array, penalty: Rational) -> dict[int, int]:
    """A guess at the active columns and their signs. Nothing rests on it but speed.

    The residual is the point r nearest to y with |Xᵀr| ≤ penalty. That is a least-distance problem, whose
    active constraints are the columns that non-negative least squares uses (Lawson and Hanson).
    """
    p = X.shape[1]
    if p >= LEAST_GUESSED:
        with np.errstate(all="ignore"), suppress(OverflowError, np.linalg.LinAlgError):
            R = np.asarray(np.linalg.qr(np.column_stack([X, y]).astype(np.float64), mode="r"))
            columns, length = np.hstack([R[:, :p], -R[:, :p]]), np.linalg.norm(R[:, p])
            system = np.vstack([columns, (R[:, p] @ columns - float(penalty)) / length])
            weights = rough_weights(system / np.abs(system).max(axis=0), np.eye(len(system))[-1])
            return {j % p: 1 if j < p else -1 for j in np.flatnonzero(weights).tolist()}
    return {}


def _start(gram: Exact, penalty: Rational, guess: dict[int, int]) -> dict[int, Rational]:
    """The coefficients of the lasso on those of the guessed columns that are independent and keep their signs."""
    active = list(guess)
    active = [active[at] for at in independent_columns(gram.ints[np.ix_(active, active)], len(active))]
    while True:
        right = block(gram, active, [-1]) - column(guess[j] * penalty for j in active)
        coef = dict(zip(active, block(gram, active, active).solve(right).entries(), strict=True))
        active = [j for j in active if guess[j] * coef[j] > 0]
        if len(active) == len(coef):
            return coef


def _search(gram: Exact, penalty: Rational, guess: dict[int, int]) -> list[Rational]:
    """Goldfarb and Idnani's active-set method. The objective falls with each column that enters, so it ends."""
    p = len(gram.ints) - 1
    start = _start(gram, penalty, guess)
    coef = [start.get(j, fmpq(0)) for j in range(p)]
    signs = {j: guess[j] for j in start}  # of the active columns, which stay independent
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
