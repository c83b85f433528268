"""The deviance, scores and weights of each family and link, in the dtype of the data.

Means are carried as logarithms, so that nothing is clipped and 1 − μ keeps its digits.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import log, pi
from typing import Any

import numpy as np
from scipy import linalg, special

from kappa2.algorithms.irls.loop import State
from kappa2_problems.exact.glm_data import POWER_LINKS, GlmData
from kappa2_problems.model import Array

LARGEST_EXPONENT = 80  # exp of this fits float32, and exp(−exp) of it is zero in any dtype
LARGEST_RESIDUAL = 1e4  # of Newton's working residuals: more would swamp the other rows in the inner solver


def _logit(eta: Array) -> tuple[Array, Array, Array, Array]:
    tail = np.log1p(np.exp(-np.abs(eta)))
    log_mean, log_rest = np.minimum(eta, 0) - tail, -np.maximum(eta, 0) - tail
    return log_mean, log_rest, np.exp(log_rest), np.exp(log_mean)


def _probit(eta: Array) -> tuple[Array, Array, Array, Array]:
    log_mean, log_rest, log_slope = special.log_ndtr(eta), special.log_ndtr(-eta), -(eta * eta + log(2 * pi)) / 2
    return log_mean, log_rest, np.exp(log_slope - log_mean), np.exp(log_slope - log_rest)


def _cloglog(eta: Array) -> tuple[Array, Array, Array, Array]:
    eta = np.minimum(eta, LARGEST_EXPONENT)
    hazard = np.exp(eta)
    log_mean = np.where(eta < -LARGEST_EXPONENT, eta, np.log(-np.expm1(-hazard)))
    return log_mean, -hazard, np.exp(eta - hazard - log_mean), hazard


def _log(eta: Array) -> tuple[Array, Array, Array, Array]:
    return eta, np.log(-np.expm1(eta)), np.ones_like(eta), 1 / np.expm1(-eta)


# From η to log μ, log(1 − μ), μ′/μ and μ′/(1 − μ).
BINOMIAL = {"logit": _logit, "probit": _probit, "cloglog": _cloglog, "log": _log}
EXPONENTS = {"identity": 1, "sqrt": 2, "inverse": -1}  # μ = η**exponent
OF_MEAN: dict[str, Callable[[Any], Any]] = {
    "logit": special.logit,
    "probit": special.ndtri,
    "cloglog": lambda mu: np.log(-np.log1p(-mu)),
    "log": np.log,
    "identity": lambda mu: mu,
    "sqrt": np.sqrt,
    "inverse": lambda mu: 1 / mu,
}


@dataclass(frozen=True, eq=False)
class Deviance:
    data: GlmData  # in one float dtype, without rows of zero weight
    newton: bool = False  # weights from the observed information, not the expected

    @cached_property
    def _logs(self) -> tuple[Array, Array]:
        """log y and log(1 − y), with 0 where the factor before them is 0."""
        y = self.data.y
        return np.log(np.where(y > 0, y, 1)), np.log1p(-np.where(y < 1, y, 0))

    def __call__(self, linear: Array, last_step: float = 1.0) -> State:
        data, (log_y, log_miss) = self.data, self._logs
        y, w, eta = data.y, data.weights, linear + data.offset
        unit = np.abs(eta) if data.link in POWER_LINKS else 1.0
        if data.family == "binomial":
            unit = np.minimum(np.abs(eta), 1) if data.link == "log" else unit  # there η = 0 is an edge
            log_mean, log_rest, a, b = BINOMIAL[data.link](eta)
            deviance, gross = y * (log_y - log_mean) + (1 - y) * (log_miss - log_rest), w.sum()
            score, information, variance_slope = y * a - (1 - y) * b, a * b, a - b
        else:
            power = EXPONENTS.get(data.link, 0)
            log_mean, a = (power * np.log(eta), power / eta) if power else (eta, np.ones_like(eta))
            mean, b = eta**power if power else np.exp(eta), a
            if data.family == "poisson":
                deviance, gross = y * (log_y - log_mean) - (y - mean), w @ (y * (1 + np.abs(log_y)))
                score, information, variance_slope = a * (y - mean), a * a * mean, a
            else:
                deviance, gross = y / mean - 1 - (log_y - log_mean), w @ (1 + np.abs(log_y))
                score, information, variance_slope = a * (y / mean - 1), a * a, 2 * a
        if self.newton:
            observed = information - score * (self._bend(eta, a, b) - variance_slope)
            # Far from the maximum the expected information keeps the means off the edge. Near it, this floor fades.
            floor = np.maximum(min(last_step, 1) * information, np.abs(score) / (LARGEST_RESIDUAL * unit))
            information = np.maximum(observed, floor)
        return State(linear, 2 * float(w @ deviance), w * score, w * information, unit, float(gross))

    def _bend(self, eta: Array, a: Array, b: Array) -> Any:
        """μ″/μ′."""
        link = self.data.link
        if link in POWER_LINKS:
            return (EXPONENTS[link] - 1) / eta
        return {"logit": a - b, "probit": -eta, "cloglog": 1 - b, "log": 1}[link]


@dataclass(frozen=True, eq=False)
class Penalised:
    """The deviance less log det XᵀWX, under a canonical link (Firth, 1993). X must have full rank."""

    deviance: Deviance

    def __call__(self, linear: Array, last_step: float = 1.0) -> State:
        data, state = self.deviance.data, self.deviance(linear)
        if not np.isfinite(state.objective):
            return state
        Q, R = linalg.qr(data.X * np.sqrt(state.weights)[:, None], mode="economic", check_finite=False)
        leverage, logs = np.einsum("ij,ij->i", Q, Q), 2 * np.log(np.abs(R.diagonal()))
        tilt = -np.tanh((linear + data.offset) / 2) if data.family == "binomial" else 1  # W′/W
        # A binomial row gains h trials, half of them successes.
        weights = state.weights * (1 + leverage / data.weights) if data.family == "binomial" else state.weights
        return replace(
            state,
            objective=state.objective - float(logs.sum()),
            score=state.score + leverage * tilt / 2,
            weights=np.maximum(weights, np.abs(leverage * tilt) / 2),
            gross=state.gross + float(np.abs(logs).sum()),
        )
