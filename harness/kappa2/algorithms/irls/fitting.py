"""From a user's arrays to a start, and from the loop's path to a `Fit`."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kappa2.algorithms.base import epsilon
from kappa2.algorithms.irls.loop import Inner, Loss, Path, irls, weighted_step
from kappa2.algorithms.irls.losses import OF_MEAN, Deviance
from kappa2.algorithms.irls.results import deviance_at, standard_errors, trace_entry
from kappa2.fit import Fit
from kappa2.solvers import Solver, solver
from kappa2_problems.errors import InputError
from kappa2_problems.exact.data import numbers
from kappa2_problems.exact.doubled import column_powers
from kappa2_problems.exact.glm_data import LINKS, POWER_LINKS, GlmData, glm_data
from kappa2_problems.model import Array

MAX_ITERATIONS = 100
# Stopping on η to 1e-8, or to 1e-6 when rounding stalls it, leaves this much relative excess deviance.
EXCESS_TOLERANCE = 1e-12

Method = Callable[[GlmData, Array | None, int], Fit]  # the data, a start, the most iterations


def glm_algorithm(name: str, summary: str, method: Method, iterations: int = MAX_ITERATIONS, **declared: Any) -> Solver:
    def fit(
        X: Any,
        y: Any,
        weights: Any = None,
        family: str = "binomial",
        link: str | None = None,
        offset: Any = None,
        start: Any = None,
        max_iterations: int = iterations,
    ) -> Fit:
        data = glm_data(X, y, family, link, weights, offset)
        data = data.astype(np.float32 if data.X.dtype == data.y.dtype == np.float32 else np.float64)
        if not isinstance(max_iterations, int | np.integer) or max_iterations < 0:
            raise InputError(f"max_iterations must be a whole number, 0 or more, not {max_iterations!r}.")
        if start is not None:
            start = numbers("start", start).astype(data.X.dtype)
            if start.shape != data.X.shape[1:]:
                raise InputError(f"start must have one value for each of the {data.X.shape[1]} columns of X.")
        used = data.weights > 0
        with np.errstate(all="ignore"):
            found = method(data if used.all() else data.rows(used), start, max_iterations)
        if found.boundary is not None:
            used[used] = found.boundary
            found.fields["boundary"] = used
        return found

    fit.__doc__ = summary
    declared["conventions"] = {"tolerance": EXCESS_TOLERANCE} | declared.get("conventions", {})
    return solver(fit, name=name, group="IRLS", **({"models": tuple(LINKS)} | declared))


@dataclass(frozen=True)
class Variant:
    inner: Inner
    halving: bool = True
    from_zero: bool = False
    on_deviance: bool = False
    cautious: bool = True  # warn when weights have all but vanished
    loss: Callable[[GlmData], Loss] = Deviance

    def __call__(self, data: GlmData, start: Array | None, limit: int) -> Fit:
        X, loss = data.X, self.loss(data)
        if start is None and self.from_zero:
            start = np.zeros(X.shape[1], dtype=X.dtype)
        path = Path([start], [None]) if start is not None else self._first_step(data)
        from_data = start is None  # that start took a solve
        irls(X, loss, self.inner, path, limit - from_data, halving=self.halving, on_deviance=self.on_deviance)
        coef, rank = path.coefs[-1], path.ranks[-1]
        if self.cautious and path.converged and path.lightest < epsilon(X):
            # The inner solver no longer sees such rows, so their η stands still wherever it should go.
            warnings.warn("some fitted means are numerically at the end of their range", RuntimeWarning, stacklevel=2)
        return Fit(
            coef,
            converged=path.converged,
            iterations=len(path.coefs) - 1 + from_data,
            rank=rank,
            deviance=lambda: deviance_at(data, coef),
            se=lambda: standard_errors(data, coef, len(coef) if rank is None else rank),
            trace=lambda: [trace_entry(data, *step) for step in zip(path.coefs, path.ranks, strict=True)],
        )

    def _first_step(self, data: GlmData) -> Path:
        """From means near y, as in R. With halving, the fit of a constant takes its place if that is better."""
        X, y, w, loss, link = data.X, data.y, data.weights, Deviance(data), OF_MEAN[data.link]
        mean = (w @ y + 0.5) / (w.sum() + 1) if data.family == "binomial" else w @ y / w.sum() or 1
        # R's 0.1 is not in the units of y.
        shift = 0.1 if self.on_deviance else 0.1 * mean
        near = {"binomial": (w * y + 0.5) / (w + 1), "poisson": y + shift, "gamma": y}[data.family]
        coef, rank = weighted_step(X, loss(link(near) - data.offset), self.inner, None)
        if not self.halving:
            return Path([coef], [rank])
        # The constant makes up for the offset: for its least value under a power link, else for its greatest.
        level = link(mean) - (data.offset.min() if data.link in POWER_LINKS else data.offset.max())
        constant, reached = np.full(len(y), level, dtype=y.dtype), loss(X @ coef).objective
        if not reached <= loss(constant).objective:
            other = self.inner(X, constant)
            if not reached <= loss(X @ other.coef).objective:
                coef, rank = other.coef, other.rank
        if not np.isfinite(loss(X @ coef).objective) and (inside := _valid_point(data, abs(link(mean)))) is not None:
            return Path([inside], [None])
        return Path([coef], [rank])


def _valid_point(data: GlmData, depth: float) -> Array | None:
    """Coefficients that put every η inside its range, by up to `depth`. Without an intercept no constant does that."""
    sign = 1 if data.link in POWER_LINKS else -((data.family, data.link) == ("binomial", "log"))
    if not sign or not 0 < depth < np.inf:
        return None
    from scipy.optimize import linprog

    powers, p = column_powers(data.X), data.X.shape[1]
    # Maximise t, subject to sign × η / depth ≥ t in every row.
    A = np.column_stack([-sign * np.ldexp(data.X, -powers), np.ones(len(data.y))])
    found = linprog(-np.eye(p + 1)[p], A, sign * data.offset / depth, bounds=[(None, None)] * p + [(0, 1)])
    return np.ldexp(found.x[:p] * depth, -powers).astype(data.X.dtype) if found.success and found.x[p] > 0 else None
