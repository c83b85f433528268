"""How far the answer moves under the rounding errors that a promise allows.

Perturbing A and y moves the coefficients, to first order, by

    δz = A⁺ f + M g,    f = δy − δA z,    g = δAᵀ r,    M = (AᵀA)⁺.

Each promise limits f and g in its own way, for a relative perturbation ε:

    columnwise        ‖f‖ ≤ ε (‖y‖ + ‖A‖‖z‖)     ‖g‖ ≤ ε ‖A‖‖r‖
    normwise          the same for X and β: each column may err by ε times the largest
    normal-equations  f as above                 ‖g‖ ≤ ε ‖A‖ (‖y‖ + ‖A‖‖z‖), from rounding AᵀA and Aᵀy
    rowwise           |fᵢ| ≤ ε (|yᵢ| + ‖xᵢ‖‖β‖)  g from row errors of ε‖xᵢ‖; or columnwise, if that is less
"""

from dataclasses import dataclass, replace

import numpy as np

from kappa2.metrics import roundoff
from kappa2.metrics.linear.answer import Answer, norm
from kappa2_problems.model import Array
from kappa2_problems.reference.conditioning import root_norm, sandwich

UNEVEN_ROWS = 100  # below this ratio of row sizes, rowwise and columnwise errors are alike


@dataclass(frozen=True)
class Sensitivity:
    """Absolute errors in the scaled units of `Answer`, for ε = 1."""

    coef: float
    each_coef: Array
    fitted: float
    rss: float  # first order; the square of `fitted` comes on top
    backward: float
    kappa: float  # the perturbation can make the matrix singular once ε × kappa reaches 1


def sensitivity(answer: Answer, promise: str, z: Array) -> Sensitivity:
    """For a solution z, which at short rank need not be the answer's own."""
    c = answer.conditioning
    M, inverse_norm = c.inverse, c.kappa_scaled / c.norm if answer.rank else 0.0
    f = answer.y_norm + c.norm * norm(z)
    if promise == "normwise":
        f = answer.y_norm + c.raw_norm * norm(z / c.relative_norms)
        spread = c.raw_norm / c.relative_norms  # the error of each column, over its own norm
        gain, g, kappa = M * spread, answer.residual_norm, c.kappa
        gain_norm, fitted_gain, backward = root_norm(gain @ gain.T), c.kappa, float(spread.max())
    else:
        squared = promise == "normal-equations"
        gain, g = M * c.norm, f if squared else answer.residual_norm
        gain_norm, fitted_gain = c.kappa_scaled * inverse_norm, c.kappa_scaled
        kappa, backward = (c.kappa_scaled * c.kappa_scaled, 2 * c.kappa_scaled) if squared else (c.kappa_scaled, 1.0)
    result = Sensitivity(
        coef=inverse_norm * f + gain_norm * g,
        each_coef=np.sqrt(np.abs(M.diagonal())) * f + np.linalg.norm(gain, axis=1) * g,
        fitted=f + fitted_gain * g,
        rss=f * f if promise == "normal-equations" else 2 * f * answer.residual_norm,
        backward=backward,
        kappa=kappa,
    )
    return _rowwise(answer, result) if promise == "rowwise" and answer.rank == answer.p else result


def _rowwise(answer: Answer, columnwise: Sensitivity) -> Sensitivity:
    """Tightens the bounds on the coefficients. Where the columnwise theory breaks down, so does this."""
    c = answer.conditioning
    sizes = np.linalg.norm(answer.A * c.relative_norms, axis=1)
    f = np.abs(answer.y * answer.row_factors) + sizes * norm(answer.z / c.relative_norms)
    if sizes.max() < UNEVEN_ROWS * sizes[sizes > 0].min(initial=np.inf) or not np.isfinite(f).all():
        return columnwise
    by_f = sandwich(answer.reference, answer.problem, f)
    # Rounding in heavy rows also leaves them residuals of about uf, even if their exact ones are zero.
    residuals = np.abs(answer.residuals[0] * answer.row_factors) + roundoff(answer.problem.X.dtype) * f
    gain = c.inverse / c.relative_norms * norm(sizes * residuals)
    coef = root_norm(by_f) + root_norm(gain @ gain.T)
    each_coef = np.sqrt(np.abs(by_f.diagonal())) + np.linalg.norm(gain, axis=1)
    return replace(columnwise, coef=min(coef, columnwise.coef), each_coef=np.fmin(each_coef, columnwise.each_coef))
