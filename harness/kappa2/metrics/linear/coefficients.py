"""The errors of the coefficients, each in units of its column: z = Dβ."""

import numpy as np

from kappa2.metrics import Score
from kappa2.metrics.linear.answer import norm
from kappa2.metrics.linear.attempt import Attempt, Quantity
from kappa2.metrics.linear.sensitivity import Sensitivity
from kappa2_problems.model import Array

CERTIFIED_PRECISION = 1e-14  # NIST rounds its values to 15 digits
UNLIKELY_LUCK = 1000  # rounding errors seldom cancel to this fraction of their expected size


@Quantity
def coef(attempt: Attempt) -> Score:
    """‖ẑ − z‖ / ‖z‖; against ‖y‖ if z is zero."""
    answer = attempt.answer
    size = norm(answer.z) or answer.y_norm
    if answer.rank < answer.p:
        return _minimum_norm(attempt, size) if attempt.solver.rank_policy == "minimum-norm" else _not_unique(attempt)
    undeclared = attempt.short and attempt.solver.rank_policy != "drop"
    excuse = "short rank, and no declared choice of solution" if undeclared else ""
    score = attempt.score("coef", norm(attempt.coef_errors) / size, lambda s, e: e * s.coef / size, excuse)
    if 0 < score.error <= attempt.promise.u < score.bound / UNLIKELY_LUCK and not score.reason:
        return score._replace(reason="as accurate as if it worked in higher precision")
    return score


def _minimum_norm(attempt: Attempt, size: float) -> Score:
    """The shortest β depends on the units, so the perturbation theory is that of the unscaled X."""
    c = attempt.answer.conditioning
    length = norm(attempt.answer.z / c.relative_norms)

    def estimate(s: Sensitivity, e: float) -> float:
        # The error of the fitted values over the least singular value, and the turn of the null space.
        return e * c.kappa * (s.fitted / c.raw_norm + length) / size if attempt.answer.rank else e

    score = attempt.score("coef", norm(attempt.coef_errors) / size, estimate)
    return score._replace(reason=score.reason or "not the minimum-norm solution" * (score.error > score.allowed))


def _not_unique(attempt: Attempt) -> Score:
    """The error of the part that every least-squares solution shares."""
    answer = attempt.answer
    Vt = answer.svd[2]
    size = norm(Vt @ answer.z) or answer.y_norm
    error = norm(Vt @ attempt.coef_errors) / size if attempt.finite else np.inf
    # Columns that are zero, or whose exact coefficient is, cannot show whether they were dropped.
    excuse = "" if attempt.solver.rank_policy == "drop" else "short rank, and no declared choice of solution"
    return attempt.score("coef", error, lambda s, e: e * s.coef / size, excuse)


@Quantity
def coef_worst(attempt: Attempt) -> Score | None:
    """The largest relative error of a coefficient that is not zero."""
    z = attempt.answer.z
    if attempt.short or not z.any():
        return None
    return _worst(attempt, "coef_worst", attempt.coef_errors, z, 0)


@Quantity
def coef_certified(attempt: Attempt) -> Score | None:
    """The same against a published answer for decimal data, which the floats only approximate."""
    answer, certified = attempt.answer, attempt.answer.problem.certified
    if certified is None or "coef" not in certified.values or attempt.short:
        return None
    z = np.ldexp(certified.values["coef"].astype(np.float64), answer.coef_powers) * answer.column_norms
    if not z.any():
        return None
    ceiling = float(np.abs((answer.z - z)[z != 0] / z[z != 0]).max()) + CERTIFIED_PRECISION
    return _worst(attempt, "coef_certified", attempt.z - z, z, ceiling)


def _worst(attempt: Attempt, name: str, errors: Array, z: Array, floor: float) -> Score:
    sizes = np.where(z == 0, np.inf, np.abs(z))
    error = float((np.abs(errors) / sizes).max()) if attempt.finite else np.inf
    return attempt.score(name, error, lambda s, e: floor + e * float((s.each_coef / sizes).max()))
