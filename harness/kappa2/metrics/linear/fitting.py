"""How well a fit fits. What a solver does not report is taken from its coefficients, without rounding."""

import numpy as np

from kappa2.metrics import Score
from kappa2.metrics.linear.answer import norm
from kappa2.metrics.linear.attempt import Attempt, Quantity
from kappa2.metrics.linear.sensitivity import Sensitivity

CANCELS = "cancels, as a difference of sums of squares does"


@Quantity
def fitted(attempt: Attempt) -> Score:
    """‖f̂ − f‖ / ‖y‖."""
    answer, reported = attempt.answer, attempt.fit.fitted
    error = norm(attempt.fitted_errors) if reported is None else attempt.row_error(reported, answer.fitted)
    return attempt.score("fitted", error / answer.y_norm, lambda s, e: e * s.fitted / answer.y_norm)


def _residual_size(attempt: Attempt) -> float:
    """‖r‖, but no less than the rounding of y, so that a perfect fit has a relative error too."""
    return max(attempt.answer.residual_norm, attempt.promise.u * attempt.answer.y_norm)


@Quantity
def residuals(attempt: Attempt) -> Score:
    """‖r̂ − r‖ / ‖r‖."""
    answer, reported, size = attempt.answer, attempt.fit.residuals, _residual_size(attempt)
    error = norm(attempt.fitted_errors) if reported is None else attempt.row_error(reported, answer.residuals)
    return attempt.score("residuals", error / size, lambda s, e: e * s.fitted / size)


@Quantity
def residual_orthogonality(attempt: Attempt) -> Score | None:
    """‖Aᵀr̂‖ / (‖A‖‖r‖) for reported residuals. The bound leaves room for those formed as y − Xβ̂."""
    answer, reported, size = attempt.answer, attempt.fit.residuals, _residual_size(attempt)
    if reported is None or not answer.rank:
        return None
    high, low = answer.residuals  # which are orthogonal exactly
    errors = ((answer.scale_rows(reported) - high) - low) * answer.row_factors
    error = norm(errors @ answer.A) / (answer.conditioning.norm * size)
    # Aᵀr̂ = −Aᵀf + g: the gain of κ that g has on the residuals themselves is absent.
    return attempt.score("residual_orthogonality", error, lambda s, e: e * (s.data + s.pull) / size)


@Quantity
def rss(attempt: Attempt) -> Score:
    """The relative error of the residual sum of squares."""
    answer, reported, size = attempt.answer, attempt.fit.rss, _residual_size(attempt) ** 2
    excuse = ""
    if reported is None:
        excess = norm(attempt.fitted_errors)  # orthogonal to the exact residual
        error = excess * excess
    else:
        error = abs(float(np.ldexp(reported, -2 * answer.y_power)) - answer.rss)
        if not answer.y_squares_fit:
            excuse = "the RSS is outside the range of the dtype"

    def estimate(s: Sensitivity, e: float) -> float:
        return (e * s.rss + (e * s.fitted) * (e * s.fitted)) / size

    score = attempt.score("rss", error / size, estimate, excuse)
    if reported is not None and score.error > score.allowed and attempt.resembles_cancelling(error):
        return score._replace(reason=attempt.cause or CANCELS)
    return score


@Quantity
def rank(attempt: Attempt) -> Score | None:
    return None if attempt.fit.rank is None else rank_score(attempt, "rank", attempt.fit.rank)


def rank_score(attempt: Attempt, name: str, reported: float) -> Score:
    """The distance from the exact rank. A solver may lose what rounding or its cutoff hides, and add nothing."""
    answer, promise = attempt.answer, attempt.promise
    error = abs(float(reported) - answer.rank)
    # Pivots of a Gram matrix that is singular to working precision say nothing of the rank.
    blind = promise.kind == "normal-equations" and promise.rank_after_rounding < answer.rank
    if blind or promise.out_of_range or (attempt.short and attempt.solver.rank_policy == "full-rank"):
        return Score(name, error, 0, np.inf, promise.excuse)
    least = min(promise.rank_after_rounding, promise.rank_after_cutoff)
    allowed = answer.rank - least if reported <= answer.rank else 0
    if least < answer.rank and reported > answer.rank:
        return Score(name, error, 0, np.inf, "no clear gap between small and zero singular values")
    return Score(name, error, 0, allowed, attempt.cause if error > allowed else "")


@Quantity
def backward(attempt: Attempt) -> Score:
    """The least relative change in A and y that makes ẑ exact, as Karlson and Waldén (1997) estimate it.

    With r̂ = y − Aẑ, ν² = ‖ẑ‖² + ‖y‖²/‖A‖² and φ = ‖r̂‖/ν, it is ‖(AᵀA + φ²I)^−½ Aᵀr̂‖ / (ν‖A‖).
    """
    answer, promise, c = attempt.answer, attempt.promise, attempt.answer.conditioning
    error = 0.0 if attempt.finite else np.inf
    if attempt.finite and answer.rank and attempt.fitted_errors.any():
        U, sigma, _ = answer.svd
        nu = float(np.hypot(norm(attempt.z), answer.y_norm / c.norm))
        phi = np.hypot(answer.residual_norm, norm(attempt.fitted_errors)) / nu
        # The exact residual is orthogonal to A, so Aᵀr̂ needs only the error of the fitted values.
        error = norm(sigma / np.hypot(sigma, phi) * (attempt.fitted_errors @ U)) / (nu * c.norm)
    if not attempt.may_have_cut or promise.kind == "normal-equations":
        return attempt.score("backward", error, lambda s, e: e * s.backward)
    # A truncated solution has no correct digit, yet it must be exact for a matrix within the cutoff.
    cut = promise.cutoff * (1 if attempt.solver.scaled_cutoff else attempt.under("normwise").backward)
    allowed = cut + promise.epsilon * attempt.promised.backward
    if not allowed < 1:
        return Score("backward", error, promise.unit, np.inf, attempt.excuse)
    reason = "stopped early" if promise.iterative else "more than its cutoff explains"
    return Score("backward", error, promise.unit, allowed, reason * (error > allowed))
