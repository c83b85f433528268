"""A GLM's standard errors, covariance, t (or z) and p, for the coefficients that are finite.

A fit within its promise has ‖A δz‖² below some excess. That limits how far each coefficient moves, and how far
the weights do, and with them the standard errors. The limits of t and p follow from these two.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from math import inf, sqrt
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr

from kappa2.fields.conventions import COV_FACTOR, COV_FACTORS, OBSERVATIONS, P_VALUES, Convention
from kappa2.fields.glm import INFORMATION
from kappa2.fit import Fit
from kappa2.metrics import MARGIN, Score, roundoff
from kappa2.metrics.glm.answer import Answer, floats
from kappa2.metrics.glm.promise import Promise
from kappa2_problems.model import Array

OPEN = "its tolerance leaves the weights open"
FAR_TAIL = "loses the far tail, as 1 − cdf does"


class Drift(NamedTuple):
    coef: Array  # the absolute error of each
    se: float  # the relative error of any


@dataclass(frozen=True, eq=False)
class Expected:
    """The exact values under some conventions."""

    coef: Array
    se: Array
    correlation: Array
    cdf: Callable[[Array], Array]

    @classmethod
    def of(cls, answer: Answer, conventions: Mapping[str, Any]) -> "Expected | None":
        """None without residual variation, if a dispersion, a factor or Student's distribution needs some."""
        reference, gamma = answer.reference, answer.data.family == "gamma"
        n, rank = {
            "positive-weight": (len(answer.inner.y), len(reference.basis)),
            "all-rows": (len(answer.data.y), reference.rank),  # boundary rows too, with their columns
            "weight-sum": (float(answer.inner.weights.sum()), len(reference.basis)),
        }[OBSERVATIONS.of(conventions)]
        factor, observed = COV_FACTOR.of(conventions), INFORMATION.of(conventions) == "observed"
        student = conventions.get(P_VALUES.name, "t" if gamma else "normal") == "t"
        se = np.array(reference.se, dtype=np.float64)[answer.finite]
        if not (se > 0).all() or (n <= rank and (gamma or student or factor != "1")):
            return None
        inverse = answer.finite_inverse(observed)
        roots = np.sqrt(inverse.diagonal())
        se *= roots / np.sqrt(answer.finite_inverse(observed=False).diagonal())
        se *= sqrt(COV_FACTORS[factor](n, rank) * (reference.df_resid / (n - rank) if gamma else 1))
        cdf = partial(stdtr, n - rank) if student else ndtr
        return cls(floats(answer.coef[answer.finite]), se, inverse / roots / roots[:, None], cdf)

    @property
    def t(self) -> Array:
        return np.asarray(self.coef / self.se)

    def t_drift(self, drift: Drift) -> Array:
        return np.asarray(drift.coef / self.se + np.abs(self.t) * drift.se)

    def p(self, shift: Array | float = 0) -> Array:
        """With |t| moved by `shift`."""
        return 2 * self.cdf(-np.maximum(np.abs(self.t) + shift, 0))

    def p_drift(self, drift: Drift) -> Array:
        p, shift = self.p(), self.t_drift(drift)
        return np.asarray(np.maximum(self.p(-shift) - p, p - self.p(shift)) + p * drift.se)


class Inference:
    def __init__(self, promise: Promise, fit: Fit) -> None:
        self.promise, self.fit, self.conventions = promise, fit, promise.solver.conventions
        self.answer = answer = promise.answer
        self.attainable = self._drift(promise.unit * answer.kappa, answer.reach(promise.unit))
        self.promised = self._drift(promise.epsilon * promise.amplification, sqrt(promise.excess))

    def _drift(self, rounding: float, reach: float) -> Drift:
        answer = self.answer
        variances = np.maximum(*(answer.finite_inverse(observed).diagonal() for observed in (False, True)))
        coef = answer.softness * reach * np.sqrt(variances) / answer.D[answer.finite]
        return Drift(coef, rounding + answer.weight_sensitivity * reach)

    def scores(self, names: list[str], near: bool) -> Iterator[Score]:
        for score in filter(None, (self._score(name, self.conventions) for name in names)):
            if score.reason:
                yield score
            elif score.error <= score.allowed:
                yield score._replace(reason=self._needed_factor(score))
            else:  # far from the maximum, another convention could match only by chance
                yield score._replace(reason=next(self._other_conventions(score), "") if near else "")

    def _error_under(self, score: Score, convention: Convention, choice: Any) -> float:
        other = self._score(score.quantity, {**self.conventions, convention.name: choice})
        return inf if other is None else other.error

    def _needed_factor(self, score: Score) -> str:
        factor = COV_FACTOR.of(self.conventions)
        needed = factor != "1" and self._error_under(score, COV_FACTOR, "1") > score.allowed
        return f"its variances carry the declared factor {factor}" if needed else ""

    def _other_conventions(self, score: Score) -> Iterator[str]:
        for convention in (COV_FACTOR, OBSERVATIONS, INFORMATION, P_VALUES):
            for choice in convention.choices:
                if self._error_under(score, convention, choice) <= min(score.allowed, score.error / MARGIN):
                    yield f"follows a convention that it does not declare: {convention.name}={choice!r}"

    def _score(self, name: str, conventions: Mapping[str, Any]) -> Score | None:
        if (exact := Expected.of(self.answer, conventions)) is None:
            return None
        score = {"se": self._se, "cov": self._cov, "t": self._t, "p": self._p}[name](exact)
        excuse = self.promise.excuse or ("" if score.allowed < 1 and self.promised.se < 1 else OPEN)
        return score._replace(allowed=inf, reason=excuse) if excuse else score

    def _se(self, exact: Expected) -> Score:
        error = float(np.abs(self.fit.se[self.answer.finite] / exact.se - 1).max())
        return Score("se", error, self.attainable.se, self.promised.se)

    def _cov(self, exact: Expected) -> Score:
        """Over the product of the two standard errors."""
        reported = self.fit.cov[np.ix_(self.answer.finite, self.answer.finite)] / exact.se / exact.se[:, None]
        bound, allowed = (drift.se * (2 + drift.se) for drift in (self.attainable, self.promised))
        return Score("cov", float(np.abs(reported - exact.correlation).max()), bound, allowed)

    def _t(self, exact: Expected) -> Score:
        """Relative, with |t| taken as at least 1."""
        errors = np.abs(self.fit.t[self.answer.finite] - exact.t)
        each = (errors, exact.t_drift(self.attainable), exact.t_drift(self.promised))
        error, bound, allowed = (float((values / np.maximum(np.abs(exact.t), 1)).max()) for values in each)
        return Score("t", error, bound, allowed)

    def _p(self, exact: Expected) -> Score:
        """Relative. A large t leaves its p open and says nothing of the others, so each entry has its own limit."""
        reported, p, limits = self.fit.p[self.answer.finite], exact.p(), np.finfo(self.answer.data.X.dtype)
        sizes = np.maximum(p, limits.tiny / limits.eps)
        errors = np.nan_to_num(np.abs(reported - p) / sizes, nan=inf)
        bounds = exact.p_drift(self.attainable) / sizes + self.promise.unit
        allowed = exact.p_drift(self.promised) / sizes + self.promise.epsilon
        j = int(np.where(allowed < 1, errors / allowed, -1).argmax())
        # A difference from 1 is a multiple of the roundoff.
        cancelled = abs(reported[j] - p[j]) < self.promise.epsilon and not reported[j] % roundoff(np.float64)
        reason = FAR_TAIL if cancelled and errors[j] > allowed[j] else ""
        return Score("p", float(errors[j]), float(bounds[j]), float(allowed[j]), reason)


def inference_scores(promise: Promise, fit: Fit, near: bool) -> Iterator[Score]:
    """`near` says whether the coefficients keep the promise."""
    names = [name for name in ("se", "cov", "t", "p") if getattr(fit, name) is not None]
    if names and promise.answer.finite.size:
        yield from Inference(promise, fit).scores(names, near)
