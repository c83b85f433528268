"""Linear functions of the coefficients: contrasts at short rank, and predictions at new rows."""

import numpy as np

from kappa2.metrics import Score
from kappa2.metrics.linear.answer import Answer, doubled, norm
from kappa2.metrics.linear.attempt import Attempt, Quantity
from kappa2_problems.model import Array


@Quantity
def contrasts(attempt: Attempt) -> Score | None:
    """Of a basis of the estimable contrasts: the coefficients, re-expressed on the first independent columns."""
    whole = attempt.whole
    if not attempt.short or not whole.rank:
        return None
    basis = whole.without(tuple(j for j in range(whole.p) if j not in whole.reference.basis))
    U, sigma, _ = basis.svd
    size = norm(basis.z) or whole.y_norm
    gain = basis.conditioning.kappa_scaled / basis.conditioning.norm
    error = norm(attempt.fitted_errors @ U / sigma) if attempt.finite else np.inf
    return attempt.score("contrasts", error / size, lambda s, e: e * gain * s.fitted / size)


def _new_rows(answer: Answer) -> tuple[Array, float, float]:
    """The exact predictions, scaled; the largest ‖A⁺ᵀa‖ of a new row a; and the largest ‖a‖."""
    new_X = answer.problem.new_X
    rows = np.ldexp(new_X.astype(np.float64), -answer.conditioning.powers[:-1]) / answer.column_norms
    _, sigma, Vt = answer.svd
    reach = max(map(norm, rows @ Vt.T / sigma))
    return doubled(answer.reference.predict(new_X), -answer.y_power)[0], reach, max(map(norm, rows))


@Quantity
def predictions(attempt: Attempt) -> Score | None:
    """The largest error over the largest prediction. At short rank a new row need not be estimable."""
    answer, reported = attempt.answer, attempt.fit.fields.get("predictions")
    if reported is None or attempt.short:
        return None
    exact, reach, length = answer.once(_new_rows)
    if not (size := float(np.abs(exact).max())):
        return None
    error = float(np.abs(np.ldexp(reported, -answer.y_power) - exact).max())
    terms = length * norm(answer.z)
    excuse = "" if answer.holds(np.log2([size, terms]) + answer.y_power) else "outside the range of the dtype"
    return attempt.score("predictions", error / size, lambda s, e: e * (reach * s.fitted + terms) / size, excuse)
