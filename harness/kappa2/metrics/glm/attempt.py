"""One fit of a GLM against the answer: every quantity."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from math import inf, isfinite, sqrt
from typing import Any

import numpy as np

from kappa2.fit import Fit
from kappa2.metrics import Score
from kappa2.metrics.glm.inference import inference_scores
from kappa2.metrics.glm.promise import Promise
from kappa2_problems.model import Array

MISSED = "no finite estimate exists"
FALSE_ALARM = "claimed separation, but the estimate exists"
FAR = "claimed convergence far from the optimum"
THIN = "the margin is too small to tell"
TRACED_ENTRIES = 24  # a trace is stored for an X of up to this size, since it is larger than all the other records


class Attempt:
    def __init__(self, promise: Promise, fit: Fit) -> None:
        self.promise, self.answer, self.fit = promise, promise.answer, fit
        self.reference, self.excuse = self.answer.reference, promise.excuse
        self.aliased = self.reference.rank < len(fit.coef)
        # At short rank, NaN marks a dropped column.
        self.coef = np.where(np.isnan(fit.coef) & self.aliased & (self.answer.limits != 0), 0, fit.coef)

    @cached_property
    def claims(self) -> bool:
        """Whether the fit says that no finite estimate exists."""
        fit, limits = self.fit, self.answer.limits
        if fit.separated or (fit.boundary is not None and fit.boundary.any()):
            return True
        if fit.converged == 0 or np.isnan(fit.coef[self.answer.finite]).any():  # a breakdown is no claim
            return False
        if self.reference.exists:
            return bool(np.isinf(fit.coef).any())
        # More columns are withheld than aliasing explains, and the infinite ones are among them.
        withheld = ~np.isfinite(fit.coef)
        if fit.rank is not None and fit.rank < self.reference.rank and self.promise.solver.rank_policy == "drop":
            withheld |= (fit.coef == 0) & (self._excess(with_boundary=False) <= self.promise.excess)
        beyond = withheld.sum() > len(limits) - self.reference.rank and withheld[np.isinf(limits)].all()
        return bool(np.isinf(fit.coef).any() or beyond)

    def _excess(self, with_boundary: bool) -> float:
        return self.answer.excess(np.where(np.isfinite(self.coef), self.coef, 0), with_boundary)

    @cached_property
    def excess(self) -> float | None:
        """None if the fit claims separation and its finite coefficients do not fix the other rows' means."""
        unknown = ~np.isfinite(self.coef)
        if not self.claims:
            return inf if unknown.any() else self._excess(with_boundary=True)
        return None if self.answer.inner.X[:, unknown].any() else self._excess(with_boundary=False)

    @property
    def is_near(self) -> bool:
        return self.excess is not None and self.excess <= self.promise.excess

    def _suits_nearby_data(self) -> bool:
        """Within a thin margin, data with quite different answers is near: separated, or with rows on the plane."""
        margin = self.promise.margin
        if self.claims:
            return margin.thin
        return (
            self.excess is not None and self.promise.excess < self.excess <= self.promise.excess + margin.tied_deviance
        )

    def scores(self) -> Iterator[Score]:
        lenient = self._suits_nearby_data()
        for score in self._scores():
            if lenient and not score.error <= score.allowed:
                score = score._replace(error=min(1.0, score.error), allowed=inf, reason=THIN)
            yield score

    def _scores(self) -> Iterator[Score]:
        existence, finite = self._existence(), self._finite()
        if existence.error and not (self.claims and np.isfinite(self.coef).all()):
            # Finite against infinite, or the reverse: no digit is right.
            allowed = inf if existence.allowed == inf else min(finite.allowed, 0.5)
            yield Score("coef", 1.0, finite.bound, allowed, existence.reason)
        else:
            yield finite
        yield existence
        if not self.reference.exists:
            if self.answer.finite.size:
                yield finite._replace(quantity="coef_finite")
            yield from self._signs()
        yield from self._boundary_rows()
        yield from self._deviances()
        yield from inference_scores(self.promise, self.fit, self.is_near)
        if self.fit.iterations is not None or self.fit.trace is not None:
            yield self._iterations()

    def _count(self, quantity: str, wrong: float, reason: str) -> Score:
        return Score(quantity, wrong, 0, inf if self.excuse else 0, self.excuse or (reason if wrong else ""))

    def _existence(self) -> Score:
        if self.claims != self.reference.exists:
            return Score("existence", 0, 0, 0, MISSED if self.claims else "")
        if self.claims:
            return self._count("existence", 1, FALSE_ALARM)
        if self.promise.margin.thin_separation and self.is_near:
            return Score("existence", 1, 0, inf, THIN)
        return Score("existence", 1, 0, 0, MISSED)

    def _finite(self) -> Score:
        answer, promise = self.answer, self.promise
        needed = self.coef if self.reference.exists else self.coef[answer.finite]
        error = answer.error(np.where(np.isfinite(self.coef), self.coef, 0)) if np.isfinite(needed).all() else inf
        allowed, reason = answer.coef_error_from(promise.excess), self.excuse
        if not reason and (allowed >= 1 or (error > allowed and self.is_near)) and isfinite(error):
            # The tolerance is on the deviance. Where that is far from quadratic, it says little of β.
            reason = "the likelihood is too flat for its tolerance"
        if reason:
            return Score("coef", error, answer.attainable(promise.unit), inf, reason)
        allowed = min(allowed, 1.0)
        if error > allowed and isfinite(error):
            dropped = self.fit.rank is not None and self.fit.rank < self.reference.rank
            reason = f"cut to rank {self.fit.rank:g} of {self.reference.rank}" if dropped else self._stop()
        return Score("coef", error, answer.attainable(promise.unit), allowed, reason)

    def _stop(self) -> str:
        if self.fit.converged is None:
            return "" if self.fit.iterations is None else "stopped early"
        return FAR if self.fit.converged else "did not converge"

    def _signs(self) -> Iterator[Score]:
        """Only ±inf states a sign: a large value may still be on its way. An undetermined one is never scored."""
        stated = np.isinf(self.answer.limits) & np.isinf(self.fit.coef)
        if stated.any():
            wrong = int((self.fit.coef[stated] != self.answer.limits[stated]).sum())
            yield self._count("signs", wrong, f"{wrong} infinite estimates have the wrong sign")

    def _boundary_rows(self) -> Iterator[Score]:
        if self.fit.boundary is not None:
            given = set(np.flatnonzero((self.fit.boundary != 0) & (self.answer.data.weights > 0)).tolist())
            true = set(self.reference.boundary_rows)
            reason = f"missed {len(true - given)} boundary rows and added {len(given - true)}"
            score = self._count("boundary_rows", len(given ^ true), reason)
            yield score._replace(allowed=inf, reason=THIN) if score.error and self.promise.margin.thin else score

    def _deviances(self) -> Iterator[Score]:
        answer, promise = self.answer, self.promise
        allowed = inf if self.excuse else promise.excess / answer.scale
        floor = float(np.square(answer.reach(promise.unit)))
        if self.excess is not None:
            reason = self.excuse or ("" if self.is_near else f"the deviance is {self.excess:.2g} above its infimum")
            yield Score("excess_deviance", self.excess / answer.scale, floor / answer.scale, allowed, reason)
            if self.fit.converged is not None:
                yield self._count("converged", bool(self.fit.converged) and not self.is_near, FAR)
        if self.fit.deviance is not None:
            if self.reference.firth:  # the plain deviance is not stationary at Firth's estimate
                slope = 2 * answer.residual
                allowed, floor = allowed + slope * sqrt(promise.excess) / answer.scale, slope * sqrt(floor)
            error = abs(self.fit.deviance - answer.deviance) / answer.scale
            yield Score("deviance", error, (floor + answer.blur(promise.unit)) / answer.scale, allowed, self.excuse)

    def _iterations(self) -> Score:
        """Recorded for the report. No count is wrong."""
        count = self.fit.iterations
        detail: dict[str, Any] = {"iterations": int(count) if count is not None and isfinite(count) else None}
        if self.answer.data.X.size <= TRACED_ENTRIES and isinstance(self.fit.trace, list | tuple):
            detail["trace"] = [_step(entry) for entry in self.fit.trace if isinstance(entry, Mapping)]
        return Score("iterations", 0, 0, inf, "recorded only", detail)


def _step(entry: Mapping[str, Any]) -> dict[str, Any]:
    """As JSON: the real numbers of a trace's entry, with None for those that are not finite."""
    arrays: dict[str, Array] = {name: np.asarray(entry.get(name)) for name in ("deviance", "coef", "pivot", "rank")}
    return {name: np.where(np.isfinite(a), a, None).tolist() for name, a in arrays.items() if a.dtype.kind in "fiu"}  # type: ignore[call-overload]
