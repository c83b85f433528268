"""The perturbation theory that these models share.

Near its solution, each obeys linear equations like those of least squares. So, to first order,

    δβ = M Xᵀ (δy − δX β) + M δXᵀ r,

where M inverts XᵀX on the directions in which β is free. The promises limit δX and δy as in
`metrics.linear.sensitivity`. Here the data that is perturbed may be more than that which is fitted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from kappa2.fields.changing import STOPS_ON
from kappa2.metrics import Score, allowance, growth, roundoff
from kappa2.metrics.linear import promise
from kappa2.metrics.linear.answer import doubled, norm
from kappa2.solvers import Solver
from kappa2_problems.model import Array
from kappa2_problems.reference.conditioning import conditioning, root_norm
from kappa2_problems.reference.linear import LinearReference


@dataclass(frozen=True, eq=False)
class Extent:
    """The size of some rows of data."""

    gram: Array  # [X y]ᵀ[X y], in floats

    @classmethod
    def of(cls, X: Array, y: Array) -> "Extent":
        Z = np.column_stack([X, y]).astype(np.float64)
        return cls(Z.T @ Z)

    def on(self, columns: Sequence[int]) -> "Extent":
        kept = [*columns, -1]
        return Extent(self.gram[np.ix_(kept, kept)])

    @cached_property
    def norms(self) -> Array:
        """Of the columns of X; 1 stands in for zero."""
        norms = np.sqrt(self.gram.diagonal()[:-1])
        return np.where(norms > 0, norms, 1)

    @property
    def y_norm(self) -> float:
        return sqrt(self.gram[-1, -1])

    def sizes(self, kind: str) -> Array:
        """For each column of X, what a promise measures its perturbation against."""
        units = np.ones_like(self.norms) if kind == "normwise" else self.norms
        return units * (root_norm(self.gram[:-1, :-1] / np.outer(units, units)) or 1)


class Gain(NamedTuple):
    """Absolute errors for a relative perturbation of 1. Coefficients count in units of their columns."""

    coef: float
    fitted: float
    rss: float  # first order
    kappa: float
    per_fitted: float  # the most that the coefficients move when the fitted values move by 1


SINGULAR = Gain(*[np.inf] * 5)


def gain(kind: str, M: Array | None, extent: Extent, units: Array, coef: Array, residual: float) -> Gain:
    """M is None where the free columns depend on each other."""
    if M is None or not np.isfinite(M).all():
        return SINGULAR
    sizes, squared = extent.sizes(kind), kind == "normal-equations"
    f = extent.y_norm + norm(sizes * coef)
    g = f if squared else residual
    kappa, per_fitted = root_norm(M * np.outer(sizes, sizes)), root_norm(M * np.outer(units, units))
    moved = per_fitted * f + operator_norm(M * np.outer(units, sizes)) * g
    return Gain(moved, f + kappa * g, f * f if squared else 2 * f * residual, kappa, per_fitted)


def operator_norm(A: Array) -> float:
    return root_norm(A @ A.T)


def inverse_gram(fit: LinearReference) -> Array | None:
    """(XᵀX)⁻¹, rounded from the exact one; None at short rank."""
    if fit.rank < fit.columns:
        return None
    found = conditioning(fit)
    norms = np.ldexp(found.mantissas, found.powers)[:-1]
    return np.asarray(found.inverse / np.outer(norms, norms))


@dataclass(frozen=True)
class Terms:
    """The perturbation that a solver's declarations allow, or the one that any method must expect."""

    kind: str
    epsilon: float
    excess: float = 0  # the objective may be above its minimum by this fraction of its value at β = 0
    cutoff: float = 0

    @classmethod
    def attainable(cls, n: int, p: int, dtype: Any) -> "Terms":
        return cls("columnwise", roundoff(dtype) * growth(n, p))

    @classmethod
    def promised(cls, solver: Solver, n: int, p: int, dtype: Any) -> "Terms":
        kind, epsilon = promise.terms(solver, n, p, dtype)
        promised = cls(kind, epsilon, cutoff=promise.cutoff(solver, n, p, dtype))
        if isinstance(solver.promise, str) or STOPS_ON.of(solver.conventions) != "objective":
            return promised
        return replace(promised, epsilon=allowance(roundoff(dtype), n, p), excess=epsilon)

    def singular(self, kappa: float) -> bool:
        """Whether the perturbation, or the cutoff, could take away a direction that the solution needs."""
        reach = kappa * kappa if self.kind == "normal-equations" else kappa
        return not (self.epsilon * reach < 1 and self.cutoff * kappa < 1)

    def errors(self, found: Gain, at_zero: float = 0) -> "Errors":
        """`at_zero` is the objective at β = 0, in the form that grows as ½‖Xδβ‖² about its minimum."""
        # Twice what that growth allows, for the coefficients or rows that are held by a kink and not by it.
        early = 2 * sqrt(2 * self.excess * at_zero)
        coef = self.epsilon * found.coef + (early and early * found.per_fitted)
        return Errors(coef, self.epsilon * found.fitted + early, self.singular(found.kappa))


class Errors(NamedTuple):
    coef: float
    fitted: float
    singular: bool


class Target:
    """Exact coefficients, and the units that their errors are measured in."""

    def __init__(self, coef: Sequence[Any], units: Array, y_norm: float) -> None:
        self.exact, (self.coef, self._low) = coef, doubled(coef)
        self.units, self.size = units, norm(self.coef * units) or y_norm or 1.0

    def error(self, coef: Array) -> float:
        return norm(((coef - self.coef) - self._low) * self.units) / self.size

    def bound(self, terms: Terms, errors: Errors) -> float:
        return max(errors.coef / self.size, terms.epsilon)

    def allowed(self, terms: Terms, errors: Errors) -> float:
        return np.inf if errors.singular else self.bound(terms, errors)


def scored(quantity: str, error: float, bound: float, allowed: float, cause: str = "") -> Score:
    """`cause` is the reason, should the error be too large."""
    if not allowed < 1:
        return Score(quantity, error, bound, np.inf, "the promise allows no correct digit")
    return Score(quantity, error, bound, allowed, cause if error > allowed else "")
