"""SciPy: the three drivers of lstsq, and its ways to ridge and Huber regression."""

from scipy import linalg

from kappa2.adapters.base import adapter, python_library
from kappa2.fit import Fit
from kappa2.solvers import Solver
from kappa2_problems.model import Array

SCIPY = python_library("scipy", "scipy.optimize", "scipy.sparse.linalg")
LSQR_GAVE_UP = (3, 6, 7)  # its codes for a condition number past the limit, and for too many iterations


def _lstsq(name: str, driver: str, promise: str, method: str) -> Solver:
    def fit(X: Array, y: Array) -> Fit:
        coef, rss, rank, _ = linalg.lstsq(X, y, lapack_driver=driver)
        # Where it has no RSS, SciPy returns an empty array up to 1.17 and NaN from 1.18.
        computed = driver != "gelsy" and rank == X.shape[1] < len(X)
        return Fit(coef, rank=rank, rss=rss if computed else None)

    fit.__doc__ = f"scipy.linalg.lstsq with {driver}: {method}, cut at eps."
    return adapter(name, SCIPY, promise=promise, rank_policy="minimum-norm")(fit)


DRIVERS = (
    _lstsq("scipy", "gelsd", "normwise", "the SVD by divide and conquer"),
    _lstsq("scipy-gelss", "gelss", "normwise", "the SVD by QR iteration"),
    _lstsq("scipy-gelsy", "gelsy", "columnwise", "pivoted QR"),
)


@adapter("scipy-ridge", SCIPY, models="ridge", promise=1e-6)
def ridge(X: Array, y: Array, penalty: float) -> Fit:
    """scipy.sparse.linalg.lsqr, whose `damp` is the square root of the penalty."""
    from scipy.sparse.linalg import lsqr

    coef, stop, iterations = lsqr(X, y, damp=penalty**0.5)[:3]
    return Fit(coef, converged=stop not in LSQR_GAVE_UP, iterations=iterations)


@adapter("scipy-huber", SCIPY, models="huber", promise=1e-8, conventions={"stops_on": "objective"})
def huber(X: Array, y: Array, threshold: float, scale: float) -> Fit:
    """scipy.optimize.least_squares with Huber's loss and the exact Jacobian, from the least-squares fit."""
    from scipy.optimize import least_squares

    start = linalg.lstsq(X, y)[0]  # SciPy has no default, and this is where statsmodels starts
    # SciPy rescales the Jacobian in place for a robust loss, so each call needs a copy.
    result = least_squares(
        lambda b: X @ b - y, start, lambda _: X.astype(float), loss="huber", f_scale=threshold * scale
    )
    return Fit(result.x, converged=result.success, iterations=result.njev)
