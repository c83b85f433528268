"""The models "binomial", "poisson" and "gamma"."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from math import inf, isfinite, nan

import numpy as np

from kappa2.fields.glm import ESTIMATE
from kappa2.fit import Fit
from kappa2.metrics import Model, Score, Truth, growth, roundoff
from kappa2.metrics.glm.answer import Answer
from kappa2.metrics.glm.attempt import Attempt
from kappa2.metrics.glm.margin import Margin, margin_of
from kappa2.metrics.glm.promise import Promise
from kappa2.record import Facts
from kappa2.solvers import Solver
from kappa2_problems.errors import InputError
from kappa2_problems.exact.glm_data import LINKS, GlmData, data_of
from kappa2_problems.model import Problem
from kappa2_problems.reference.conditioning import conditioning
from kappa2_problems.reference.glm import GlmReference, NoReferenceError, glm_reference
from kappa2_problems.reference.glm.crosscheck import plain_maximum
from kappa2_problems.reference.glm.finite import exact_vector, firth_start, maximum
from kappa2_problems.reference.glm.firth import FirthLikelihood
from kappa2_problems.reference.linear import LinearReference

MPMATH_DIGITS = 100  # 30 are left after κ² at κ = 1e35


def _sizes(data: GlmData) -> dict[str, tuple[int, ...]]:
    return {"coef": data.X.shape[1:], "p": data.X.shape[1:], "n": data.X.shape[:1]}


class NoTruth:
    """For a problem without a proven answer, such as one whose maximum is on an edge. Nothing is judged."""

    bound = inf

    def __init__(self, data: GlmData, why: str) -> None:
        self.data, self.why = data, why.partition(". ")[0]
        self.sizes = _sizes(data)

    @property
    def facts(self) -> Facts:
        design = LinearReference.of(self.data.X, self.data.y, self.data.weights)
        found = conditioning(design)
        return Facts(found.kappa, found.kappa_scaled, nan, design.rank, {"link": self.data.link, "no_answer": self.why})

    def covers(self, solver: Solver) -> bool:
        return False

    def scores(self, solver: Solver, fit: Fit) -> Iterable[Score]:
        return [Score("coef", nan, inf, inf, self.why)]


class GlmTruth:
    def __init__(self, reference: GlmReference, route: str) -> None:
        self.route, self.data = route, reference.data
        if route == "mpmath" and reference.basis:
            inner = self.data.rows(reference.inner_rows).columns(reference.basis)
            try:  # the proven point is only the start, which must be valid and, for Firth, near the same maximum
                plain = plain_maximum(inner, reference.inner.coef, MPMATH_DIGITS, reference.firth)
            except ArithmeticError as error:
                raise NoReferenceError(f"mpmath found no maximum: {error}") from None
            reference = replace(reference, inner=plain)
        self.answer = Answer(reference)
        self.sizes = _sizes(self.data)
        self.margin = Margin() if reference.firth else margin_of(self.answer)

    @property
    def facts(self) -> Facts:
        answer, reference = self.answer, self.answer.reference
        notes = {
            "link": self.data.link,
            "exists": reference.exists,
            "boundary_rows": len(reference.boundary_rows),
            "margin": self.margin.least if isfinite(self.margin.least) else None,
            "deviance": answer.deviance,
        }
        return Facts(answer.raw_kappa, answer.kappa, answer.relative_residual, reference.rank, notes)

    @property
    def bound(self) -> float:
        return self.answer.attainable(roundoff(self.data.X.dtype) * growth(*self.data.X.shape))

    @cached_property
    def _firth(self) -> "GlmTruth | NoTruth":
        try:
            return GlmTruth(glm_reference(self.data, firth=True), self.route)
        except InputError as error:
            return NoTruth(self.data, str(error))

    def _defers(self, solver: Solver) -> bool:
        return ESTIMATE.of(solver.conventions) == "firth" and not self.answer.reference.firth

    def covers(self, solver: Solver) -> bool:
        if self._defers(solver):
            return self._firth.covers(solver)
        return Promise(self.answer, solver, self.margin).covers

    def scores(self, solver: Solver, fit: Fit) -> Iterable[Score]:
        if self._defers(solver):
            return self._firth.scores(solver, fit)
        attempt = Attempt(Promise(self.answer, solver, self.margin), fit)
        if self.answer.reference.firth and not attempt.is_near and (other := self._other_maximum(attempt)):
            first, *rest = other.scores()
            return [first._replace(reason="another local maximum"), *rest]
        return attempt.scores()

    def _other_maximum(self, attempt: Attempt) -> Attempt | None:
        """The fit against the local maximum of Firth's objective that is nearest to it, if it has found one."""
        reference, design = self.answer.reference, self.answer.design
        if not np.isfinite(attempt.coef).all() or not reference.basis:
            return None
        with suppress(InputError):
            start = exact_vector(LinearReference.of(design.X, self.answer.inner.X @ attempt.coef).coef)
            answer = Answer(replace(reference, inner=maximum(design, firth_start(design, start), FirthLikelihood)))
            other = Attempt(Promise(answer, attempt.promise.solver, self.margin), attempt.fit)
            return other if other.is_near else None
        return None


def _truth(problem: Problem, route: str) -> Truth:
    data = data_of(problem)
    try:
        return GlmTruth(glm_reference(data), route)
    except NoReferenceError as error:
        return NoTruth(data, str(error))


MODELS = tuple(Model(family, _truth) for family in LINKS)
