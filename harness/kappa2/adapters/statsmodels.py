"""statsmodels, which takes the intercept as a column of X."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from kappa2.adapters.base import PATIENCE, TIGHTEST, adapter, glm_adapters, python_library
from kappa2.fit import Fit
from kappa2.solvers import Solver
from kappa2_problems.model import Array

STATSMODELS = python_library("statsmodels", "statsmodels.api", "statsmodels.stats.outliers_influence")

# Our name for each statistic, and theirs. Their `ssr` is the sum of squared residuals; ours is the explained sum.
STATISTICS = {
    "fitted": "fittedvalues",
    "residuals": "resid",
    "rss": "ssr",
    "df_resid": "df_resid",
}
ANOVA = {"ssr": "ess", "msr": "mse_model", "f": "fvalue", "f_p": "f_pvalue", "r2": "rsquared", "adj_r2": "rsquared_adj"}
LINKS = {
    "logit": "Logit",
    "probit": "Probit",
    "cloglog": "CLogLog",
    "log": "Log",
    "identity": "Identity",
    "sqrt": "Sqrt",
    "inverse": "InversePower",
}


def _lazily(result: Any, names: dict[str, str]) -> dict[str, Any]:
    return {ours: partial(getattr, result, theirs) for ours, theirs in names.items()}


def _inference(result: Any) -> dict[str, Any]:
    return _lazily(result, {"se": "bse", "t": "tvalues", "p": "pvalues"}) | {"cov": result.cov_params}


def _least_squares(name: str, method: str, summary: str, **declared: Any) -> Solver:
    def fit(X: Array, y: Array, weights: Array | None = None, new_X: Array | None = None) -> Fit:
        import statsmodels.api as sm

        model = sm.OLS(y, X) if weights is None else sm.WLS(y, X, weights)
        result = model.fit(method=method)
        fields = _lazily(result, STATISTICS)
        # Asking for a statistic that is undefined would draw a warning, which would pass for a signal on the fit.
        if model.df_resid > 0:
            fields |= _inference(result) | _lazily(result, {"mse": "mse_resid"})
        if model.df_resid > 0 and model.df_model > 0:
            total = "centered_tss" if model.k_constant else "uncentered_tss"
            fields |= _lazily(result, ANOVA | {"sst": total})
        if model.df_resid > 0 and weights is None and model.rank == X.shape[1]:
            fields |= _influence(result)
        predictions = None if new_X is None else partial(result.predict, new_X)
        return Fit(result.params, rank=model.rank, predictions=predictions, **fields)

    fit.__doc__ = summary
    return adapter(name, STATSMODELS, conventions={"observations": "all-rows", "total": "detected"}, **declared)(fit)


def _influence(result: Any) -> dict[str, Any]:
    """Those that need no refit for each row. A caller who only fits would not see their warnings."""

    @cache
    def measures() -> dict[str, Array]:
        with warnings.catch_warnings(action="ignore"):
            influence = result.get_influence()
            return {
                "leverage": influence.hat_matrix_diag,
                "studentized": influence.resid_studentized_internal,
                "cooks": influence.cooks_distance[0],
            }

    return {name: partial(lambda name: measures()[name], name) for name in ("leverage", "studentized", "cooks")}


LEAST_SQUARES = (
    _least_squares(
        "statsmodels", "pinv", "OLS or WLS: the pseudo-inverse.", promise="normwise", rank_policy="minimum-norm"
    ),
    _least_squares("statsmodels-qr", "qr", 'OLS or WLS with method="qr": no pivoting.', rank_policy=None),
)


def _glm(**settings: Any) -> Callable[..., Fit]:
    def fit(
        X: Array,
        y: Array,
        family: str = "binomial",
        link: str | None = None,
        weights: Array | None = None,
        offset: Array | None = None,
    ) -> Fit:
        """GLM: IRLS with no step-halving, on numpy.linalg.lstsq."""
        import statsmodels.api as sm

        chosen = [getattr(sm.families.links, LINKS[link])()] if link else []
        distribution = getattr(sm.families, family.title())(*chosen)
        # var_weights are the trials of a proportion; freq_weights would add to the degrees of freedom.
        result = sm.GLM(y, X, distribution, offset=offset, var_weights=weights).fit(**settings)
        fields = _inference(result) | _lazily(result, {"deviance": "deviance"})
        return Fit(result.params, converged=result.converged, iterations=result.fit_history["iteration"], **fields)

    return fit


GLM = glm_adapters(
    "statsmodels-glm",
    STATSMODELS,
    _glm,
    {"atol": TIGHTEST, "rtol": TIGHTEST, "maxiter": PATIENCE},
    promise="normwise",
    conventions={
        "tolerance": 1e-8,
        "observations": "all-rows",
        "p_values": "normal",  # for the Gamma family too
        "links": {
            "binomial": ["logit", "probit", "cloglog", "log"],
            "poisson": ["log", "identity", "sqrt"],
            "gamma": ["inverse", "log"],
        },
    },
)


def _discrete(**settings: Any) -> Callable[..., Fit]:
    def fit(X: Array, y: Array, family: str = "binomial", link: str | None = None, offset: Array | None = None) -> Fit:
        """Logit, Probit or Poisson: Newton's method on the Hessian."""
        import statsmodels.api as sm

        model = sm.Poisson if family == "poisson" else sm.Probit if link == "probit" else sm.Logit
        result = model(y, X, offset=offset).fit(disp=False, **settings)
        status = result.mle_retvals
        fields = {} if result.normalized_cov_params is None else _inference(result)
        return Fit(result.params, converged=status["converged"], iterations=status["iterations"], **fields)

    return fit


DISCRETE = glm_adapters(
    "statsmodels-discrete",
    STATSMODELS,
    _discrete,
    {"tol": TIGHTEST, "maxiter": PATIENCE},
    promise="normal-equations",
    rank_policy=None,
    conventions={
        "tolerance": 1e-8,
        "information": "observed",
        "links": {"binomial": ["logit", "probit"], "poisson": ["log"]},
    },
)


@adapter(
    "statsmodels-constrained",
    STATSMODELS,
    models="constrained",
    promise="normwise",
    harmless_warnings="Perfect separation or prediction",  # said of any exact fit, which a Gaussian model may well be
)
def constrained(X: Array, y: Array, C: Array, d: Array) -> Fit:
    """GLM.fit_constrained with the Gaussian family: a null space from the eigenvectors of a projector."""
    import statsmodels.api as sm

    return Fit(sm.GLM(y, X).fit_constrained((C, d)).params)


@adapter("statsmodels-ridge", STATSMODELS, models="ridge", promise="normwise")
def ridge(X: Array, y: Array, penalty: float) -> Fit:
    """OLS.fit_regularized with L1_wt=0, whose alpha is the penalty over n: the SVD."""
    import statsmodels.api as sm

    return Fit(sm.OLS(y, X).fit_regularized(alpha=penalty / len(y), L1_wt=0).params)


@adapter("statsmodels-lasso", STATSMODELS, models="lasso", promise=1e-8)
def lasso(X: Array, y: Array, penalty: float) -> Fit:
    """OLS.fit_regularized, whose alpha is the penalty over n: coordinate descent."""
    import statsmodels.api as sm

    result = sm.OLS(y, X).fit_regularized(alpha=penalty / len(y), L1_wt=1)
    return Fit(result.params, converged=result.converged)


@adapter(
    "statsmodels-huber",
    STATSMODELS,
    models=("huber", "huber-scale"),
    promise=1e-8,
    conventions={"scale": "mad", "stops_on": "objective"},
)
def huber(X: Array, y: Array, threshold: float, scale: float | None = None) -> Fit:
    """RLM with Huber's norm: IRLS, with the median absolute residual for a scale that is not given."""
    import statsmodels.api as sm

    fixed = {} if scale is None else {"start_scale": scale, "update_scale": False}
    result = sm.RLM(y, X, sm.robust.norms.HuberT(threshold)).fit(**fixed)
    return Fit(result.params, scale=result.scale, iterations=result.fit_history["iteration"])
