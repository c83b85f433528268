"""What rounding the file's decimals to floats has cost, before any solver starts."""

from dataclasses import dataclass

from mpmath import mp

from kappa2.auditing.subject import Subject
from kappa2.auditing.tables import wide
from kappa2_problems.errors import InputError

# The decimals are fitted in rationals, at some microseconds an entry, and far more for a GLM.
MAX_ENTRIES = 250_000
MAX_GLM_ENTRIES = 50_000
MAX_COLUMNS = 200


@dataclass(frozen=True)
class Rounding:
    """The exact fit of the floats against that of the decimals."""

    status: str  # "measured"; "exact" if no number was rounded; "floats"; "too large"; or why it has no fit
    error: float | None = None  # as for a solver: the coefficients together, each in units of its column
    worst_error: float | None = None  # of the least accurate one
    rank: int | None = None  # of the decimals
    boundary_rows: int | None = None  # how many the decimals have


def rounding(subject: Subject) -> Rounding:
    design, fit = subject.design, subject.fit
    X = design.numbers.X
    if design.decimals is None:
        return Rounding("floats")
    if X.size > (MAX_ENTRIES if subject.is_linear else MAX_GLM_ENTRIES) or X.shape[1] > MAX_COLUMNS:
        return Rounding("too large")
    numbers = design.decimals()
    if all(exact is None or (exact == stored).all() for exact, stored in zip(numbers, design.numbers, strict=True)):
        return Rounding("exact", 0.0, 0.0, fit.rank)
    try:
        true = subject.fit_of(numbers)
    except InputError as error:
        return Rounding(str(error))
    boundary = None if subject.is_linear else len(true.boundary_rows)
    if true.rank != fit.rank or (boundary is not None and true.boundary_rows != fit.boundary_rows):
        return Rounding("measured", 1.0, 1.0, true.rank, boundary)
    norms = subject.conditioning.relative_norms
    scaled = [
        (wide.mpf(exact) * norm, abs(wide.mpf(exact) - stored) * norm)
        for exact, stored, norm in zip(true.coef, fit.coef, norms, strict=True)
        if mp.isfinite(exact)
    ]
    if not (size := wide.norm([value for value, _ in scaled])):
        return Rounding("measured", None, None, true.rank, boundary)
    worst = max(error / abs(value) for value, error in scaled if value)
    return Rounding(
        "measured", float(wide.norm([error for _, error in scaled]) / size), float(worst), true.rank, boundary
    )
