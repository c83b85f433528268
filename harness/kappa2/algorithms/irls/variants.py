"""IRLS with each inner solver, with and without step-halving, from the data or from zero."""

from typing import Any

import numpy as np
from scipy import linalg

from kappa2.algorithms.base import scatter, usual_cutoff
from kappa2.algorithms.cholesky import DROPS_NOISE, cholesky
from kappa2.algorithms.irls.fitting import Variant, glm_algorithm
from kappa2.algorithms.irls.loop import DEVIANCE_TOLERANCE
from kappa2.algorithms.irls.losses import Deviance, Penalised
from kappa2.algorithms.pivoted import pivoted, rank_of
from kappa2.algorithms.svd import svd
from kappa2.algorithms.sweep import sweep
from kappa2.algorithms.wrappers import scaled
from kappa2.fit import Fit
from kappa2_problems.exact.doubled import column_powers
from kappa2_problems.exact.glm_data import FIRTH_LINKS, LINKS, GlmData, require_firth
from kappa2_problems.model import Array

QR = scaled(pivoted).function
BY_QR: dict[str, Any] = {"rank_policy": "drop", "rank_cutoff": usual_cutoff, "scaled_cutoff": True}
FIRTH_ITERATIONS = 500  # its weights are not the penalty's Hessian, so it converges only linearly
# η = 0 is no valid mean under the other links.
VALID_AT_ZERO = {"links": {"binomial": LINKS["binomial"][:3], "poisson": ("log",), "gamma": ("log",)}}


def independent_columns(data: GlmData, rank: int | None = None) -> list[int]:
    """Aliasing is a fact about X, so it is decided once and without the working weights, which may vanish."""
    if not data.X.size:
        return []
    _, R, order = linalg.qr(np.ldexp(data.X, -column_powers(data.X)), mode="raw", pivoting=True)
    return sorted(order[: rank_of(R, data.X) if rank is None else rank].tolist())


def _firth(data: GlmData, start: Array | None, limit: int) -> Fit:
    require_firth(data.family, data.link)
    kept, p = independent_columns(data), data.X.shape[1]
    if not kept:
        return Fit(np.zeros(p, dtype=data.X.dtype), rank=0, converged=True)
    variant = Variant(QR, cautious=False, loss=lambda data: Penalised(Deviance(data)))
    fit = variant(data.columns(kept), None if start is None else start[kept], limit)
    return Fit(scatter(fit.coef, kept, p), **(fit.fields | {"se": lambda: scatter(fit.se, kept, p)}))


VARIANTS = (
    glm_algorithm(
        "irls-plain",
        "Textbook IRLS by QR: full steps, until the deviance stands still.",
        Variant(QR, halving=False, on_deviance=True, cautious=False),
        conventions={"tolerance": DEVIANCE_TOLERANCE},
        **BY_QR,
    ),
    glm_algorithm(
        "irls-zero",
        "Textbook IRLS by QR, started at β = 0.",
        Variant(QR, halving=False, from_zero=True, on_deviance=True, cautious=False),
        conventions={"tolerance": DEVIANCE_TOLERANCE} | VALID_AT_ZERO,
        **BY_QR,
    ),
    glm_algorithm(
        "irls-zero-halving",
        "IRLS by QR from β = 0, with step-halving.",
        Variant(QR, from_zero=True),
        conventions=VALID_AT_ZERO,
        **BY_QR,
    ),
    glm_algorithm("irls-qr", "IRLS by pivoted QR, with step-halving, until η stands still.", Variant(QR), **BY_QR),
    glm_algorithm(
        "irls-cholesky",
        "IRLS by Cholesky, with step-halving: the fastest.",
        Variant(cholesky),
        promise="normal-equations",
        rank_policy="full-rank",
    ),
    glm_algorithm("irls-sweep", "IRLS by the sweep, with step-halving.", Variant(sweep), **DROPS_NOISE),
    glm_algorithm(
        "irls-sweep-plain",
        "IRLS by the sweep, with full steps: a column whose weight vanishes is taken for aliased.",
        Variant(sweep, halving=False),
        **DROPS_NOISE,
    ),
    glm_algorithm(
        "irls-svd",
        "IRLS by the SVD, with step-halving.",
        Variant(svd),
        promise="normwise",
        rank_policy="minimum-norm",
        rank_cutoff=usual_cutoff,
    ),
    glm_algorithm(
        "irls-firth",
        "Firth's penalised estimate, which is finite under separation.",
        _firth,
        FIRTH_ITERATIONS,
        models=tuple(FIRTH_LINKS),
        conventions={"estimate": "firth", "links": FIRTH_LINKS},
        **BY_QR,
    ),
)
