"""Ridge regression: the minimiser of ‖y − Xβ‖² + λ‖β‖².

It is least squares on [X; √λ I], whose κ is at most about ‖X‖/√λ. Cholesky loses the square of that,
which a large penalty hides and a small one does not.
"""

from math import sqrt
from typing import Any

import numpy as np
from scipy.linalg import LinAlgError, svd

from kappa2.algorithms.base import floating, warn_if_singular
from kappa2.algorithms.cholesky import factor, solve_normal
from kappa2.algorithms.householder import householder
from kappa2.fit import Fit
from kappa2.solvers import solver
from kappa2_problems.exact.settings import size
from kappa2_problems.model import Array

RIDGE = {"group": "Penalised", "models": "ridge", "rank_policy": "full-rank"}


def penalised(X: Any, y: Any, penalty: Any) -> tuple[Array, Array, float]:
    X, y, _ = floating(X, y)
    return X, y, float(size("penalty", penalty, zero=True))


@solver(name="ridge-cholesky", promise="normal-equations", **RIDGE)
def ridge_cholesky(X: Any, y: Any, penalty: Any) -> Fit:
    """Cholesky factorisation of XᵀX + λI."""
    X, y, penalty = penalised(X, y, penalty)
    R = factor(X.T @ X + penalty * np.eye(X.shape[1], dtype=X.dtype))
    warn_if_singular(R, len(X), squared=True)
    return Fit(solve_normal(R, X.T @ y))


@solver(name="ridge-qr", **RIDGE)
def ridge_qr(X: Any, y: Any, penalty: Any) -> Fit:
    """Householder QR of X with the rows √λ I, which go on top so that a large λ does not swamp X."""
    X, y, penalty = penalised(X, y, penalty)
    p = X.shape[1]
    rows = np.vstack([sqrt(penalty) * np.eye(p, dtype=X.dtype), X])
    return Fit(householder(rows, np.append(np.zeros(p, X.dtype), y)).coef)


@solver(name="ridge-svd", promise="normwise", **RIDGE)
def ridge_svd(X: Any, y: Any, penalty: Any) -> Fit:
    """The SVD of X, with σ / (σ² + λ) in the place of 1/σ."""
    X, y, penalty = penalised(X, y, penalty)
    U, sigma, Vt = svd(X, full_matrices=False, check_finite=False)
    root = np.hypot(sigma, sqrt(penalty))
    if not root.all():
        raise LinAlgError("X has a zero singular value, and the penalty is zero")
    return Fit(Vt.T @ (sigma / root * (U.T @ y) / root))
