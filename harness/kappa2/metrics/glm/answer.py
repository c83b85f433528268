"""A GLM's reference, and the weighted least-squares problem that describes it near the maximum.

That problem has the matrix A = W^½ X D⁻¹ on the inner rows and the basis, with Fisher's weights W and
columns of norm 1. Its coefficients are z = Dβ, and a change δz adds about ‖A δz‖² to the deviance.
"""

from functools import cached_property
from math import inf, sqrt
from typing import Any

import numpy as np
from flint import arb

from kappa2.metrics.linear.answer import norm
from kappa2_problems.exact.glm_data import LINKS, POWER_LINKS
from kappa2_problems.exact.proof import FIRST_PRECISION, precision
from kappa2_problems.model import Array
from kappa2_problems.reference.conditioning import Conditioning, conditioning, root_norm
from kappa2_problems.reference.glm import GlmReference
from kappa2_problems.reference.glm.design import balls
from kappa2_problems.reference.glm.finite import exact_vector
from kappa2_problems.reference.glm.firth import FirthLikelihood
from kappa2_problems.reference.glm.likelihood import BallLikelihood
from kappa2_problems.reference.linear import LinearReference

NUDGE = 2.0**-40  # of η, for a derivative by differences


def floats(values: Array) -> Array:
    return values.astype(np.float64)


class Answer:
    def __init__(self, reference: GlmReference) -> None:
        self.reference, self.data = reference, reference.data
        self.inner = self.data.rows(reference.inner_rows)
        self.boundary = self.data.rows(np.array(reference.boundary_rows, dtype=int))
        self.design = self.inner.columns(reference.basis)
        self.limits = np.array(reference.limits)
        self.finite = np.flatnonzero(self.limits == 0)
        self.deviance = float(reference.deviance)
        self.coef = np.zeros(len(self.limits), dtype=object)  # a point that fits the inner rows
        with precision(FIRST_PRECISION):
            self.coef[reference.basis] = balls(exact_vector(reference.inner.coef))
            self._rows()
        self._columns()

    def _rows(self) -> None:
        self.W = self.curvature = self.eta = self.rates = self.pearson = self.gross = np.zeros(0)
        if not len(self.inner.y):
            return
        self._likelihood = likelihood = BallLikelihood(self.inner)
        self._eta = eta = likelihood.predictor(self.coef)
        W = likelihood.information(eta)
        nudges = eta * NUDGE if self.data.link in POWER_LINKS else arb(NUDGE)
        self.rates = np.abs(floats((likelihood.information(eta + nudges) / W - 1) / nudges))  # |W′/W|
        self.W, self.eta, self.curvature = floats(W), floats(eta), floats(likelihood.by_row("bend", eta))
        self.pearson = floats(likelihood.by_row("slope", eta) / np.sqrt(W))
        self.gross = np.zeros(len(eta))  # the same before y and μ cancel
        for rows, factor, curve in likelihood.parts:
            self.gross[rows] += np.abs(floats(factor * curve.slope(eta[rows]) / np.sqrt(W[rows])))
        # A row whose weight underflows has no residual either, or else one that no float can hold.
        self.rates, self.pearson, self.gross = (
            np.where(self.W > 0, values, 0) for values in (self.rates, self.pearson, self.gross)
        )

    def _columns(self) -> None:
        basis, root = self.reference.basis, np.sqrt(self.W)
        self.D = np.zeros(len(self.limits))
        self.kappa = self.raw_kappa = self.norm = self.softness = 1.0
        self.inverse = self.observed_inverse = np.zeros((0, 0))
        if basis:
            expected = self._conditioning(self.W)
            self.D[basis] = np.ldexp(expected.mantissas, expected.powers)[:-1]
            self.kappa, self.raw_kappa, self.norm = expected.kappa_scaled, expected.kappa, expected.norm
            self.inverse = self.observed_inverse = expected.inverse
            if self.data.link != LINKS[self.data.family][0]:
                observed = self._conditioning(np.maximum(self.curvature, 0))
                ratio = self.D[basis] / np.ldexp(observed.mantissas, observed.powers)[:-1]
                self.observed_inverse = observed.inverse * np.outer(ratio, ratio)
                # How much further the maximum can move than the expected information says.
                self.softness = max(1.0, root_norm(self.observed_inverse) / root_norm(self.inverse))
        self.sensitivity = self.softness * self.kappa / self.norm  # from ‖A δz‖ to ‖δz‖
        units = norm(root * self.eta if self.data.link in POWER_LINKS else root)
        z = norm(self.D * floats(self.coef))
        self.size = max(z, units) or 1.0  # what errors in z are relative to, even if β is 0
        self.terms = self.norm * z + norm(root * floats(self.inner.offset)) + units  # what η is summed from
        self.working = norm(root * self.eta + self.pearson)
        self.residual = norm(self.pearson)
        # Each boundary row counts as an average row, or by its prior weight if there is no other.
        rows = len(self.inner.y)
        total = units * units * (1 + len(self.boundary.y) / rows) if rows else float(self.boundary.weights.sum())
        self.scale = self.deviance + total  # what errors in the deviance are relative to

    def _conditioning(self, weights: Array) -> Conditioning:
        return conditioning(LinearReference.of(self.design.X, np.zeros(len(weights)), weights))

    def reach(self, epsilon: float, squared: bool = False) -> float:
        """‖A δz‖ when each column of A, or with `squared` each entry of AᵀA, changes by ε."""
        data = (self.terms + norm(self.gross)) * (self.kappa if squared else 1)
        return epsilon * self.softness * (data + self.kappa * self.residual)

    def attainable(self, unit: float) -> float:
        return max(self.sensitivity * self.reach(unit) / self.size, unit)

    def blur(self, epsilon: float) -> float:
        """The error of a deviance that is evaluated with relative errors of ε."""
        rows = 0 if self.data.family == "poisson" else float(self.data.weights.sum())
        return epsilon * (2 * norm(self.gross) * self.terms + self.scale + rows)

    @cached_property
    def weight_sensitivity(self) -> float:
        """From ‖A δz‖ to the largest relative change of a standard error."""
        basis, rows = self.reference.basis, self.W > 0
        R = np.linalg.qr(floats(self.design.X) * np.sqrt(self.W)[:, None] / self.D[basis], mode="r")
        spread = np.linalg.norm(floats(self.design.X[rows]) / self.D[basis] @ np.linalg.pinv(R, 0), axis=1)
        change = float((self.rates[rows] * spread).max())
        if self.data.family == "gamma":  # Pearson's dispersion is not stationary at the maximum
            largest = 1 + float(np.abs(self.pearson / np.sqrt(floats(self.inner.weights))).max())
            change += largest / self.residual if self.residual else inf
        return self.softness * change

    def finite_inverse(self, observed: bool) -> Array:
        """The block of (AᵀA)⁻¹, or of the inverse of the observed information, for the finite coefficients."""
        places = np.flatnonzero(self.limits[self.reference.basis] == 0)
        return np.asarray((self.observed_inverse if observed else self.inverse)[np.ix_(places, places)])

    def error(self, coef: Array) -> float:
        """‖ẑ − z‖ / ‖z‖ over the finite coefficients. Aliased ones count through what they do to η."""
        with precision(FIRST_PRECISION):
            if self.reference.exists and len(self.finite) < len(coef) and self.reference.basis:
                moved = floats(self._likelihood.predictor(balls(coef)) - self._eta)
                if not np.isfinite(moved).all():
                    return inf
                change = LinearReference.of(self.design.X, moved, self.W).coef
                return norm(self.D[self.reference.basis] * np.array(change, dtype=np.float64)) / self.size
            return norm(self.D[self.finite] * floats(balls(coef) - self.coef)[self.finite]) / self.size

    def excess(self, coef: Array, with_boundary: bool) -> float:
        """D(coef) − inf D, penalised for Firth's estimate; inf if a mean is invalid."""
        with precision(FIRST_PRECISION):
            beta, total = balls(coef), arb(0)
            if len(self.inner.y):
                eta = self._likelihood.predictor(beta)
                sign = self._likelihood.link.valid_sign
                if sign and not (sign * eta >= 0).all():
                    return inf
                total += 2 * (self._objective(self.coef) - self._objective(beta))
            if with_boundary and len(self.boundary.y):
                total -= 2 * BallLikelihood(self.boundary).value(beta)
            return abs(float(total.upper())) if total.is_finite() else inf

    def boundary_deviance(self, chosen: Array) -> float:
        """What some of the boundary rows add to the deviance if they stay where the fit of the inner rows has them."""
        if not chosen.any():
            return 0.0
        with precision(FIRST_PRECISION):
            total = -2 * BallLikelihood(self.boundary.rows(chosen)).value(balls(self.coef))
            return float(total.upper()) if total.is_finite() else inf

    def _objective(self, beta: Array) -> Any:
        value = self._likelihood.value(beta)
        if self.reference.firth and self.reference.basis:
            value += self._penalised.penalty(self._likelihood.predictor(beta))
        return value

    @cached_property
    def _penalised(self) -> FirthLikelihood:
        return FirthLikelihood(self.design)

    @property
    def relative_residual(self) -> float:
        return self.residual / self.working if self.working else 0.0

    def coef_error_from(self, excess: float) -> float:
        return self.sensitivity * sqrt(excess) / self.size
