"""Ridge regression, which is least squares with λ added to the exact diagonal of XᵀX."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kappa2_problems.exact.integers import Exact
from kappa2_problems.exact.proof import Mpf
from kappa2_problems.exact.settings import size
from kappa2_problems.reference.linear import LinearReference


@dataclass(frozen=True, eq=False)
class RidgeReference:
    coef: tuple[Mpf, ...]
    objective: Mpf


def ridge_reference(X: Any, y: Any, penalty: Any) -> RidgeReference:
    """The exact minimiser of ‖y − Xβ‖² + penalty × ‖β‖². At a zero penalty, that of minimum norm."""
    penalty = size("penalty", penalty, zero=True)
    fit = LinearReference.of(X, y)
    if penalty:
        ones = np.diag(np.array([1] * fit.columns + [0], dtype=object))
        fit = LinearReference(fit.gram + Exact(ones, penalty), fit.rows + fit.columns)
    return RidgeReference(fit.coef, fit.rss)
