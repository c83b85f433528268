"""The proven maximum of a problem of full rank that has no boundary rows."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from flint import arb
from mpmath import mp

from kappa2_problems.errors import InputError
from kappa2_problems.exact.cone import balanced_integers
from kappa2_problems.exact.data import fraction
from kappa2_problems.exact.glm_data import LINKS, GlmData
from kappa2_problems.exact.proof import PROVEN_BITS, Mpf, precision, to_mpf
from kappa2_problems.model import Array
from kappa2_problems.reference.glm.curves import CURVES
from kappa2_problems.reference.glm.design import balls
from kappa2_problems.reference.glm.existence import positive_point
from kappa2_problems.reference.glm.firth import FirthLikelihood, Penalised, shrunken
from kappa2_problems.reference.glm.likelihood import BallLikelihood, open_rows
from kappa2_problems.reference.glm.newton import (
    PRECISIONS,
    SETTLED,
    Start,
    column_sizes,
    enclosures,
    float_newton,
    predictor_size,
)
from kappa2_problems.reference.linear import LinearReference

# No ball proves a relative digit of zero. One around zero is returned as 0 once it is this many bits
# below anything that the data could bring about: see `_Reader.depth`.
ZERO_BITS = 400
LIGHTEST_BITS = 2000  # cloglog's weights fall as exp(−exp η), which no precision could follow


class NoReferenceError(InputError):
    """The problem has no answer that can be proven. The message says why."""


@dataclass(frozen=True)
class Maximum:
    coef: tuple[Mpf, ...]
    se: tuple[Mpf, ...]
    deviance: Mpf
    dispersion: Mpf


def easy_start(data: GlmData) -> Start | None:
    """The maximum in floats, if they find it. Proving it then also proves that the estimate exists."""
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError, OverflowError):
        X = data.X.astype(np.float64)
        for target, weights in _targets(data):
            weighted = X.T * weights
            if found := float_newton(data, np.linalg.solve(weighted @ X, weighted @ target)):
                return found
    return None


def maximum(data: GlmData, start: Start | None, kind: type[BallLikelihood] = BallLikelihood) -> Maximum:
    if not data.X.shape[1]:
        return _first_proven(_without_columns(data))
    # The likelihood is linear in a direction that only open rows feel, so it is greatest at an end.
    edge = open_rows(data)
    if edge.any() and data.link != "sqrt" and len(column_basis(data.X[~edge])) < data.X.shape[1]:
        raise _on_edge(data)
    return _first_proven(enclosures(data, start or _valid_start(data), kind))


def firth_maximum(data: GlmData) -> Maximum:
    """The highest of the proven local maxima that several starting points lead to."""
    if not data.X.shape[1]:
        return maximum(data, None)
    found: list[Maximum] = []
    reached: list[Array] = []  # η at each maximum that floats have found and that is proven
    for easier in shrunken(data):
        with suppress(NoReferenceError):
            easy = easy_start(easier)
            start = firth_start(data, exact_vector(maximum(easier, None).coef) if easy is None else easy.beta)
            eta = None if start.inverse is None else data.X.astype(np.float64) @ start.beta
            if eta is None or not any(np.abs(eta - other).max() <= SETTLED for other in reached):
                found.append(maximum(data, start, FirthLikelihood))
                reached += [] if eta is None else [eta]
    if not found:
        raise _unproven()
    with precision(PRECISIONS[1]):
        objective = FirthLikelihood(data)
        return max(found, key=lambda each: objective.value(balls(exact_vector(each.coef))).mid())


def firth_start(data: GlmData, beta: Array) -> Start:
    """The local maximum of Firth's objective that floats reach from β, or else β."""
    return float_newton(data, beta, Penalised) or Start(beta)


def column_basis(X: Array) -> list[int]:
    """Independent columns that span the others. X may have no rows."""
    return LinearReference.of(X, np.zeros(len(X))).basis if len(X) else []


def exact_vector(values: Any) -> Array:
    return np.array([fraction(value) for value in values], dtype=object)


def _targets(data: GlmData) -> Iterator[tuple[Array, Array]]:
    """Values for Xβ to approach, with weights: the link of a smoothed y, and then that of its mean."""
    link = CURVES[data.family, data.link]
    y, w, offset = (values.astype(np.float64) for values in (data.y, data.weights, data.offset))
    mean: Any = np.average(y, weights=w)
    mean = np.clip(mean, 2.0**-30, 1 - 2.0**-30) if data.family == "binomial" else mean or 1.0
    smoothed = (3 * y + mean) / 4
    yield link.of_mean(smoothed) - offset, w * link.information(link.of_mean(smoothed))
    if link.valid_sign:
        yield link.of_mean(mean) - link.valid_sign * np.min(link.valid_sign * offset) + 0 * y, w


def _valid_start(data: GlmData) -> Start:
    with np.errstate(all="ignore"), precision(PRECISIONS[0]), suppress(InputError, OverflowError):
        likelihood = BallLikelihood(data)
        for target, _ in _targets(data):
            beta = exact_vector(LinearReference.of(data.X, target, data.weights).coef)
            if likelihood.value(balls(beta)).is_finite() and _is_valid(likelihood, balls(beta)):
                return Start(beta)
    sign = CURVES[data.family, data.link].valid_sign
    point = positive_point(sign * data.X, sign * data.offset) if sign else np.zeros(data.X.shape[1])
    if point is None:
        raise _no_valid_means(data)
    return Start(point)


def _is_valid(likelihood: BallLikelihood, beta: Array) -> bool:
    sign = likelihood.link.valid_sign
    return not sign or bool((sign * likelihood.predictor(beta) > 0).all())


def _without_columns(data: GlmData) -> Iterator[tuple[BallLikelihood, Array, int]]:
    for bits in PRECISIONS:
        with precision(bits):
            likelihood = BallLikelihood(data)
        yield likelihood, np.zeros(0, dtype=object), bits


def _first_proven(boxes: Iterator[tuple[BallLikelihood, Array, int]]) -> Maximum:
    for likelihood, box, bits in boxes:
        with precision(bits), suppress(ArithmeticError):  # too wide as yet
            return _Reader(likelihood, box).maximum()
    raise _unproven()


class _Reader:
    """From a proven box to digits. It raises ArithmeticError while a ball is too wide."""

    def __init__(self, likelihood: BallLikelihood, box: Array) -> None:
        self.likelihood, self.box, self.data = likelihood, box, likelihood.data
        self.eta = likelihood.predictor(box)
        self.sizes = column_sizes(self.data)
        self.scale = predictor_size(self.data, box, self.sizes)

    def maximum(self) -> Maximum:
        likelihood, data, eta, p = self.likelihood, self.data, self.eta, len(self.box)
        self._require_inside()
        coef = tuple(self._digits(ball, self.scale / size) for ball, size in zip(self.box, self.sizes, strict=True))
        df, total = len(eta) - p, likelihood.weights.sum()
        mass = (likelihood.weights * likelihood.y).sum() if data.family == "poisson" else total
        saturated = not df and not isinstance(likelihood, FirthLikelihood)
        deviance = self._digits(arb(0) if saturated else likelihood.deviances(eta).sum(), mass)
        dispersion = arb(1)
        if data.family == "gamma":  # Pearson's estimate
            if not df:
                return Maximum(coef, (mp.nan,) * p, deviance, mp.nan)
            relative = likelihood.y / likelihood.link.mean(eta) - 1
            dispersion = (likelihood.weights * relative * relative).sum() / df if deviance else arb(0)
        inverse = likelihood.gram(likelihood.information(eta)).inv()
        se = tuple(self._digits((inverse[j, j] * dispersion).sqrt()) for j in range(p))
        return Maximum(coef, se, deviance, self._digits(dispersion))

    def _require_inside(self) -> None:
        sign = self.likelihood.link.valid_sign
        if not sign or ((inside := sign * self.eta) > 0).all():
            return
        if not len(self.box):
            raise _no_valid_means(self.data)
        edge = open_rows(self.data)
        if (inside[~edge] > 0).all() and any(entry < 0 or self._is_zero(entry, self.scale) for entry in inside[edge]):
            raise _on_edge(self.data)
        raise ArithmeticError

    @cached_property
    def depth(self) -> int:
        """How many bits below its scale the data could put a value that is not zero.

        It can be the square of the finest bit that a column holds, or the pull of the lightest row.
        """
        data = self.data
        columns = [*data.X.T, data.weights, np.append(data.y, 1), np.append(data.offset, 1)]
        width = max(int(np.abs(balanced_integers(c[:, None])).max()).bit_length() for c in columns)
        pulls = [] if self.likelihood.link.valid_sign else self.likelihood.link.information(self.eta)
        logs = [float(pull.abs_upper().log_base(2)) for pull in pulls]
        return 2 * width + int(min(LIGHTEST_BITS, max(logs, default=0) - min(logs, default=0)))

    def _is_zero(self, ball: Any, scale: Any) -> bool:
        if ball.is_zero():
            return True
        return bool(ball.contains(0) and abs(ball) <= scale * arb(2) ** -(ZERO_BITS + self.depth))

    def _digits(self, ball: Any, scale: Any = 0) -> Mpf:
        if self._is_zero(ball, scale):
            return mp.zero
        if not ball.rel_accuracy_bits() >= PROVEN_BITS:
            raise ArithmeticError
        return to_mpf(ball)


def _on_edge(data: GlmData) -> NoReferenceError:
    return NoReferenceError(
        f"Under the {data.link} link the maximum lies on the edge of the parameter space, where a fitted mean is "
        f"{int(data.family == 'binomial')}. No estimate is given. The {LINKS[data.family][0]} link has no such edge."
    )


def _no_valid_means(data: GlmData) -> NoReferenceError:
    return NoReferenceError(f"No coefficients put every mean inside its range under the {data.link} link.")


def _unproven() -> NoReferenceError:
    return NoReferenceError(f"The maximum could not be proven with {PRECISIONS[-1]} bits. No estimate is given.")
