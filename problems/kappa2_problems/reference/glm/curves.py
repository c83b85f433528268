"""A row's log-likelihood as a function of η. The formulas run on arrays of floats or of balls alike.

    binomial   w y · log μ  +  w (1 − y) · log(1 − μ)
    Poisson    w y · log μ  +  w · (−μ)
    Gamma      w y · (−1/μ) +  w · (−log μ)

Under every link here both curves are concave in η, so a stationary point is the maximum.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from flint import arb
from scipy import special

from kappa2_problems.model import Array

Formula: TypeAlias = Callable[[Any], Any]


@dataclass(frozen=True)
class Curve:
    value: Formula
    slope: Formula
    bend: Formula  # minus the second derivative

    def mirrored(self) -> "Curve":
        return Curve(lambda t: self.value(-t), lambda t: -self.slope(-t), lambda t: self.bend(-t))


@dataclass(frozen=True)
class Link:
    first: Curve
    second: Curve
    mean: Formula
    information: Formula  # Fisher's, for a row of weight 1
    of_mean: Formula  # the link itself, in floats
    valid_sign: int = 0  # the sign that η must have, if any


def _erfc(t: Array) -> Any:
    return np.frompyfunc(arb.erfc, 1, 1)(t) if t.dtype == object else special.erfc(t)


def _constant(t: Array, value: float) -> Any:
    return arb(value) if t.dtype == object else value


def _normal_cdf(t: Array) -> Any:
    return _erfc(-t / np.sqrt(_constant(t, 2))) / 2


def _mills(t: Array) -> Any:
    """φ(t) / Φ(t)."""
    pi = arb.pi() if t.dtype == object else np.pi
    return np.exp(-t * t / 2) / (_normal_cdf(t) * np.sqrt(2 * pi))


def _logistic(t: Array) -> Any:
    return 1 / (1 + np.exp(-t))


def _logistic_density(t: Array) -> Any:
    e = np.exp(t)
    return 1 / (e + 1 / e + 2)


def _gumbel_cdf(t: Array) -> Any:
    return -np.expm1(-np.exp(t))


def _gumbel_slope(t: Array) -> Any:
    e = np.exp(t)
    return np.exp(t - e) / -np.expm1(-e)


def _odds(t: Array) -> Any:
    return 1 / np.expm1(-t)


def _below_zero(t: Array) -> Any:
    """1 where t < 0 and 0 where t > 0; for a ball that cannot tell, both."""
    if t.dtype != object:
        return t < 0
    return np.array([arb(1) if ball < 0 else arb(0) if ball > 0 else arb(0.5, 0.5) for ball in t])


LINE = Curve(lambda t: t, lambda t: 0 * t + 1, lambda t: 0 * t)
LOG = Curve(np.log, lambda t: 1 / t, lambda t: 1 / (t * t))
TWICE_LOG = Curve(lambda t: 2 * np.log(t), lambda t: 2 / t, lambda t: 2 / (t * t))
MINUS_SQUARE = Curve(lambda t: -t * t, lambda t: -2 * t, lambda t: 0 * t + 2)
MINUS_EXP = Curve(lambda t: -np.exp(t), lambda t: -np.exp(t), np.exp)
LOG_LOGISTIC = Curve(lambda t: -np.log1p(np.exp(-t)), lambda t: 1 / (1 + np.exp(t)), _logistic_density)
LOG_NORMAL = Curve(lambda t: np.log(_normal_cdf(t)), _mills, lambda t: (m := _mills(t)) * (m + t))
LOG_GUMBEL = Curve(
    lambda t: np.log(_gumbel_cdf(t)), _gumbel_slope, lambda t: (s := _gumbel_slope(t)) * (s + np.expm1(t))
)
LOG_COMPLEMENT = Curve(lambda t: np.log(-np.expm1(t)), lambda t: -_odds(t), lambda t: (o := _odds(t)) * (1 + o))
# Zero for t > 0, and a parabola below.
WALL = Curve(lambda t: -t * t * _below_zero(t), lambda t: -2 * t * _below_zero(t), lambda t: 2 * _below_zero(t))

CURVES = {
    ("binomial", "logit"): Link(LOG_LOGISTIC, LOG_LOGISTIC.mirrored(), _logistic, _logistic_density, special.logit),
    ("binomial", "probit"): Link(
        LOG_NORMAL, LOG_NORMAL.mirrored(), _normal_cdf, lambda t: _mills(t) * _mills(-t), special.ndtri
    ),
    ("binomial", "cloglog"): Link(
        LOG_GUMBEL, MINUS_EXP, _gumbel_cdf, lambda t: _gumbel_slope(t) * np.exp(t), lambda mu: np.log(-np.log1p(-mu))
    ),
    ("binomial", "log"): Link(LINE, LOG_COMPLEMENT, np.exp, _odds, np.log, valid_sign=-1),
    ("poisson", "log"): Link(LINE, MINUS_EXP, np.exp, np.exp, np.log),
    ("poisson", "identity"): Link(LOG, LINE.mirrored(), lambda t: t, lambda t: 1 / t, lambda mu: mu, valid_sign=1),
    ("poisson", "sqrt"): Link(TWICE_LOG, MINUS_SQUARE, lambda t: t * t, lambda t: 0 * t + 4, np.sqrt, valid_sign=1),
    ("gamma", "inverse"): Link(LINE.mirrored(), LOG, lambda t: 1 / t, LOG.bend, lambda mu: 1 / mu, valid_sign=1),
    ("gamma", "log"): Link(MINUS_EXP.mirrored(), LINE.mirrored(), np.exp, lambda t: 0 * t + 1, np.log),
}
