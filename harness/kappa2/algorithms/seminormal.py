"""The semi-normal equations RᵀR β = Xᵀy, with R from QR and Q thrown away.

A good R does not help: the error is κ²u, as for Cholesky. One step of refinement in working
precision gives the accuracy of QR as long as κ²u is well below 1 (Björck, 1987).
"""

from kappa2.algorithms.base import algorithm, back_substitute, from_triangle, warn_if_singular
from kappa2.algorithms.cholesky import solve_normal
from kappa2.algorithms.householder import triangularise
from kappa2.algorithms.inference import Factored
from kappa2_problems.model import Array

GROUP = "Repaired"


def _solve(X: Array, y: Array, corrections: int) -> Factored:
    R = triangularise(X, y).R
    warn_if_singular(R, len(X))
    c = back_substitute(R, X.T @ y, transposed=True)
    coef = back_substitute(R, c)
    for _ in range(corrections):
        coef += solve_normal(R, X.T @ (y - X @ coef))
    return from_triangle(coef, R, c)


@algorithm("seminormal", GROUP, promise="normal-equations")
def seminormal(X: Array, y: Array) -> Factored:
    """The semi-normal equations."""
    return _solve(X, y, corrections=0)


@algorithm("seminormal-corrected", GROUP, promise="normal-equations")
def seminormal_corrected(X: Array, y: Array) -> Factored:
    """The semi-normal equations, with one step of refinement."""
    return _solve(X, y, corrections=1)
