"""Principal-component regression: β = V Σ⁻¹ Uᵀy over the k largest singular values of X as given.

The SVD loses ‖X‖ / gap, where the gap is between σₖ and the next. The eigenvectors of XᵀX lose that
times ‖X‖ / σₖ.
"""

from typing import Any

import numpy as np
from scipy.linalg import eigh, svd

from kappa2.algorithms.base import epsilon, floating
from kappa2.fit import Fit
from kappa2.solvers import solver
from kappa2_problems.errors import InputError
from kappa2_problems.exact.settings import count
from kappa2_problems.model import Array

PCR = {"group": "Penalised", "models": "pcr"}
TIE = 4  # in eps times the largest: computed values this close may be equal, or in the wrong order


def _cut(values: Array, components: Any, p: int) -> int:
    """The number of components, if the descending values have a gap after it."""
    k = count("components", components, 1, p)
    padded = np.append(values, np.zeros(p + 1 - len(values)))
    if padded[k - 1] - padded[k] <= TIE * epsilon(values) * values[0]:
        state = "cannot be told from zero" if padded[k] <= 0 else f"is tied with component {k + 1}"
        raise InputError(f"Component {k} {state} at this precision, so the fit is not defined. Keep another number.")
    return k


@solver(name="pcr-svd", promise="normwise", **PCR)
def pcr_svd(X: Any, y: Any, components: Any) -> Fit:
    """Principal components from the SVD of X."""
    X, y, _ = floating(X, y)
    U, sigma, Vt = svd(X, full_matrices=False, check_finite=False)
    k = _cut(sigma, components, X.shape[1])
    return Fit(Vt[:k].T @ (U[:, :k].T @ y / sigma[:k]))


@solver(name="pcr-eigen", promise="normal-equations", **PCR)
def pcr_eigen(X: Any, y: Any, components: Any) -> Fit:
    """Principal components from the eigenvectors of XᵀX."""
    X, y, _ = floating(X, y)
    values, V = eigh(X.T @ X, driver="evd")
    k = _cut(values[::-1], components, X.shape[1])
    return Fit(V[:, -k:] @ (V[:, -k:].T @ (X.T @ y) / values[-k:]))
