"""Find a maximum by damped Newton steps, and prove it by Krawczyk's test.

For a centre c, a box B around it and any matrix C, let K = c + C g(c) + (I − C H(B))(B − c), where g is
the gradient and H(B) encloses minus the Hessian on B. If K lies strictly inside B, then g has exactly
one zero in B, and it lies in K (Krawczyk, 1969).
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import arb, ctx

from kappa2_problems.exact.glm_data import POWER_LINKS, GlmData
from kappa2_problems.exact.proof import precision
from kappa2_problems.model import Array
from kappa2_problems.reference.glm.curves import CURVES
from kappa2_problems.reference.glm.design import balls, matrix, vector
from kappa2_problems.reference.glm.likelihood import BallLikelihood, Likelihood

PRECISIONS = (256, 512, 1024, 2048, 4096, 8192)
MAX_STEPS = 100  # at one precision
MAX_HALVINGS = 100
FLOAT_STEPS = 25
FLOAT_KAPPA = 1e9  # of the Hessian: up to here each step with its float inverse gains 20 bits or more
SETTLED = 2.0**-26  # after a Newton step of this relative size, floats have nothing to add
FIRST_REACH = 8  # a step may change η by this much, or by its own size


@dataclass(frozen=True, eq=False)
class Start:
    beta: Array
    inverse: Array | None = None  # of the curvature, if floats have converged


def float_newton(data: GlmData, beta: Array, kind: type[Likelihood] = Likelihood) -> Start | None:
    """The maximum in floats, if the problem is an easy one. Nothing rests on it but speed."""
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError, OverflowError):
        likelihood, beta = kind(data), beta.astype(np.float64)
        value = likelihood.value(beta)
        for _ in range(FLOAT_STEPS):
            H = likelihood.ascent_metric(beta)
            scales = np.outer(*[H.diagonal() ** -0.5] * 2)
            if not np.isfinite(value + H * scales).all() or np.linalg.cond(H * scales) > FLOAT_KAPPA:
                return None
            inverse = np.linalg.inv(H * scales) * scales
            step = inverse @ likelihood.gradient(beta)
            unit = np.abs(likelihood.predictor(beta)) if likelihood.link.valid_sign else 1
            if (np.abs(likelihood.times(step)) <= SETTLED * unit).all():
                return Start(beta + step, inverse) if np.isfinite(inverse).all() else None
            for _ in range(FLOAT_STEPS):
                if (reached := likelihood.value(beta + step)) >= value - SETTLED * abs(value):
                    break
                step /= 2
            beta, value = beta + step, reached
    return None


def enclosures(
    data: GlmData, start: Start, kind: type[BallLikelihood] = BallLikelihood
) -> Iterator[tuple[BallLikelihood, Array, int]]:
    """Ever narrower proven boxes around the maximum, each with its likelihood and precision."""
    beta, frozen = start.beta, start.inverse
    for bits in PRECISIONS:
        with precision(bits):
            likelihood = kind(data)
            beta, box = _climb(likelihood, _middle(balls(beta)), None if frozen is None else matrix(balls(frozen)))
        frozen = None
        if box is not None:
            yield likelihood, box, bits


def column_sizes(data: GlmData) -> Array:
    return balls(np.abs(data.X).max(axis=0))


def predictor_size(data: GlmData, beta: Array, sizes: Array) -> Any:
    """The size of the largest term of η, which is the scale of every other."""
    least = arb(1)
    if data.link in POWER_LINKS and data.y.any():
        least = CURVES[data.family, data.link].of_mean(balls(data.y.max(keepdims=True)))[0]
    return _largest(beta * sizes).max(least)


def _middle(values: Array) -> Array:
    return np.array([value.mid() for value in values])


def _largest(values: Array) -> Any:
    return max(value.abs_upper() for value in values) if len(values) else arb(0)


def _climb(likelihood: BallLikelihood, beta: Array, frozen: Any) -> tuple[Array, Array | None]:
    """The best point that this precision reaches, and a proven box if there is one."""
    sizes = column_sizes(likelihood.data)
    with suppress(ZeroDivisionError):  # singular at this precision
        for _ in range(MAX_STEPS):
            gradient = matrix(likelihood.gradient(beta))
            step = vector(likelihood.ascent_metric(beta).solve(gradient) if frozen is None else frozen * gradient)
            if not all(entry.is_finite() for entry in step):
                break
            size, scale = _largest(step * sizes), predictor_size(likelihood.data, beta, sizes)
            # The test squares the error, so a third of the precision leaves two thirds proven.
            if size < scale * arb(2) ** (-ctx.prec // 3):
                radius = 4 * size.max(scale * arb(2) ** (-ctx.prec // 2))
                box = _krawczyk(likelihood, beta, gradient, radius / sizes)
                return _middle(beta + step), box
            if 4 * _largest(np.array([entry.rad() for entry in step]) * sizes) > size:  # mostly rounding error
                break
            if frozen is not None and size < scale * SETTLED:
                beta = _middle(beta + step)
                continue
            frozen, moved = None, _line_search(likelihood, beta, _middle(step))
            if moved is None:
                break
            beta = moved
    return beta, None


def _line_search(likelihood: BallLikelihood, beta: Array, step: Array) -> Array | None:
    """Halve a step that loses. Double a long one while it gains: on an exponential tail Newton's steps stay at 1."""
    change, eta = _largest(likelihood.times(step)), _largest(likelihood.predictor(beta))
    unit = eta if likelihood.data.link in POWER_LINKS else arb(1)
    reach = eta.max(FIRST_REACH * unit)
    if change > reach:
        step, change = step * (reach / change).mid(), reach
    before = likelihood.value(beta)
    if not before.is_finite():
        return None
    for halvings in range(MAX_HALVINGS):
        value = likelihood.value(_middle(beta + step))
        if value.is_finite() and not value < before:
            while not halvings and unit < 2 * change < reach:
                if not (further := likelihood.value(_middle(beta + 2 * step))) > value:
                    break
                step, change, value = 2 * step, 2 * change, further
            return _middle(beta + step)
        step = step / 2
    return None


def _krawczyk(likelihood: BallLikelihood, centre: Array, gradient: Any, radii: Array) -> Array | None:
    spread = np.array([arb(0, radius) for radius in radii])
    curvature = likelihood.curvature(centre + spread)
    C = curvature.mid().inv().mid()
    identity = matrix(balls(np.eye(len(centre))))
    moved = vector(C * gradient + (identity - C * curvature) * matrix(spread))
    inside = all(abs(entry) < ball.rad() for entry, ball in zip(moved, spread, strict=True))
    return centre + moved if inside and likelihood.is_maximum(curvature) else None
