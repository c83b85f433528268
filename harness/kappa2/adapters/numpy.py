"""NumPy's two routes to least squares. Both work in float64 on float32 input, and round the result."""

import numpy as np

from kappa2.adapters.base import adapter, python_library
from kappa2.fit import Fit
from kappa2_problems.model import Array

NUMPY = python_library("numpy")


@adapter("numpy", NUMPY, promise="normwise", rank_policy="minimum-norm")
def lstsq(X: Array, y: Array) -> Fit:
    """numpy.linalg.lstsq: LAPACK's gelsd, cut at max(n, p) × eps."""
    coef, rss, rank, _ = np.linalg.lstsq(X, y, rcond=None)  # the default since NumPy 2
    return Fit(coef, rank=rank, rss=rss[0] if rss.size else None)


@adapter("numpy-pinv", NUMPY, promise="normwise", rank_policy="minimum-norm")
def pinv(X: Array, y: Array) -> Array:
    """numpy.linalg.pinv(X) @ y: the SVD, cut at 1e-15."""
    return np.asarray(np.linalg.pinv(X) @ y)
