"""Krylov methods, which touch X only through products with vectors, at 4np flops a step.

LSQR (Paige and Saunders, 1982) and LSMR (Fong and Saunders, 2011) need a number of steps that grows
with κ. They stop on a normwise test, so the columns are scaled first. A sketch SX with a few times p rows
has nearly the singular values of X: its R makes κ(XR⁻¹) small, and LSQR then needs a few dozen steps at
any κ. That is not backward stable by itself (Meier, Nakatsukasa, Townsend and Webb, 2024). Starting
from the sketch's solution and refining makes it so (Epperly, Meier and Nakatsukasa, 2024).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg
from scipy.sparse import csc_matrix
from scipy.sparse.linalg import LinearOperator, lsmr, lsqr

from kappa2.algorithms.base import algorithm, back_substitute, solve_factored
from kappa2.fit import Fit
from kappa2.solvers import Solver
from kappa2_problems.exact.doubled import column_powers
from kappa2_problems.model import Array

GROUP = "Iterative"
TOLERANCE = 1e-10
STEPS_PER_COLUMN = 30  # exact arithmetic needs one; rounding brings directions back that were done with
SKETCH_ROWS_PER_COLUMN = 12
SKETCH_ENTRIES_PER_ROW = 8  # of X: each is added to so many rows of the sketch, with random signs
PRECONDITIONED_STEPS = 100
REFINEMENTS = 2
AT_THE_LIMIT = 7  # SciPy's code for running out of steps
# SciPy iterates in float64 whatever it is given.
DECLARED: dict[str, Any] = {"dtypes": "float64"}


def _scaled(X: Array, y: Array) -> tuple[Array, Array, Array]:
    """X and y with entries near 1, and the powers of two that take their solution back."""
    powers, y_power = column_powers(X), column_powers(y)
    return np.ldexp(X, -powers), np.ldexp(y, -y_power), y_power - powers


def _krylov(name: str, iterate: Callable[..., Any], limit: str) -> Solver:
    def method(X: Array, y: Array) -> Fit:
        X, y, powers = _scaled(X, y)
        steps = {limit: STEPS_PER_COLUMN * X.shape[1]}
        coef, stop, iterations, *_ = iterate(X, y, atol=TOLERANCE, btol=TOLERANCE, conlim=0, **steps)
        return Fit(np.ldexp(coef, powers), converged=stop != AT_THE_LIMIT, iterations=iterations)

    method.__doc__ = f"SciPy's {name.upper()} on scaled columns, to a tolerance of {TOLERANCE:g}."
    return algorithm(name, GROUP, promise=TOLERANCE, rank_policy="any", **DECLARED)(method)


KRYLOV = (_krylov("lsqr", lsqr, "iter_lim"), _krylov("lsmr", lsmr, "maxiter"))


def _sketched(X: Array, y: Array) -> tuple[Array, Array]:
    """R of a sparse sign sketch of X, and the solution of the sketched problem. The seed is fixed."""
    (n, p), rng = X.shape, np.random.default_rng(0)
    band = max(SKETCH_ROWS_PER_COLUMN * p // SKETCH_ENTRIES_PER_ROW, 4)
    # One entry in each band of the sketch's rows, so that a row of X cannot cancel itself.
    rows = rng.integers(band, size=(n, SKETCH_ENTRIES_PER_ROW)) + band * np.arange(SKETCH_ENTRIES_PER_ROW)
    signs = rng.choice([-1.0, 1.0], rows.size) / np.sqrt(SKETCH_ENTRIES_PER_ROW)
    starts = SKETCH_ENTRIES_PER_ROW * np.arange(n + 1)
    S = csc_matrix((signs, rows.ravel(), starts), shape=(band * SKETCH_ENTRIES_PER_ROW, n))
    c, R = linalg.qr_multiply(S @ X, S @ y, mode="right")
    return R, solve_factored(R, c, n)


def _preconditioned(X: Array, R: Array, right: Array) -> tuple[Array, int, bool]:
    """The least-squares solution by LSQR on XR⁻¹, from zero and to the roundoff; its steps; whether they sufficed."""
    operator = LinearOperator(
        X.shape,
        matvec=lambda v: X @ back_substitute(R, v),
        rmatvec=lambda u: back_substitute(R, u @ X, transposed=True),
        dtype=X.dtype,
    )
    solution, stop, steps, *_ = lsqr(operator, right, atol=0, btol=0, conlim=0, iter_lim=PRECONDITIONED_STEPS)
    return back_substitute(R, solution), steps, stop != AT_THE_LIMIT


@algorithm("sketch", GROUP, promise="normal-equations", **DECLARED)
def sketch(X: Array, y: Array) -> Fit:
    """Sketch and precondition: LSQR from zero, with the R of a random sketch."""
    X, y, powers = _scaled(X, y)
    coef, steps, converged = _preconditioned(X, _sketched(X, y)[0], y)
    return Fit(np.ldexp(coef, powers), converged=converged, iterations=steps)


@algorithm("sketch-refined", GROUP, **DECLARED)
def sketch_refined(X: Array, y: Array) -> Fit:
    """Sketch and precondition from the sketch's own solution, with iterative refinement."""
    X, y, powers = _scaled(X, y)
    (R, coef), iterations = _sketched(X, y), 0
    for _ in range(REFINEMENTS):
        step, steps, converged = _preconditioned(X, R, y - X @ coef)
        coef, iterations = coef + step, iterations + steps
    return Fit(np.ldexp(coef, powers), converged=converged, iterations=iterations)
