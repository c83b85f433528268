"""What a GLM fit reports beside its coefficients. Each is computed only when it is read."""

from typing import Any

import numpy as np
from scipy import linalg

from kappa2.algorithms.irls.losses import Deviance
from kappa2_problems.exact.glm_data import GlmData
from kappa2_problems.model import Array


@np.errstate(all="ignore")
def deviance_at(data: GlmData, coef: Array) -> float:
    return Deviance(data)(data.X @ coef).objective


def _unit_columns(data: GlmData, coef: Array) -> tuple[Array, Array]:
    """W^½X with columns of norm 1, and their norms before."""
    A = data.X * np.sqrt(Deviance(data)(data.X @ coef).weights)[:, None]
    norms = np.hypot.reduce(A, axis=0)
    return A / np.where(norms > 0, norms, 1), norms


@np.errstate(all="ignore")
def standard_errors(data: GlmData, coef: Array, rank: int) -> Array:
    """From the expected information. At short rank, only those of estimable coefficients mean anything."""
    A, norms = _unit_columns(data, coef)
    if not np.isfinite(A).all():
        return np.full(len(coef), np.nan)
    _, sigma, Vt = linalg.svd(A, full_matrices=False, check_finite=False)
    se = np.hypot.reduce(Vt[:rank] / sigma[:rank, None], axis=0) / norms
    if data.family == "gamma":  # Pearson's dispersion
        state = Deviance(data)(data.X @ coef)
        se *= np.sqrt((state.score**2 / state.weights).sum() / (len(A) - rank))
    return np.asarray(se)


@np.errstate(all="ignore")
def trace_entry(data: GlmData, coef: Array, rank: int | None) -> dict[str, Any]:
    """`pivot` is the smallest of XᵀWX scaled to a unit diagonal, which the next step's solver meets."""
    A, _ = _unit_columns(data, coef)
    pivot = float(np.min(linalg.qr(A, mode="raw")[1].diagonal() ** 2)) if np.isfinite(A).all() else np.nan
    return {"deviance": deviance_at(data, coef), "coef": coef.tolist(), "pivot": pivot, "rank": rank}
