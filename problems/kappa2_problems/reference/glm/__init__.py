"""The proven fit of a generalised linear model, whether or not a finite estimate exists."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from mpmath import mp

from kappa2_problems.errors import InputError
from kappa2_problems.exact.cone import balanced_integers
from kappa2_problems.exact.glm_data import GlmData, require_firth
from kappa2_problems.exact.proof import Mpf
from kappa2_problems.model import Array
from kappa2_problems.reference.glm.existence import limits, separation
from kappa2_problems.reference.glm.finite import Maximum, column_basis, easy_start, firth_maximum, maximum
from kappa2_problems.reference.glm.finite import NoReferenceError as NoReferenceError

# Each entry of X becomes a ball of about 200 bytes, and the exact cones take about p⁴ operations on big integers.
MAX_ENTRIES = 5_000_000
MAX_COLUMNS = 300


@dataclass(frozen=True, eq=False, repr=False)
class GlmReference:
    data: GlmData
    firth: bool
    rank: int  # of the rows of positive weight
    boundary_rows: list[int]  # fitted 0 or 1, which only infinite coefficients can do
    limits: list[float]  # for each coefficient: 0 if it is finite, else inf, −inf or NaN
    basis: list[int]  # independent columns that span the others on the inner rows
    inner: Maximum  # the fit of the inner rows on the basis

    @property
    def exists(self) -> bool:
        """Whether finite coefficients reach the supremum of the likelihood."""
        return not self.boundary_rows

    @property
    def inner_rows(self) -> Array:
        """A mask of the rows of positive weight that are not on the boundary."""
        mask = np.asarray(self.data.weights > 0)
        mask[self.boundary_rows] = False
        return mask

    @property
    def coef(self) -> tuple[Mpf, ...]:
        """inf or −inf if every path to the supremum goes there; NaN if undetermined, by separation or aliasing."""
        finite = dict(zip(self.basis, self.inner.coef, strict=True))
        return tuple(mp.mpf(limit) if limit else finite[j] for j, limit in enumerate(self.limits))

    @property
    def se(self) -> tuple[Mpf, ...]:
        """From the expected information of the inner rows; NaN for a coefficient that is not finite."""
        finite = dict(zip(self.basis, self.inner.se, strict=True))
        return tuple(mp.nan if limit else finite[j] for j, limit in enumerate(self.limits))

    @property
    def deviance(self) -> Mpf:
        """The infimum; for Firth's estimate, the deviance there."""
        return self.inner.deviance

    @property
    def dispersion(self) -> Mpf:
        """1, or Pearson's estimate for the Gamma family."""
        return self.inner.dispersion

    @property
    def df_resid(self) -> int:
        return int(self.inner_rows.sum()) - len(self.basis)

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickling rounds an mpf to the receiver's precision, so the data travels instead.
        return glm_reference, (self.data, self.firth)

    def __repr__(self) -> str:
        coef = ", ".join(mp.nstr(value, 30) for value in self.coef)
        return (
            f"GlmReference(coef=({coef}), deviance={mp.nstr(self.deviance, 30)}, rank={self.rank}, "
            f"exists={self.exists}, boundary rows: {len(self.boundary_rows)})"
        )


def glm_reference(data: GlmData, firth: bool = False) -> GlmReference:
    n, p = data.X.shape
    if p > MAX_COLUMNS or n * p > MAX_ENTRIES:
        raise InputError(f"X is {n:,}×{p:,}; a GLM may have {MAX_COLUMNS} columns and {MAX_ENTRIES:,} entries.")
    if firth:
        require_firth(data.family, data.link)
    data = deepcopy(data)
    rows = np.flatnonzero(data.weights > 0)
    used = data.rows(rows)
    basis = column_basis(used.X)
    rank, sides = len(basis), used.sides * (not firth)
    inner = None
    if firth:
        inner = firth_maximum(used.columns(basis))
    elif rank and (start := easy_start(used.columns(basis))):
        with suppress(NoReferenceError):  # floats can seem to converge under separation
            inner = maximum(used.columns(basis), start)
    if inner and rank == p:
        return GlmReference(data, firth, rank, [], [0.0] * p, basis, inner)
    X = balanced_integers(used.X)
    sides = sides * (inner is None)  # a proven maximum leaves only aliasing to look for
    certificate = separation(X, sides)
    if inner is None:
        rest = used.rows(~certificate.boundary)
        basis = column_basis(rest.X)
        rest = rest.columns(basis)
        start = easy_start(rest) if basis and certificate.boundary.any() else None  # else it has failed already
        inner = maximum(rest, start) if len(rest.y) else Maximum((), (), mp.zero, mp.one)
    boundary = rows[certificate.boundary].tolist()
    return GlmReference(data, firth, rank, boundary, limits(X, sides, certificate), basis, inner)
