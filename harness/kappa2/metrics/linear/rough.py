"""The bound on the coefficients from one float64 QR factorisation, for full-rank problems with no reference.

It needs only a digit or two of κ, z and ‖r‖, which floats give while κ is well below 1e16.
"""

from math import inf

import numpy as np

from kappa2.metrics import growth, roundoff
from kappa2.metrics.linear.answer import norm
from kappa2.metrics.linear.promise import cutoff, terms
from kappa2.record import Facts
from kappa2.solvers import Solver
from kappa2_problems.model import Array, Problem


class Rough:
    def __init__(self, problem: Problem) -> None:
        (n, p), self._dtype = problem.X.shape, problem.X.dtype
        self._shape = n, p
        Z = np.column_stack([problem.X, problem.y]).astype(np.float64)
        R = np.asarray(np.linalg.qr(Z if problem.weights is None else Z * np.sqrt(problem.weights)[:, None], mode="r"))
        self._norms, self._y_norm = np.linalg.norm(R[:, :-1], axis=0), norm(R[:, -1])
        self._A, self._residual = R[:-1, :-1] / self._norms, abs(R[-1, -1])
        self._inverse = np.linalg.pinv(self._A, rcond=0)
        self._z = self._inverse @ R[:-1, -1]
        kappas = (float(np.linalg.cond(self._A * scales)) for scales in (self._norms, 1))
        self.facts = Facts(next(kappas), next(kappas), self._residual / self._y_norm, self._shape[1])
        self.bound = roundoff(self._dtype) * growth(*self._shape) * self._sensitivity("columnwise")

    def distance(self, a: Array, b: Array) -> float:
        """Between two sets of coefficients, measured like the error of one."""
        return norm((a - b) * self._norms) / norm(self._z)

    def allowed(self, solver: Solver) -> float:
        kind, epsilon = terms(solver, *self._shape, self._dtype)
        kappa, scaled = self.facts.kappa, self.facts.kappa_scaled
        singular = {"normwise": kappa, "normal-equations": scaled * scaled}.get(kind, scaled) * epsilon >= 1
        cut = (scaled if solver.scaled_cutoff else kappa) * cutoff(solver, *self._shape, self._dtype) >= 1
        return inf if singular or cut else epsilon * self._sensitivity(kind)

    def _sensitivity(self, kind: str) -> float:
        """As in `sensitivity`, with each column's error `spread` times its own norm."""
        size = np.linalg.norm(self._A, 2)
        spread = np.linalg.norm(self._A * self._norms, 2) / self._norms if kind == "normwise" else size
        f = self._y_norm + norm(spread * self._z)
        g = f if kind == "normal-equations" else self._residual
        gain = np.linalg.norm(self._inverse @ self._inverse.T * spread, 2)
        return float(np.linalg.norm(self._inverse, 2) * f + gain * g) / norm(self._z)
