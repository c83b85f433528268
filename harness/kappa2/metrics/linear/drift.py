"""How far each statistic moves under a perturbation of size ε: the chain rule, applied to `Sensitivity`.

Every attribute named like a statistic is its absolute error. A relative error x in a denominator
counts as x / (1 − x), so that nothing is promised once it could vanish.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg.lapack import dtrtri

from kappa2.metrics import roundoff
from kappa2.metrics.linear.answer import Answer
from kappa2.metrics.linear.expected import Expected
from kappa2.metrics.linear.sensitivity import Sensitivity, data_error
from kappa2_problems.model import Array

LARGEST_LOG = 750  # −ln of the least float64


def _compounded(x: Any) -> Any:
    return x / np.maximum(1 - x, 0)


class Drift:
    def __init__(self, exact: Expected, s: Sensitivity, e: float) -> None:
        self.exact, self.answer, self.s, self.e = exact, exact.answer, s, e
        self._fitted_squares = (e * s.fitted) * (e * s.fitted)
        self._rss = np.float64(e * s.rss + self._fitted_squares)
        self._rss_share = _compounded(self._rss / self.answer.rss)

    def _unscaled(self, squares: Any) -> Any:
        return np.ldexp(squares, 2 * self.answer.y_power)

    @property
    def mse(self) -> Any:
        return self.exact["mse"] * self._rss_share

    @property
    def sigma(self) -> Any:
        return self.exact["sigma"] * self._rss_share / 2

    # Of the coefficients

    @cached_property
    def _variance_share(self) -> Any:
        return _compounded(self.e * self.s.variance)

    @cached_property
    def _se_share(self) -> Any:
        return (self._variance_share + self._rss_share) / 2

    @property
    def se(self) -> Any:
        return self.exact["se"] * self._se_share

    @property
    def cov(self) -> Any:
        half = np.outer(self.se, self.exact["se"])
        return half + half.T

    @cached_property
    def t(self) -> Any:
        answer = self.answer
        se = np.ldexp(self.exact["se"], answer.coef_powers) * answer.column_norms
        return self.e * self.s.each_coef / se + np.abs(self.exact["t"]) * self._se_share

    @property
    def p(self) -> Any:
        t, df = np.abs(self.exact["t"]), self.exact.df
        # The slope of −ln p: at most t + 1 for the normal distribution, and near df / t far out in Student's.
        slope = t + 1 if self.exact.terms.p_values == "normal" else (df + 1) / ((df + t * t) / (t + 1))
        return self._tail(self.exact["p"], slope * self.t)

    def _tail(self, p: Any, log_error: Any) -> Any:
        """The tail function adds rounding of its own: in ln p, and in an argument that is raised to the power df."""
        log_error = log_error + self.e * (1 + np.fmin(-np.log(p), LARGEST_LOG) + self.exact.df)
        dtype = self.answer.problem.X.dtype
        return p * _compounded(log_error) + self.e / roundoff(dtype) * float(np.finfo(dtype).tiny)

    @property
    def vif(self) -> Any:
        """The column's sum of squares about its mean is 1 / √share times as sensitive as that about zero."""
        share = self.exact["vif"] / self.answer.conditioning.inverse.diagonal()
        return self.exact["vif"] * (self._variance_share + 2 * self.e / np.sqrt(share))

    # The analysis of variance. Any one of SST, SSR and the RSS may have come from the other two.

    @cached_property
    def ssr(self) -> Any:
        return self._unscaled(self._rss + 2 * self.e * self.s.data * np.sqrt(self.exact.scaled("sst")))

    @property
    def sst(self) -> Any:
        return self.ssr

    @property
    def msr(self) -> Any:
        return self.ssr / self.exact.df_model

    @cached_property
    def _f_share(self) -> Any:
        return self.ssr / abs(self.exact["ssr"]) + self._rss_share

    @property
    def f(self) -> Any:
        return abs(self.exact["f"]) * self._f_share

    @property
    def f_p(self) -> Any:
        f, df, df_model = abs(self.exact["f"]), self.exact.df, self.exact.df_model
        # The slope of −ln p against ln F is below this: about df_model F / 2 at first, and df / 2 far out.
        slope = (df + df_model) * (df_model * (f + 1) / (df + df_model * f))
        return self._tail(self.exact["f_p"], slope * self._f_share)

    @cached_property
    def r2(self) -> Any:
        r2, share = self.exact["r2"], _compounded(self.sst / self.exact["sst"])
        return share * (1 + abs(1 - r2))

    @property
    def adj_r2(self) -> Any:
        return self.r2 * (self.exact.df + self.exact.df_model) / self.exact.df

    @property
    def sequential_ss(self) -> Any:
        """Each is the difference of the RSS of two nested models."""
        coefs, residuals = self.answer.once(_nested_fits)
        f = data_error(self.answer, self.s.promise, coefs)
        first_order = f * f if self.s.promise == "normal-equations" else 2 * f * residuals
        second_order = (self.e * (f + self.s.fitted_gain * residuals)) ** 2 + self._fitted_squares
        rss = self.e * first_order + second_order
        return self._unscaled(rss[:-1] + rss[1:])

    # Of the rows

    @cached_property
    def leverage(self) -> Any:
        """δh = 2 eᵀ(I − H) δA A⁺e for the row's unit vector e, and ‖A‖‖A⁺e‖ ≤ κ√h."""
        reach = self.e * self.s.kappa
        return 2 * reach * np.sqrt(np.abs(self.exact["leverage"])) + reach * reach

    @cached_property
    def _slack_share(self) -> Any:
        return _compounded(self.leverage / np.abs(self.exact["slack"]))

    @cached_property
    def studentized(self) -> Any:
        spread = np.sqrt(self.answer.rss / self.exact.df * np.abs(self.exact["slack"]))
        shares = (self._rss_share + self._slack_share) / 2
        return self.e * self.s.fitted / spread * (1 + shares) + np.abs(self.exact["studentized"]) * shares

    @cached_property
    def studentized_external(self) -> Any:
        """It is t √((df − 1) / (df − t²)) for the studentized residual t."""
        t, external, df = np.abs(self.exact["studentized"]), self.exact["studentized_external"], self.exact.df
        stretch = np.sqrt((df - 1 + external * external) / df)
        share = _compounded((2 * t + self.studentized) * self.studentized * stretch * stretch / (df - 1))
        return stretch * (self.studentized * (1 + share) + t * share / 2)

    @cached_property
    def _odds(self) -> tuple[Array, Array]:
        """h / (1 − h), and its error."""
        slack = np.abs(self.exact["slack"])
        return np.abs(self.exact["leverage"]) / slack, self._slack_share / slack

    @property
    def cooks(self) -> Any:
        (odds, error), t = self._odds, np.abs(self.exact["studentized"])
        return ((2 * t + self.studentized) * self.studentized * (odds + error) + t * t * error) / self.answer.rank

    @property
    def dffits(self) -> Any:
        (odds, error), t = self._odds, np.abs(self.exact["studentized_external"])
        root = np.sqrt(odds + error)
        return self.studentized_external * root + t * error / (root + np.sqrt(odds))


def _nested_fits(answer: Answer) -> tuple[Array, Array]:
    """z, as rows, and ‖r‖ for the fits on the first 0 to p columns. A bound needs no more than floats give."""
    R = np.asarray(np.linalg.qr(np.column_stack([answer.A, answer.y * answer.row_factors]), mode="r"))
    effects = R[: answer.p, -1]
    inverse, singular = dtrtri(R[: answer.p, : answer.p])
    steps = inverse * (np.inf if singular else effects)
    left = np.append(np.cumsum(effects[::-1] ** 2)[::-1], 0) + answer.rss
    return np.vstack([np.zeros(answer.p), np.cumsum(steps.T, axis=0)]), np.sqrt(left)
