"""How a GLM's estimate moves with a tiny change of its data: one Newton step from the exact estimate.

With s the rows' slopes of the log-likelihood and B their bends, the step solves XᵀBX Δβ = ΔXᵀs + XᵀΔs.
Each term is a product with a change that is known to full precision, so floats give Δβ to several digits.
"""

import numpy as np
from scipy.linalg import cho_solve

from kappa2_problems.exact.glm_data import GlmData
from kappa2_problems.model import Array
from kappa2_problems.reference.glm.likelihood import Likelihood
from kappa2_problems.tables.design import Numbers

MAX_KAPPA = 1e7  # of B^½ X with its columns scaled: the step then has two digits even if κ is squared
SMALL = 1e-5  # of the change in η and in each coefficient: the terms of second order are smaller by as much


def newton_step(data: GlmData, beta: Array, change: Numbers) -> Array | None:
    """None if the step cannot be trusted, as when the change could separate the data."""
    likelihood = Likelihood(data)
    X, w, link = likelihood.X, likelihood.weights, likelihood.link
    dX, dy, dw, doffset = (np.zeros(len(X)) if each is None else each for each in change)
    with np.errstate(all="ignore"):
        eta, deta = likelihood.predictor(beta), dX @ beta + doffset
        slope, bend = likelihood.by_row("slope", eta), likelihood.by_row("bend", eta)
        per_y = link.first.slope(eta) - (link.second.slope(eta) if data.family == "binomial" else 0)
        dslope = np.where(dw, slope * dw / w, 0) + np.where(dy, w * dy * per_y, 0) - bend * deta
        A, gradient = X * np.sqrt(bend)[:, None], slope @ dX + dslope @ X
        norms = np.linalg.norm(A, axis=0)
        R = np.linalg.qr(A / norms, mode="r")
        if not np.isfinite(R + gradient + norms).all() or np.linalg.cond(R) > MAX_KAPPA:
            return None
        step: Array = cho_solve((R, False), gradient / norms) / norms
    unit = np.abs(eta) if link.valid_sign else 1  # η must keep its sign
    is_small = (np.abs(X @ step + deta) <= SMALL * unit).all() and (np.abs(step) <= SMALL * np.abs(beta)).all()
    return step if is_small else None
