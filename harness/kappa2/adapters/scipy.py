"""SciPy's least-squares drivers."""

import numpy as np
from scipy import linalg

from kappa2.adapters.base import adapter, python_library
from kappa2.fit import Fit
from kappa2.solvers import Solver
from kappa2_problems.model import Array

SCIPY = python_library("scipy")


def _lstsq(name: str, driver: str, promise: str, method: str) -> Solver:
    def fit(X: Array, y: Array) -> Fit:
        coef, rss, rank, _ = linalg.lstsq(X, y, lapack_driver=driver)
        return Fit(coef, rank=rank, rss=rss if np.size(rss) else None)

    fit.__doc__ = f"scipy.linalg.lstsq with {driver}: {method}, cut at eps."
    return adapter(name, SCIPY, promise=promise, rank_policy="minimum-norm")(fit)


DRIVERS = (
    _lstsq("scipy", "gelsd", "normwise", "the SVD by divide and conquer"),
    _lstsq("scipy-gelss", "gelss", "normwise", "the SVD by QR iteration"),
    _lstsq("scipy-gelsy", "gelsy", "columnwise", "pivoted QR"),
)
