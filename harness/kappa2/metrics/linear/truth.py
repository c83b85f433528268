"""The linear model, as the judge sees it."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any

from mpmath import mp

from kappa2.fit import Fit
from kappa2.metrics import Model, Score, growth, roundoff
from kappa2.metrics.linear.answer import Answer, norm
from kappa2.metrics.linear.attempt import Attempt, Quantity
from kappa2.metrics.linear.coefficients import coef
from kappa2.metrics.linear.promise import Promise
from kappa2.metrics.linear.sensitivity import Sensitivity, sensitivity
from kappa2.record import Facts
from kappa2.solvers import Solver
from kappa2_problems.discovery import discover
from kappa2_problems.exact.data import fraction
from kappa2_problems.model import Array, Problem
from kappa2_problems.reference.crosscheck import plain_reference
from kappa2_problems.reference.linear import LinearReference


@cache
def quantities() -> list[Quantity]:
    return sorted(discover("kappa2.metrics.linear", Quantity), key=lambda quantity: quantity is not coef)


class LinearTruth:
    def __init__(self, problem: Problem, route: str, reference: LinearReference | None = None) -> None:
        self.answer = answer = Answer(problem, route, reference)
        self.sizes: dict[str, tuple[int, ...]] = {"coef": (answer.p,), "n": (answer.n,), "p": (answer.p,)}
        self.sizes["new"] = problem.new_X.shape[:1]
        self._known: dict[tuple[Answer, str], Sensitivity] = {}

    @cached_property
    def facts(self) -> Facts:
        answer, c = self.answer, self.answer.conditioning
        residual = min(answer.residual_norm / answer.y_norm, 1.0)
        return Facts(c.kappa, c.kappa_scaled, residual, answer.rank, self._certified_notes())

    @cached_property
    def bound(self) -> float:
        answer = self.answer
        unit = roundoff(answer.problem.X.dtype) * growth(answer.n, answer.p)
        return unit * sensitivity(answer, "columnwise", answer.z).coef / (norm(answer.z) or answer.y_norm)

    def covers(self, solver: Solver) -> bool:
        return Promise(self.answer, solver).covers

    def scores(self, solver: Solver, fit: Fit) -> Iterator[Score]:
        attempt = Attempt(self.answer, solver, fit, self._known)
        return filter(None, (quantity.measure(attempt) for quantity in quantities()))

    def _certified_notes(self) -> dict[str, Any]:
        """How far the published values are from the exact answers for the decimal and the stored data."""
        certified = self.answer.problem.certified
        if certified is None:
            return {}
        answers = {"decimal": LinearReference.of(certified.X, certified.y), "stored": self.answer.reference}
        plain = {}
        if self.answer.route != "proven":
            plain = {"decimal": plain_reference(certified.X, certified.y), "stored": self.answer.values}
        return {
            f"{data}_{name}_error": _largest_error(getattr(plain.get(data), name, getattr(answer, name)), published)
            for data, answer in answers.items()
            for name, published in certified.values.items()
        }


def _largest_error(values: Any, published: Array) -> float | None:
    """Relative, or absolute where the published value is zero, as in NIST's log relative error."""
    values = values if isinstance(values, tuple) else (values,)
    if not all(map(mp.isfinite, values)):
        return None
    errors = (abs(fraction(value) - exact) / (abs(exact) or 1) for value, exact in zip(values, published, strict=True))
    return float(min(max(errors), 1e300))


GAUSSIAN = Model("gaussian", LinearTruth)
