"""pyfixest, through a formula and a data frame, with no fixed effects. Making these is part of its time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kappa2.adapters.base import PATIENCE, TIGHTEST, Intercept, adapter, glm_adapters, python_library
from kappa2.fit import Fit
from kappa2_problems.model import Array

PYFIXEST = python_library("pyfixest", "pandas", "pyfixest.estimation")


class _Design:
    """X and y as a formula on a data frame, and the way back from named results to the columns of X."""

    def __init__(self, X: Array, y: Array, **columns: Array | None) -> None:
        import pandas as pd

        constant = Intercept.of(X)
        intercept = constant if constant.value == 1 else Intercept()
        self.names = ["Intercept" if j == intercept.column else f"x{j}" for j in range(X.shape[1])]
        terms = {self.names[j]: X[:, j] for j in intercept.others(X.shape[1])}
        given = {name: values for name, values in columns.items() if values is not None}
        formula = f"y ~ {' + '.join(terms)}{'' if intercept else ' - 1'}"
        frame = pd.DataFrame({"y": y, **terms, **given})
        self.arguments = {"fml": formula, "data": frame, "vcov": "iid"} | {name: name for name in given}

    def by_column(self, values: Any, dropped: float = np.nan) -> Array:
        return np.asarray(values.reindex(self.names, fill_value=dropped))

    def fit(self, model: Any, **fields: Any) -> Fit:
        coef = model.coef()
        return Fit(
            self.by_column(coef, dropped=0),
            rank=len(coef),
            se=lambda: self.by_column(model.se()),
            t=lambda: self.by_column(model.tstat()),
            p=lambda: self.by_column(model.pvalue()),
            **fields,
        )


@adapter("pyfixest", PYFIXEST, promise="normal-equations", rank_policy="drop")
def least_squares(X: Array, y: Array, weights: Array | None = None) -> Fit:
    """feols: drops collinear columns, then solves the normal equations."""
    from pyfixest.estimation import feols

    design = _Design(X, y, weights=weights)
    model = feols(**design.arguments)
    return design.fit(model, residuals=model.resid)


def _feglm(**settings: Any) -> Callable[..., Fit]:
    def fit(X: Array, y: Array, link: str = "logit") -> Fit:
        """feglm: IRLS on the normal equations, with step-halving."""
        from pyfixest.estimation import feglm

        design = _Design(X, y)
        model = feglm(**design.arguments, family=link, **settings)
        return design.fit(model, converged=model.convergence, deviance=model.deviance)

    return fit


def _fepois(**settings: Any) -> Callable[..., Fit]:
    def fit(X: Array, y: Array, weights: Array | None = None, offset: Array | None = None) -> Fit:
        """fepois: IRLS on the normal equations."""
        from pyfixest.estimation import fepois

        design = _Design(X, y, weights=weights, offset=offset)
        model = fepois(**design.arguments, **settings)
        return design.fit(model, converged=model.convergence, deviance=model.deviance)

    return fit


GLMS = tuple(
    each
    for name, make, links in (
        ("pyfixest-glm", _feglm, {"binomial": ["logit", "probit"]}),
        ("pyfixest-poisson", _fepois, {"poisson": ["log"]}),
    )
    for each in glm_adapters(
        name,
        PYFIXEST,
        make,
        {"iwls_tol": TIGHTEST, "iwls_maxiter": PATIENCE},
        promise="normal-equations",
        rank_policy="drop",
        conventions={"tolerance": 1e-8, "cov_factor": "(n-1)/(n-p)", "observations": "all-rows", "links": links},
    )
)
