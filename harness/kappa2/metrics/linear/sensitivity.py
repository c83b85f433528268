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
from typing import Any

import numpy as np

from kappa2.metrics.linear.answer import Answer, norm
from kappa2.metrics.linear.rowwise import rowwise
from kappa2_problems.model import Array
from kappa2_problems.reference.conditioning import root_norm


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """Absolute errors in the scaled units of `Answer`, for ε = 1."""

    coef: float
    each_coef: Array
    fitted: float
    rss: float  # first order; the square of `fitted` comes on top
    backward: float
    kappa: float  # the perturbation can make the matrix singular once ε × kappa reaches 1
    promise: str
    data: float  # ‖f‖
    pull: float  # ‖g‖ / ‖A‖
    fitted_gain: float  # of g on the fitted values
    variance: Array  # the relative error of each diagonal entry of M, from δM = −M δ(AᵀA) M


def sensitivity(answer: Answer, promise: str, z: Array) -> Sensitivity:
    """For a solution z, which at short rank need not be the answer's own."""
    c = answer.conditioning
    M, inverse_norm = c.inverse, c.kappa_scaled / c.norm if answer.rank else 0.0
    f = data_error(answer, promise, z)
    if promise == "normwise":
        spread = c.raw_norm / c.relative_norms  # the error of each column, over its own norm
        gain, g, kappa = M * spread, answer.residual_norm, c.kappa
        gain_norm, fitted_gain, backward = root_norm(gain @ gain.T), c.kappa, float(spread.max())
    else:
        squared = promise == "normal-equations"
        gain, g = M * c.norm, f if squared else answer.residual_norm
        gain_norm, fitted_gain = c.kappa_scaled * inverse_norm, c.kappa_scaled
        kappa, backward = (c.kappa_scaled * c.kappa_scaled, 2 * c.kappa_scaled) if squared else (c.kappa_scaled, 1.0)
    roots, gains = np.sqrt(np.abs(M.diagonal())), np.linalg.norm(gain, axis=1)
    result = Sensitivity(
        coef=inverse_norm * f + gain_norm * g,
        each_coef=roots * f + gains * g,
        fitted=f + fitted_gain * g,
        rss=f * f if promise == "normal-equations" else 2 * f * answer.residual_norm,
        backward=backward,
        kappa=kappa,
        promise=promise,
        data=f,
        pull=g * (backward if promise == "normwise" else 1),
        fitted_gain=fitted_gain,
        variance=gains / roots * (2 + (promise == "normal-equations") * gains / roots),
    )
    if promise == "rowwise" and (tighter := answer.once(rowwise)):
        return replace(
            result, coef=min(result.coef, tighter.coef), each_coef=np.fmin(result.each_coef, tighter.each_coef)
        )
    return result


def data_error(answer: Answer, promise: str, z: Array) -> Any:
    """The limit on ‖f‖, for one solution z or for each row of a matrix of them."""
    c = answer.conditioning
    size, units = (c.raw_norm, z / c.relative_norms) if promise == "normwise" else (c.norm, z)
    return answer.y_norm + size * (norm(units) if z.ndim == 1 else np.linalg.norm(units, axis=1))
