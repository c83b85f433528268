"""Constrained and penalised fits in plain mpmath, as a cross-check that shares no arithmetic with the proofs."""

from collections.abc import Sequence
from typing import Any

from mpmath import mp

from kappa2_problems.model import Array

_context = mp.clone()
_context.prec = 1000  # leaves 30 digits of the normal equations up to κ = 1e130


def _matrix(values: Array) -> Any:
    return _context.matrix(values.tolist())


def _export(values: Any) -> tuple[Any, ...]:
    return tuple(mp.mpf(value, prec=112) for value in values)


def plain_constrained(X: Array, y: Array, C: Array, d: Array) -> tuple[Any, ...]:
    """For independent constraints."""
    A, B, p = _matrix(X), _matrix(C), X.shape[1]
    system = _context.zeros(p + len(C))
    system[:p, :p], system[p:, :p], system[:p, p:] = A.T * A, B, B.T
    return _export(_context.lu_solve(system, [*(A.T * _matrix(y)), *d.tolist()]))[:p]


def plain_lasso(X: Array, y: Array, penalty: float, signs: Array) -> tuple[Any, ...]:
    """For the given signs of the coefficients."""
    found: Sequence[Any] = []
    if signs.any():
        A = _matrix(X[:, signs != 0])
        found = _context.lu_solve(A.T * A, A.T * _matrix(y) - _matrix(signs[signs != 0]) * penalty)
    values = iter(found)
    return _export(next(values) if sign else 0 for sign in signs)


def plain_huber(X: Array, y: Array, threshold: float, scale: float, sides: Array) -> tuple[Any, ...]:
    """For the given side of the cut that each residual is on; 0 is within it."""
    A, inliers = _matrix(X), _matrix(X[sides == 0])
    right = inliers.T * _matrix(y[sides == 0]) + A.T * _matrix(sides) * threshold * scale
    return _export(_context.lu_solve(inliers.T * inliers, right))


def plain_pcr(X: Array, y: Array, components: int) -> tuple[Any, ...]:
    A = _matrix(X)
    values, V = _context.eigsy(A.T * A)  # in ascending order
    along = V.T * (A.T * _matrix(y))
    first = len(values) - components
    return _export(V * _context.matrix([along[i] / values[i] if i >= first else 0 for i in range(len(values))]))
