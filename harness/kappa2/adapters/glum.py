"""glum. Its standard errors are left out: by default they are a sandwich estimate, which answers another question."""

from collections.abc import Callable
from typing import Any

from kappa2.adapters.base import PATIENCE, TIGHTEST, Intercept, adapter, glm_adapters, python_library
from kappa2.fit import Fit
from kappa2_problems.model import Array

GLUM = python_library("glum", "glum")
HARMLESS = {"harmless_warnings": "Input array is not contiguous"}  # it then works on a copy


def _fit(X: Any, y: Array, weights: Array | None = None, offset: Array | None = None, **settings: Any) -> Fit:
    from glum import GeneralizedLinearRegressor

    intercept = Intercept() if "alpha" in settings else Intercept.of(X)  # our penalties cover every column
    model = GeneralizedLinearRegressor(fit_intercept=bool(intercept), **settings)
    model.fit(intercept.without(X), y, sample_weight=weights, offset=offset)
    return Fit(intercept.restore(model.coef_, model.intercept_), iterations=model.n_iter_)


@adapter("glum", GLUM, promise="normal-equations", rank_policy=None, conventions={"sparse": True}, **HARMLESS)
def least_squares(X: Any, y: Array, weights: Array | None = None) -> Fit:
    """GeneralizedLinearRegressor with the normal family: Cholesky."""
    return Fit(_fit(X, y, weights).coef)


def _glm(**settings: Any) -> Callable[..., Fit]:
    def fit(
        X: Array,
        y: Array,
        family: str = "binomial",
        link: str = "auto",
        weights: Array | None = None,
        offset: Array | None = None,
    ) -> Fit:
        """GeneralizedLinearRegressor: IRLS by Cholesky, with a line search."""
        return _fit(X, y, weights, offset, family=family, link=link, **settings)

    return fit


GLM = glm_adapters(
    "glum-glm",
    GLUM,
    _glm,
    {"gradient_tol": TIGHTEST, "max_iter": PATIENCE},
    promise="normal-equations",
    rank_policy=None,
    conventions={"tolerance": 1e-4, "links": {"binomial": ["logit", "cloglog"], "poisson": ["log"], "gamma": ["log"]}},
    **HARMLESS,
)


@adapter("glum-ridge", GLUM, models="ridge", promise="normal-equations", **HARMLESS)
def ridge(X: Array, y: Array, penalty: float) -> Fit:
    """GeneralizedLinearRegressor, whose alpha is the penalty over n: Cholesky."""
    return Fit(_fit(X, y, alpha=penalty / len(y)).coef)


@adapter("glum-lasso", GLUM, models="lasso", promise=1e-4, conventions={"stops_on": "objective"}, **HARMLESS)
def lasso(X: Array, y: Array, penalty: float) -> Fit:
    """GeneralizedLinearRegressor with l1_ratio=1, whose alpha is the penalty over n: coordinate descent."""
    return Fit(_fit(X, y, alpha=penalty / len(y), l1_ratio=1).coef)
