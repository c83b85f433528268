"""The checker of existence certificates. It uses only sums, products and ranks of integers.

Let aᵢ = xᵢ for a row that is fitted best as η → +∞, and −xᵢ as η → −∞. The other rows are pinned:
the likelihood falls without limit if their η goes either way.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import fmpq_mat

from kappa2_problems.exact.integers import to_flint
from kappa2_problems.model import Array


@dataclass(frozen=True, eq=False)
class Certificate:
    boundary: Array  # a mask of rows
    direction: Array  # d, with aᵢ·d > 0 on the boundary rows and xᵢ·d = 0 on the others
    witness: Array  # λ > 0 on the other unpinned rows, with Σλᵢaᵢ in the span of the pinned rows


def holds(certificate: Certificate, X: Array, sides: Array) -> bool:
    """The direction drives the boundary rows to their limits, and the witness shows that no other row can follow."""
    boundary, A = certificate.boundary, X * sides[:, None]
    free = ~boundary & (sides != 0)
    if not (A[boundary] @ certificate.direction > 0).all() or (X[~boundary] @ certificate.direction).any():
        return False
    if not (certificate.witness[free] > 0).all():
        return False
    pinned, total = X[sides == 0], certificate.witness[free] @ A[free]
    return not total.any() or bool(to_flint(np.vstack([pinned, total])).rank() == to_flint(pinned).rank())


def settles(A: Array, c: Array, direction: Array, multipliers: dict[int, Any]) -> bool:
    """Whether the multipliers show that c lies in the cone of A's rows or, if not zero, the direction that not."""
    if direction.any():
        return bool((A @ direction >= 0).all() and c @ direction < 0)
    combined = fmpq_mat(1, len(multipliers), list(multipliers.values())) * to_flint(A[list(multipliers)])
    return all(mu >= 0 for mu in multipliers.values()) and combined.entries() == list(c)
