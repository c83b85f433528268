"""One fit, laid beside the answer and the promise that it is judged by."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kappa2.fit import Fit
from kappa2.metrics import MARGIN, Score
from kappa2.metrics.linear.answer import Answer, norm
from kappa2.metrics.linear.promise import Promise
from kappa2.metrics.linear.sensitivity import Sensitivity, sensitivity
from kappa2.solvers import Solver
from kappa2_problems.model import Array

GONE = 1e-3  # a direction counts as cut when this little of it is left in the solution
PLAIN_PRODUCT_KAPPA = 1e8  # below this, A(ẑ − z) in float64 keeps half its digits however it cancels
BENIGN_KAPPA = 30  # no relative cutoff in use comes near its reciprocal


class Attempt:
    """At short rank, a fit that drops columns and keeps the rank is judged as a fit of the columns it kept."""

    def __init__(self, whole: Answer, solver: Solver, fit: Fit, known: dict[tuple[Answer, str], Sensitivity]) -> None:
        self.whole, self.solver, self.fit, self._known = whole, solver, fit, known
        self.shared: dict[str, Any] = {}  # by the quantities of this fit
        self.short = whole.rank < whole.p
        coef, self.answer = fit.coef, whole
        self.kept = np.arange(whole.p)
        if (self.short or solver.rank_policy == "drop") and not np.isnan(coef).all():
            coef = np.where(np.isnan(coef), 0, coef)  # NaN is how R marks a dropped column
        if self.short and solver.rank_policy not in ("minimum-norm", "full-rank") and 0 < (coef == 0).sum() < whole.p:
            dropped = tuple(np.flatnonzero(coef == 0).tolist())
            if whole.p - len(dropped) >= whole.rank and whole.without(dropped).rank == whole.rank:
                self.answer, self.kept = whole.without(dropped), np.flatnonzero(coef)
        self.promise = Promise(self.answer, solver)
        self.coef = np.ldexp(coef[self.kept], self.answer.coef_powers)
        self.z = self.coef * self.answer.column_norms
        self.finite = bool(np.isfinite(self.coef).all())
        if solver.promise == "normwise" and solver.scaled_cutoff and self.finite:
            # Its rounding may depend on the units, but no cut is excused that scaled columns would not need.
            strict = Promise(self.answer, replace(solver, promise="columnwise"))
            least = min(strict.rank_after_rounding, strict.rank_after_cutoff)
            if self.rank < least:
                self.promise = strict
                self.may_have_cut = False

    @cached_property
    def rank(self) -> float:
        """As reported, or as the coefficients show it."""
        return self._apparent_rank() if self.fit.rank is None else float(self.fit.rank)

    @cached_property
    def coef_errors(self) -> Array:
        """ẑ − z."""
        high, low = self.answer.coef
        return np.asarray(((self.coef - high) - low) * self.answer.column_norms)

    @cached_property
    def fitted_errors(self) -> Array:
        """Of Xβ̂ evaluated without rounding, weighted."""
        if not self.finite:
            return np.full(self.answer.n, np.inf)
        if not self.short and self.answer.conditioning.kappa_scaled < PLAIN_PRODUCT_KAPPA:
            return np.asarray(self.answer.A @ self.coef_errors)
        (high, low), (exact_high, exact_low) = self.answer.split.times(self.coef), self.answer.fitted
        return np.asarray(((high - exact_high) + (low - exact_low)) * self.answer.row_factors)

    def row_error(self, reported: Array, exact: tuple[Array, Array]) -> float:
        """The weighted norm of the error of values in the units of y."""
        return norm(((self.answer.scale_rows(reported) - exact[0]) - exact[1]) * self.answer.row_factors)

    def under(self, promise: str) -> Sensitivity:
        if (self.answer, promise) not in self._known:
            self._known[self.answer, promise] = sensitivity(self.answer, promise, self.answer.z)
        return self._known[self.answer, promise]

    @cached_property
    def promised(self) -> Sensitivity:
        # Without a unique solution, a longer one is a convention and rounds more. One that is longer
        # by orders of magnitude comes from dividing by noise, and must not excuse its own errors.
        longest = (norm(self.answer.z) + self.answer.y_norm) * self.promise.u**-0.25
        free = self.answer.rank < self.answer.p and self.solver.rank_policy != "minimum-norm"
        if free and norm(self.answer.z) < norm(self.z) < longest:
            return sensitivity(self.answer, self.promise.kind, self.z)
        return self.under(self.promise.kind)

    @cached_property
    def may_have_cut(self) -> bool:
        """Whether the declared cutoff reaches a nonzero singular value, and the fit does not deny using it."""
        return self.promise.rank_after_cutoff < self.answer.rank and self.fit.rank != self.answer.rank

    @cached_property
    def excuse(self) -> str:
        if self.may_have_cut:
            cut = "may be cut" if self.fit.rank is None else f"cut to rank {self.fit.rank:g} of {self.answer.rank}"
            return f"{cut}, by its declared cutoff"
        return self.promise.excuse

    def score(
        self, quantity: str, error: float, estimate: Callable[[Sensitivity, float], float], excuse: str = ""
    ) -> Score:
        """`estimate` gives the relative error that a sensitivity and a perturbation ε lead to."""
        bound = estimate(self.under("columnwise"), self.promise.unit)
        allowed = estimate(self.promised, self.promise.epsilon)
        if self.promise.only_coefficients and not quantity.startswith("coef"):
            excuse = "singular to working precision"
        excuse = self.excuse or excuse or ("" if allowed < 1 else "the promise allows no correct digit")
        if excuse:
            return Score(quantity, error, bound, np.inf, excuse)
        if error <= allowed:
            return Score(quantity, error, bound, allowed)
        return Score(quantity, error, bound, allowed, self.cause or self._resemblance(error, estimate))

    def _resemblance(self, error: float, estimate: Callable[[Sensitivity, float], float]) -> str:
        """The weaker promise, if any, that an error of this size is typical of."""
        c, unit = self.answer.conditioning, self.promise.unit
        if self.resembles_squaring(error, estimate(self.under("normal-equations"), unit)):
            return "loses κ²"
        if c.kappa > MARGIN * c.kappa_scaled and error < estimate(self.under("normwise"), self.promise.epsilon):
            return "depends on the scale of the columns"
        return ""

    def resembles_squaring(self, error: float, squared: float) -> bool:
        """`squared` is the error expected of the normal equations."""
        matters = self.promise.kind != "normal-equations" and self.answer.conditioning.kappa_scaled > MARGIN
        return matters and squared / 1000 < error < MARGIN * squared

    def resembles_cancelling(self, error: float) -> bool:
        """Whether the absolute error of a sum of squares, scaled, is like the rounding of ‖y‖²."""
        if norm(self.fitted_errors) ** 2 > error / 10:  # a fit this poor explains it without any cancelling
            return False
        return self.promise.unit / 300 < error / self.answer.y_norm**2 < self.promise.epsilon

    @cached_property
    def cause(self) -> str:
        """What is wrong with the fit as a whole, as far as can be seen."""
        answer, fit = self.answer, self.fit
        if not self.finite:
            return "a coefficient is not finite"
        # An iteration finds the small singular directions last, so stopping looks like a cut.
        if fit.rank is None and not self.short and (fit.iterations is not None or self.promise.iterative):
            return "stopped early"
        if (rank := self.rank) < answer.rank:
            if self._apparent_rank() == answer.rank and norm(self.coef_errors) < GONE * norm(answer.z):
                return f"reports rank {rank:g} of {answer.rank}"
            benign = answer.conditioning.kappa < BENIGN_KAPPA
            return f"cut to rank {rank:g} of {answer.rank}" + ", though κ is small: an absolute tolerance" * benign
        if rank > answer.rank or (self.short and norm(self.z) * self.promise.u**0.5 > norm(answer.z)):
            return f"missed a dependence: the rank is {answer.rank} of {self.whole.p}"
        return "stopped early" if self.fit.converged == 0 else ""

    def _apparent_rank(self) -> int:
        """For a fit that reports none: the rank less the trailing singular directions that it lacks."""
        answer, relative = self.answer, self.answer.conditioning.relative_norms
        if not answer.rank or not self.z.any():
            return answer.rank
        Vt = answer.raw_svd[1]
        present = np.abs(Vt @ (self.z / relative)) >= GONE * np.abs(Vt @ (answer.z / relative))
        return min(int(np.flatnonzero(present).max(initial=-1)) + 1, int(np.count_nonzero(self.z)))


@dataclass(frozen=True)
class Quantity:
    """Any of these in a module of this package is measured on every fit. None means the fit lacks it."""

    measure: Callable[[Attempt], Score | None]
