"""scikit-learn. A constant column is left to `fit_intercept`, as its users do, unless the model penalises it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kappa2.adapters.base import TIGHTEST, Intercept, adapter, glm_adapters, python_library
from kappa2.fit import Fit
from kappa2_problems.model import Array

SKLEARN = python_library("scikit-learn", "sklearn.linear_model", "sklearn.decomposition")
LBFGS_PATIENCE = 10_000  # steps allowed at the tightest tolerance, so that the limit is not what stops it


def _least_squares(X: Any, y: Array, weights: Array | None, new_X: Array | None) -> Fit:
    from sklearn.linear_model import LinearRegression

    intercept = Intercept.of(X)
    features = intercept.without(X)
    model = LinearRegression(fit_intercept=bool(intercept)).fit(features, y, sample_weight=weights)
    return Fit(
        intercept.restore(model.coef_, model.intercept_),
        rank=model.rank_ + bool(intercept) if hasattr(model, "rank_") else None,  # rank_ is of the centered columns
        fitted=lambda: model.predict(features),
        predictions=lambda: model.predict(intercept.without(new_X)) if intercept.fits(new_X) else None,
    )


@adapter("sklearn", SKLEARN, promise="normwise")
def linear_regression(X: Array, y: Array, weights: Array | None = None, new_X: Array | None = None) -> Fit:
    """LinearRegression: centering, then scipy.linalg.lstsq."""
    return _least_squares(X, y, weights, new_X)


@adapter("sklearn-sparse", SKLEARN, promise=1e-6, conventions={"sparse": True})
def sparse_linear_regression(X: Any, y: Array, weights: Array | None = None, new_X: Array | None = None) -> Fit:
    """LinearRegression on the same numbers as a sparse matrix: LSQR."""
    from scipy import sparse

    return _least_squares(X if sparse.issparse(X) else sparse.csr_matrix(X), y, weights, new_X)


def _glm(**settings: Any) -> Callable[..., Fit]:
    def fit(X: Array, y: Array, family: str = "binomial", weights: Array | None = None, link: str = "") -> Fit:
        """LogisticRegression, PoissonRegressor or GammaRegressor with no penalty: L-BFGS."""
        from sklearn.linear_model import GammaRegressor, LogisticRegression, PoissonRegressor

        intercept = Intercept.of(X)
        if family == "binomial":
            model = LogisticRegression(C=np.inf, fit_intercept=bool(intercept), **settings)
            X, y, weights = _as_classes(X, y, weights)
        else:
            regressor = PoissonRegressor if family == "poisson" else GammaRegressor
            model = regressor(alpha=0, fit_intercept=bool(intercept), **settings)
        model.fit(intercept.without(X), y, sample_weight=weights)
        return Fit(intercept.restore(model.coef_, model.intercept_), iterations=np.max(model.n_iter_))

    return fit


def _as_classes(X: Array, y: Array, weights: Array | None) -> tuple[Array, Array, Array | None]:
    """A classifier takes no proportions: each becomes a weighted success and a weighted failure."""
    if np.isin(y, (0, 1)).all():
        return X, y, weights
    trials = np.ones_like(y) if weights is None else weights
    return np.vstack([X, X]), np.repeat([1, 0], len(y)), np.concatenate([trials * y, trials * (1 - y)])


GLM = glm_adapters(
    "sklearn-glm",
    SKLEARN,
    _glm,
    {"tol": TIGHTEST, "max_iter": LBFGS_PATIENCE},
    promise=1e-4,
    conventions={"links": {"binomial": ["logit"], "poisson": ["log"], "gamma": ["log"]}},
    harmless_warnings="Setting penalty=None will ignore",  # 1.8 says so of C=inf, the spelling that it asks for
)


@adapter("sklearn-ridge", SKLEARN, models="ridge", promise="normal-equations")
def ridge(X: Array, y: Array, penalty: float) -> Fit:
    """Ridge, whose alpha is the penalty itself: Cholesky."""
    from sklearn.linear_model import Ridge

    return Fit(Ridge(alpha=penalty, fit_intercept=False).fit(X, y).coef_)


@adapter("sklearn-lasso", SKLEARN, models="lasso", promise=1e-4, conventions={"stops_on": "objective"})
def lasso(X: Array, y: Array, penalty: float) -> Fit:
    """Lasso, whose alpha is the penalty over n: coordinate descent to a duality gap."""
    from sklearn.linear_model import Lasso

    model = Lasso(alpha=penalty / len(y), fit_intercept=False).fit(X, y)
    return Fit(model.coef_, iterations=model.n_iter_)


@adapter("sklearn-pcr", SKLEARN, models="pcr", promise="normal-equations")
def pcr(X: Array, y: Array, components: int) -> Fit:
    """PCA, then LinearRegression. On tall data PCA takes the eigenvectors of the covariance."""
    from sklearn.decomposition import PCA
    from sklearn.linear_model import LinearRegression

    pca = PCA(components, random_state=0)  # it may choose a randomised SVD
    scores = pca.fit_transform(X)
    model = LinearRegression().fit(scores, y)
    return Fit(model.coef_ @ pca.components_, rank=model.rank_)


@adapter(
    "sklearn-huber",
    SKLEARN,
    models="huber-scale",
    promise=1e-5,
    conventions={"scale": "joint", "stops_on": "objective"},
)
def huber(X: Array, y: Array, threshold: float) -> Fit:
    """HuberRegressor with no penalty: L-BFGS on the coefficients and the scale together."""
    from sklearn.linear_model import HuberRegressor

    intercept = Intercept.of(X)
    model = HuberRegressor(epsilon=threshold, alpha=0, fit_intercept=bool(intercept)).fit(intercept.without(X), y)
    return Fit(intercept.restore(model.coef_, model.intercept_), scale=model.scale_, iterations=model.n_iter_)
