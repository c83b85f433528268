"""The singular value decomposition: β = V Σ⁺ Uᵀy, in about 6np² + 20p³ flops.

It is normwise backward stable and gives the minimum-norm solution. Both its errors and its rank
cutoff are relative to the largest column, so a column in small units can be lost.
"""

from scipy import linalg

from kappa2.algorithms.base import algorithm, shape, usual_cutoff
from kappa2.algorithms.householder import GROUP
from kappa2.algorithms.inference import Factored
from kappa2_problems.model import Array


@algorithm("svd", GROUP, promise="normwise", rank_policy="minimum-norm", rank_cutoff=usual_cutoff)
def svd(X: Array, y: Array) -> Factored:
    """Singular value decomposition, truncated at max(n, p) × eps."""
    U, sigma, Vt = linalg.svd(X, full_matrices=False, check_finite=False)
    rank = int((sigma > usual_cutoff(*shape(X)) * sigma[0]).sum())
    U, sigma, V = U[:, :rank], sigma[:rank], Vt[:rank].T
    c = U.T @ y
    return Factored(V @ (c / sigma), {"fitted": lambda: U @ c, "rank": rank}, lambda: V / sigma, basis=lambda: U)
