"""scikit-learn. A constant column is left to `fit_intercept`, as its users do."""

from typing import Any

from scipy import sparse

from kappa2.adapters.base import Intercept, adapter, python_library
from kappa2.fit import Fit
from kappa2_problems.model import Array

SKLEARN = python_library("scikit-learn", "sklearn.linear_model", "sklearn.decomposition")


def _least_squares(X: Any, y: Array, weights: Array | None) -> Fit:
    from sklearn.linear_model import LinearRegression

    intercept = Intercept.of(X)
    features = intercept.without(X)
    model = LinearRegression(fit_intercept=bool(intercept)).fit(features, y, sample_weight=weights)
    rank = model.rank_ + bool(intercept) if hasattr(model, "rank_") else None  # rank_ is that of the centered columns
    return Fit(intercept.restore(model.coef_, model.intercept_), rank=rank)


@adapter("sklearn", SKLEARN, promise="normwise")
def linear_regression(X: Array, y: Array, weights: Array | None = None) -> Fit:
    """LinearRegression: centering, then scipy.linalg.lstsq."""
    return _least_squares(X, y, weights)


@adapter("sklearn-sparse", SKLEARN, promise=1e-6)
def sparse_linear_regression(X: Array, y: Array, weights: Array | None = None) -> Fit:
    """LinearRegression on the same numbers as a sparse matrix: LSQR."""
    return _least_squares(sparse.csr_array(X), y, weights)
