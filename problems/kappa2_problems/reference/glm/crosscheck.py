"""A GLM by plain mpmath Newton, and its boundary rows by HiGHS. They share no formula with the proven route.

Nothing here is proven. HiGHS goes wrong at margins below about 1e-8, and Newton loses κ² of its precision.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from mpmath import mp

from kappa2_problems.exact.data import fraction
from kappa2_problems.exact.glm_data import GlmData
from kappa2_problems.exact.proof import RETURNED_BITS
from kappa2_problems.reference.glm.finite import Maximum

MAX_STEPS = 500


def _mean(c: Any, link: str) -> Callable[[Any], tuple[Any, Any, Any, Any]]:
    """From η to μ, 1 − μ, μ′ and μ″."""
    means: dict[str, Callable[[Any], tuple[Any, Any, Any, Any]]] = {
        "logit": lambda t: (m := (e := c.exp(t)) / (1 + e), q := 1 / (1 + e), m * q, m * q * (q - m)),
        "probit": lambda t: (c.ncdf(t), c.ncdf(-t), d := c.npdf(t), -t * d),
        # Past η = 100, 1 − μ is below 10^(−10^43), and mpmath would spend long on its exponent.
        "cloglog": lambda t: (-c.expm1(-(e := c.exp(min(t, 100)))), q := c.exp(-e), e * q, e * q * (1 - e)),
        "log": lambda t: (m := c.exp(t), 1 - m, m, m),
        "identity": lambda t: (t, None, 1, 0),
        "sqrt": lambda t: (t * abs(t), None, 2 * t, 2),
        "inverse": lambda t: (1 / t, None, -1 / t**2, 2 / t**3),
    }
    return means[link]


def _row(family: str, y: Any, mu: Any, rest: Any) -> tuple[Any, Any, Any]:
    """y − μ, the variance V(μ) and V′(μ)."""
    if family == "binomial":
        return y * rest - (1 - y) * mu, mu * rest, rest - mu
    return (y - mu, mu, 1) if family == "poisson" else (y - mu, mu * mu, 2 * mu)


def _unit_deviance(c: Any, family: str, y: Any, mu: Any, rest: Any) -> Any:
    if mu <= 0 or (family == "binomial" and rest <= 0):
        return c.inf
    if family == "gamma":
        return 2 * (y / mu - 1 - c.log(y / mu))
    first = y * c.log(y / mu) if y else 0
    if family == "poisson":
        return 2 * (first - y + mu)
    return 2 * (first + ((1 - y) * c.log((1 - y) / rest) if y != 1 else 0))


def plain_maximum(data: GlmData, start: Sequence[Any], digits: int = 50, firth: bool = False) -> Maximum:
    """Newton's method with step-halving, for a problem of full rank whose estimate exists."""
    c = mp.clone()
    c.dps = digits

    def numbers(values: Any) -> list[Any]:
        exact = (value if isinstance(value, float) else fraction(value) for value in values)
        return [c.mpf(v) if isinstance(v, float) else c.mpf(v.numerator) / v.denominator for v in exact]

    rows, y, w, offset = [numbers(row) for row in data.X], *map(numbers, (data.y, data.weights, data.offset))
    columns, mean, p = list(zip(*rows, strict=True)), _mean(c, data.link), len(start)

    def means(beta: Any) -> list[Any]:
        return [mean(c.fdot(row, beta) + shift) for row, shift in zip(rows, offset, strict=True)]

    def deviance(at: list[Any]) -> Any:
        return c.fdot(w, [_unit_deviance(c, data.family, yi, *m[:2]) for yi, m in zip(y, at, strict=True)])

    def gram(weights: Sequence[Any]) -> Any:
        G = c.matrix(p, p)
        for j, column in enumerate(columns):
            weighted = [a * b for a, b in zip(weights, column, strict=True)]
            for k in range(j + 1):
                G[j, k] = G[k, j] = c.fdot(weighted, columns[k])
        return G

    def derivatives(at: list[Any]) -> tuple[Any, Any, Any]:
        """The gradient, and the rows' observed and expected information."""
        terms = []
        for yi, wi, (mu, rest, d1, d2) in zip(y, w, at, strict=True):
            r, V, V1 = _row(data.family, yi, mu, rest)
            ratio = d1 / V
            terms.append((wi * r * ratio, wi * (ratio * d1 - r * (d2 / V - ratio * ratio * V1)), wi * ratio * d1))
        score, observed, expected = zip(*terms, strict=True)
        if firth:
            inverse = c.inverse(gram(expected))
            leverage = [W * c.fdot(row, inverse * c.matrix(row)) for W, row in zip(expected, rows, strict=True)]
            score = tuple(s + h * m[3] / m[2] / 2 for s, h, m in zip(score, leverage, at, strict=True))
        return c.matrix([c.fdot(score, column) for column in columns]), observed, expected

    def differenced(beta: Any, gradient: Any) -> Any:
        steps = [c.sqrt(c.eps) / max(map(abs, column)) for column in columns]
        moved = (derivatives(means(beta + h * c.eye(p)[:, j]))[0] for j, h in enumerate(steps))
        return c.matrix([list((gradient - each) / h) for each, h in zip(moved, steps, strict=True)])

    beta = c.matrix(numbers(start))
    at = means(beta)
    value = deviance(at)
    for _ in range(MAX_STEPS):
        gradient, observed, expected = derivatives(at)
        step = c.lu_solve(differenced(beta, gradient) if firth else gram(observed), gradient)
        settled = c.norm(step) <= c.mpf(10) ** (-digits // 2) * (c.norm(beta) or 1) or not c.norm(gradient)
        while (reached := deviance(at := means(beta + step))) > value + c.sqrt(c.eps) * (1 + value) and not firth:
            step /= 2
        beta, value = beta + step, reached
        if settled or abs(c.fdot(step, gradient)) < c.eps**2 * max(expected):
            break
    else:
        raise ArithmeticError(f"Newton's method did not converge in {MAX_STEPS} steps")
    dispersion = c.one
    if data.family == "gamma":
        pearson = c.fdot(w, [(yi / m[0] - 1) ** 2 for yi, m in zip(y, at, strict=True)])
        dispersion = pearson / (len(y) - p) if len(y) > p else c.nan
    inverse = c.inverse(gram(derivatives(at)[2]))
    se = [c.sqrt(dispersion * inverse[j, j]) for j in range(p)]
    return Maximum(tuple(map(_export, beta)), tuple(map(_export, se)), _export(value), _export(dispersion))


def _export(value: Any) -> Any:
    return mp.mpf(value, prec=RETURNED_BITS)


def highs_boundary_rows(data: GlmData) -> list[int]:
    """Maximise Σtᵢ with 0 ≤ tᵢ ≤ min(1, aᵢ·d) and the pinned rows held: tᵢ is 1 on the boundary, and 0 off it."""
    from scipy import optimize, sparse  # slow to import, and no run needs it

    X, sides = data.X.astype(np.float64), data.sides
    free, pinned = np.flatnonzero((sides != 0) & (data.weights > 0)), (sides == 0) & (data.weights > 0)
    p, m = X.shape[1], len(free)
    result = optimize.linprog(
        np.r_[np.zeros(p), -np.ones(m)],
        A_ub=sparse.hstack([sparse.csr_array(-X[free] * sides[free, None]), sparse.identity(m)]),
        b_ub=np.zeros(m),
        A_eq=np.column_stack([X[pinned], np.zeros((pinned.sum(), m))]),
        b_eq=np.zeros(pinned.sum()),
        bounds=[(None, None)] * p + [(0, 1)] * m,
        method="highs",
    )
    return [int(row) for row in free[result.x[p:] > 0.5]]
