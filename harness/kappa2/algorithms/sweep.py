"""Beaton's sweep on the augmented matrix [X y]ᵀ[X y].

Sweeping every column of X leaves

    ⎡ (XᵀX)⁻¹   β  ⎤
    ⎣  −βᵀ     RSS ⎦

in np² + 2p³ flops. It is Gauss-Jordan elimination on the normal equations, and loses κ²u like them.
The RSS is a difference of sums of squares, so it loses digits when the fit is close.
"""

import numpy as np

from kappa2.algorithms.base import algorithm
from kappa2.algorithms.cholesky import DROPS_NOISE, GROUP, is_noise
from kappa2.algorithms.inference import Factored
from kappa2_problems.model import Array


def tableau(X: Array, y: Array) -> Array:
    T = np.empty((X.shape[1] + 1,) * 2, dtype=X.dtype)
    T[:-1, :-1] = X.T @ X
    T[:-1, -1] = T[-1, :-1] = X.T @ y
    T[-1, -1] = y @ y
    return T


def sweep_on(T: Array, k: int) -> None:
    """Bring variable k into the model, or take it out again, in place."""
    pivot = T[k, k]
    row, column = T[k] / pivot, T[:, k].copy()
    T -= column[:, None] * row
    T[k], T[:, k], T[k, k] = row, -column / pivot, 1 / pivot


@algorithm("sweep", GROUP, **DROPS_NOISE)
def sweep(X: Array, y: Array) -> Factored:
    """Beaton's sweep; an aliased column is left unswept and gets a zero coefficient."""
    T = tableau(X, y)
    norms = np.sqrt(T.diagonal()[:-1])
    swept = np.zeros(len(norms), dtype=bool)
    effects = np.zeros_like(norms)
    for k in range(len(norms)):
        # The swept rows of column k hold its regression on the swept variables.
        if not is_noise(T[k, k], norms[k], T[:k, k] * swept[:k], norms[:k], X):
            effects[k] = T[k, -1] / np.sqrt(T[k, k])  # its square is what this sweep takes from the RSS
            sweep_on(T, k)
            swept[k] = True
    return Factored(
        np.where(swept, T[:-1, -1], 0),
        {"rss": T[-1, -1], "rank": int(swept.sum())},
        inverse=lambda: np.where(np.outer(swept, swept), T[:-1, :-1], 0),
        effects=lambda: effects,
    )
