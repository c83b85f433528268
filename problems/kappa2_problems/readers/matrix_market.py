"""Matrix Market pairs: NAME.mtx holds X, and NAME_rhs1.mtx, NAME_rhs.mtx or NAME_b.mtx beside it holds y."""

import re
from inspect import signature
from itertools import islice
from pathlib import Path

import numpy as np

from kappa2_problems.errors import InputError
from kappa2_problems.model import Array, Problem
from kappa2_problems.readers import NotAProblemError, Reader, check_shape

RIGHT_SIDES = ("_rhs1", "_rhs", "_b")  # as the Matrix Market and SuiteSparse collections name them
WHOLE, REAL = r"[+-]?\d+", r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"


def read_matrix_market(path: Path) -> Problem:
    if matrix := _matrix_of(path):
        raise InputError(f"this is the right-hand side of {matrix.name}. Name that file instead.")
    sides = [side for ending in RIGHT_SIDES if (side := path.with_stem(path.stem + ending)).is_file()]
    if not sides:
        raise NotAProblemError(f"it has no right-hand side beside it, such as {path.stem}_rhs1{path.suffix}.")
    if len(sides) > 1:
        raise InputError(f"both {sides[0].name} and {sides[1].name} could be its right-hand side. Keep one.")
    X, y = _dense(path), _dense(sides[0])
    if y.shape not in ((len(X), 1), (1, len(X))):
        raise InputError(f"{sides[0].name} must be one column of {len(X)} rows, but it is {y.shape[0]} × {y.shape[1]}.")
    return Problem(X, y.ravel())


def _matrix_of(path: Path) -> Path | None:
    stem = re.sub(r"(?<=.)_(rhs\d*|b)$", "", path.stem)
    return path.with_stem(stem) if stem != path.stem and path.with_stem(stem).is_file() else None


def _dense(path: Path) -> Array:
    from scipy.io import mminfo, mmread

    try:
        rows, columns, entries, layout, kind, _ = mminfo(path)
        check_shape(path.name, (rows, columns))
        if kind == "complex" or not 0 < rows * columns >= entries:
            raise InputError(
                f"{path.name} declares {entries:,} {kind} entries in {rows:,} × {columns:,}: no real matrix."
            )
        _check_entries(path, layout, kind)
        # SciPy 1.15 added the choice, and 1.18 warns unless it is made.
        matrix = mmread(path, spmatrix=False) if "spmatrix" in signature(mmread).parameters else mmread(path)
    except InputError:
        raise
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path.name} is not a sound Matrix Market file: {error}") from None
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, dtype=np.float64)


def _check_entries(path: Path, layout: str, kind: str) -> None:
    """SciPy reads as much of a line as it can and passes over the rest: 1,5 and 1.5D+03 would lose their ends."""
    fields = [r"\d+", r"\d+"] * (layout == "coordinate") + [WHOLE if kind == "integer" else REAL] * (kind != "pattern")
    entry = re.compile(r"\s+".join(fields))
    with path.open(encoding="utf-8", errors="replace") as stream:
        lines = ((number, line.strip()) for number, line in enumerate(stream, start=1))
        for number, line in islice(((n, line) for n, line in lines if line and line[0] != "%"), 1, None):
            if not entry.fullmatch(line):
                raise InputError(f"line {number} of {path.name} has {line[:60]!r}, which is not one {kind} entry.")


MATRIX_MARKET = Reader("matrix-market", (".mtx",), read_matrix_market, lambda path: _matrix_of(path) is not None)
