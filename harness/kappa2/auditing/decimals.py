"""What rounding the file's decimals to floats has cost, before any solver starts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from flint import nmod_mat
from mpmath import mp

from kappa2.auditing.newton_step import newton_step
from kappa2.auditing.subject import Subject
from kappa2.auditing.tables import wide
from kappa2_problems.errors import InputError
from kappa2_problems.exact.integers import to_flint
from kappa2_problems.exact.proof import Mpf
from kappa2_problems.model import Array
from kappa2_problems.reference.linear import LinearReference
from kappa2_problems.tables.design import Numbers
from kappa2_problems.tables.pieces import PRIME, Block, Pieces, gram_of


@dataclass(frozen=True)
class Rounding:
    """The exact fit of the floats against that of the decimals."""

    status: str  # "measured"; "exact" if no number was rounded; "floats"; or why it has no fit
    error: float | None = None  # as for a solver: the coefficients together, each in units of its column
    worst_error: float | None = None  # of the least accurate one
    rank: int | None = None  # of the decimals
    boundary_rows: int | None = None  # how many the decimals have


def rounding(subject: Subject) -> Rounding:
    decimals, stored = subject.design.decimals, subject.linear
    if decimals is None:
        return Rounding("floats")
    blocks = decimals() if subject.is_linear else list(decimals())  # a GLM needs the rows again
    G = gram_of(blocks)
    if not (G - stored.gram).ints.any() and subject.design.numbers.offset is None:
        return Rounding("exact", 0.0, 0.0, stored.rank)
    # Quotients may be held only closely, but their residues are exact. One matrix in 10**18 loses rank by chance.
    rank = nmod_mat(to_flint(G.ints[:-1, :-1]), PRIME).rank()
    if rank != stored.rank:
        return Rounding("measured", 1.0, 1.0, rank)
    true = LinearReference(G, stored.rows)
    if true.rank != rank:  # such quotients are aliased
        return Rounding("measured", None, None, rank)
    return Rounding("measured", *_errors(subject, true.coef), rank) if subject.is_linear else _of_glm(subject, blocks)


def _of_glm(subject: Subject, blocks: Iterable[Block]) -> Rounding:
    """By one Newton step where that serves. Near separation or aliasing only a second exact fit can tell."""
    fit = subject.fit
    change = _joined(blocks, subject.design.numbers, Pieces.minus)
    if not any(np.any(part) for part in change if part is not None):
        return Rounding("exact", 0.0, 0.0, fit.rank)
    if all(map(mp.isfinite, fit.coef)):
        step = newton_step(fit.data, np.array(fit.coef, dtype=float), change)
        if step is not None:
            moved = [wide.mpf(coef) + each for coef, each in zip(fit.coef, step, strict=True)]
            return Rounding("measured", *_errors(subject, moved), fit.rank, 0)
    try:
        true = subject.fit_of(_joined(blocks, subject.design.numbers, lambda column, _: column.fractions()))
    except InputError as error:
        return Rounding(str(error))
    errors = _errors(subject, true.coef) if true.boundary_rows == fit.boundary_rows else (1.0, 1.0)
    return Rounding("measured", *errors, true.rank, len(true.boundary_rows))


def _joined(blocks: Iterable[Block], stored: Numbers, convert: Callable[[Pieces, Array], Array]) -> Numbers:
    """Whole arrays, from a function of each block's columns and the floats that stand for them."""

    def column(parts: Sequence[Pieces], floats: Array) -> Array:
        ends = np.cumsum([part.floats.shape[1] for part in parts[:-1]], dtype=int)
        return np.concatenate(list(map(convert, parts, np.split(floats, ends))))

    X, y, *beside = zip(*blocks, strict=True)
    rest = (None if floats is None else column(parts, floats) for parts, floats in zip(beside, stored[2:], strict=True))
    return Numbers(np.column_stack(list(map(column, zip(*X, strict=True), stored.X.T))), column(y, stored.y), *rest)


def _errors(subject: Subject, true: Sequence[Mpf]) -> tuple[float | None, float | None]:
    scaled = [
        (wide.mpf(exact) * norm, abs(wide.mpf(exact) - stored) * norm)
        for exact, stored, norm in zip(true, subject.fit.coef, subject.conditioning.relative_norms, strict=True)
        if mp.isfinite(exact) and mp.isfinite(stored)
    ]
    if not (size := wide.norm([value for value, _ in scaled])):
        return None, None
    worst = max(error / abs(value) for value, error in scaled if value)
    return float(wide.norm([error for _, error in scaled]) / size), float(worst)
