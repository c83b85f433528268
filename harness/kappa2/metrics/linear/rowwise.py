"""How far the coefficients move when each row errs by ε times its own norm, however the rows differ in size.

With H the projection on the columns of A, a perturbation E splits as

    A + E = (A + F)(I + A⁺E),    F = (I − H) E (I + A⁺E)⁻¹.

The second factor only changes the variables, and row i of E reaches F through √(1 − hᵢ). Heavy rows
that are independent have a leverage so near 1 that they hardly reach it at all. So first-order theory
holds while ‖A⁺E‖ and ‖F‖‖A⁺‖ are small, long after κ has passed 1/ε.
"""

from typing import NamedTuple

import numpy as np

from kappa2.metrics import allowance, roundoff
from kappa2.metrics.linear.answer import Answer, norm
from kappa2_problems.model import Array
from kappa2_problems.reference.conditioning import root_norm, sandwich

UNEVEN_ROWS = 100  # below this ratio of row sizes, rowwise and columnwise errors are alike
WIDEST_ROWS = 1e70  # beyond this ratio, the fourth powers in the formulas below leave the range of float64


class Rowwise(NamedTuple):
    """As in `Sensitivity`."""

    coef: float
    each_coef: Array
    kappa: float


def rowwise(answer: Answer) -> Rowwise | None:
    """None where it has nothing to add to the columnwise theory."""
    c, reference = answer.conditioning, answer.reference
    sizes = np.linalg.norm(answer.A * c.relative_norms, axis=1)
    f = np.abs(answer.y * answer.row_factors) + sizes * norm(answer.z / c.relative_norms)
    ratio = sizes.max() / sizes[answer.A.any(axis=1)].min(initial=np.inf)
    if answer.rank < answer.p or not UNEVEN_ROWS <= ratio <= WIDEST_ROWS or not np.isfinite(f).all():
        return None
    reach = np.sqrt(reference.by_row.slack.floats())
    exact = np.abs(answer.in_rows(reference.by_row.residuals)[0]) * answer.row_factors
    # The perturbation leaves residuals of its own, (I − H) f, even where the exact ones are zero.
    u = roundoff(answer.problem.X.dtype)
    residuals = exact + allowance(u, answer.n, answer.p) * reach * norm(reach * f)
    by_f = sandwich(reference, answer.problem, f)
    gain = c.inverse / c.relative_norms * norm(sizes * residuals)
    coef = root_norm(by_f) + root_norm(gain @ gain.T)
    each_coef = np.sqrt(np.abs(by_f.diagonal())) + np.linalg.norm(gain, axis=1)
    # These two are in the units of X, as the errors of the rows are.
    units = np.outer(c.relative_norms, c.relative_norms)
    changed = np.sqrt(np.trace(sandwich(reference, answer.problem, sizes) / units))
    return Rowwise(coef, each_coef, float(changed + norm(reach * sizes) * root_norm(c.inverse / units)))
