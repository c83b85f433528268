"""How ill-conditioned a design is. A float SVD cannot see past κ = 1e16; the exact Gram matrix can."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import arb, arb_mat

from kappa2_problems.exact.gram import gram
from kappa2_problems.exact.integers import to_flint
from kappa2_problems.exact.proof import FIRST_PRECISION, precision
from kappa2_problems.model import Array, Problem
from kappa2_problems.reference.balls import objects
from kappa2_problems.reference.linear import LinearReference

GOOD_BITS = 50
UNDERFLOW = 1e-300


@dataclass(frozen=True, eq=False)
class Conditioning:
    """In terms of A = W^½ X D⁻¹, whose columns have unit norm. κ counts nonzero singular values only."""

    # The norms of the columns of W^½ [X y] are mantissas × 2**powers; 1 stands in for a zero norm.
    mantissas: Array
    powers: Array
    relative_norms: Array  # D over its largest entry
    inverse: Array  # (AᵀA)⁺
    norm: float  # ‖A‖
    raw_norm: float  # ‖W^½ X‖ over the largest column norm
    kappa_scaled: float
    kappa: float


def conditioning(reference: LinearReference) -> Conditioning:
    p, ints = reference.columns, reference.gram.ints
    nonzero = np.array([bool(square) for square in ints.diagonal()[:p]])
    with precision(FIRST_PRECISION):
        root = arb(reference.gram.flint_unit).sqrt()
        norms = [arb(square).sqrt().mid() if square else (1 / root).mid() for square in ints.diagonal()]
        mantissas, powers = map(np.array, zip(*(_frexp(norm * root) for norm in norms), strict=True))
        largest = max((norms[j] for j in np.flatnonzero(nonzero)), default=arb(1))
        relative = np.where(nonzero, [float(norm / largest) for norm in norms[:p]], 1.0)
        scales = [(1 / norm).mid() for norm in norms[:p]]
        unit_gram = _unit_gram(ints[:p, :p])
        inverse = _inverse(reference, scales)
        with np.errstate(all="ignore"):
            if reference.rank == p:
                least = relative.min()
                raw_inverse_norm = root_norm(inverse * np.outer(least / relative, least / relative)) / least
            else:
                raw_inverse_norm = np.float64(root_norm(_inverse(reference, [(1 / largest).mid()] * p)))
            norm, raw_norm = root_norm(unit_gram), root_norm(unit_gram * np.outer(relative, relative))
            kappas = (max(float(k), 1.0) for k in (norm * root_norm(inverse), raw_norm * raw_inverse_norm))
    return Conditioning(mantissas, powers, relative, inverse, norm, raw_norm, *kappas)


def sandwich(reference: LinearReference, problem: Problem, sizes: Array) -> Array:
    """A⁺ diag(sizes)² A⁺ᵀ at full rank: the covariance of Dβ if row i of W^½ y errs by sizes[i]."""
    weights = np.ones(len(sizes)) if problem.weights is None else problem.weights.astype(np.float64)
    heaviest, largest = float(weights.max()), float(sizes.max()) or 1.0
    middle = gram(problem.X, problem.y, weights / heaviest * (sizes / largest) ** 2)[:-1, :-1]

    def formula() -> Any:
        norms = diagonal([arb(square).sqrt() for square in reference.gram.ints.diagonal()[:-1]])
        side = norms * reference.inverse(arb_mat)
        unit = arb(middle.flint_unit / reference.gram.flint_unit) * heaviest * largest * largest
        return side * arb_mat(to_flint(middle.ints)) * side.transpose() * unit

    return _resolved(formula)


def root_norm(symmetric: Array) -> float:
    """The square root of the 2-norm of a positive semidefinite matrix; inf if the matrix overflowed."""
    if not np.isfinite(symmetric).all():
        return np.inf
    return float(np.sqrt(max(np.linalg.eigvalsh(symmetric)[-1], 0.0)))


def floats(matrix: Any) -> Array:
    return np.fromiter(map(float, matrix.entries()), np.float64).reshape(matrix.nrows(), matrix.ncols())


def diagonal(values: list[Any]) -> Any:
    matrix = arb_mat(len(values), len(values))
    for j, value in enumerate(values):
        matrix[j, j] = value
    return matrix


def _unit_gram(ints: Array) -> Array:
    scales = np.array([1 << (square.bit_length() // 2) for square in ints.diagonal()], dtype=object)
    near_unit = (ints / np.outer(scales, scales)).astype(np.float64)
    norms = np.sqrt(near_unit.diagonal())
    norms[norms == 0] = 1
    return np.asarray(near_unit / np.outer(norms, norms))


def _inverse(reference: LinearReference, scales: list[Any]) -> Array:
    return _resolved(lambda: reference.inverse(arb_mat, objects(scales)))


def _resolved(formula: Callable[[], Any]) -> Array:
    """A positive semidefinite matrix of balls as floats, at a precision that settles its diagonal."""
    bits = FIRST_PRECISION
    while True:
        with precision(bits), suppress(ZeroDivisionError):
            matrix = formula()
            balls = [matrix[j, j] for j in range(matrix.nrows())]
            if all(ball.rel_accuracy_bits() >= GOOD_BITS or abs(ball) < UNDERFLOW for ball in balls):
                return floats(matrix)
        bits *= 2


def _frexp(ball: Any) -> tuple[float, int]:
    mantissa, exponent = map(int, ball.mid().man_exp())
    return mantissa / (1 << mantissa.bit_length()), exponent + mantissa.bit_length()
