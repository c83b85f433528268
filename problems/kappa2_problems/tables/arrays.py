"""A design from X and y as they are. X holds the intercept column, if there is one."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kappa2_problems.errors import InputError
from kappa2_problems.exact.data import one_a_row
from kappa2_problems.model import Array
from kappa2_problems.tables.design import Change, Design, Numbers, check_size, complete_rows, require_same_index


def from_arrays(X: Any, y: Any, weights: Any = None, offset: Any = None) -> Design:
    given = {"y": y, "weights": weights, "offset": offset}
    require_same_index(X, given)
    labels = getattr(X, "columns", None)
    if len(getattr(X, "shape", ())) == 2:
        check_size(*X.shape)  # before a sparse matrix is filled in
    X = _floats("X", X.toarray() if hasattr(X, "toarray") else X)
    if X.ndim != 2 or not X.shape[1]:
        raise InputError(f"X must have two dimensions, rows by columns, but its shape is {X.shape}.")
    check_size(*X.shape)
    vectors = {
        name: one_a_row(name, _floats(name, values), len(X)) for name, values in given.items() if values is not None
    }
    missing = {"X": np.isnan(X).any(axis=1)} | {name: np.isnan(values) for name, values in vectors.items()}
    kept, notes = complete_rows(missing, len(X))
    numbers = Numbers(X[kept], **{name: values[kept] for name, values in vectors.items()})
    ones = next(iter(np.flatnonzero((numbers.X == 1).all(axis=0))), None)
    columns = ["Intercept" if j == ones else f"x{j}" for j in range(X.shape[1])]
    if labels is not None and len(set(map(str, labels))) == len(columns):
        columns = list(map(str, labels))
    terms = {name: [j] for j, name in enumerate(columns) if j != ones}

    def changed(changes: Mapping[str, Change]) -> Array:
        shifts, units = np.array([changes.get(name, Change()) for name in columns]).T
        return np.asarray((numbers.X - shifts) / units)

    variables = {name: numbers.X[:, j] for name, (j,) in terms.items()}
    return Design(
        numbers, "y", columns, terms, kept, notes, lambda row: f"row {np.flatnonzero(kept)[row]}", variables, changed
    )


def _floats(name: str, values: Any) -> Array:
    try:
        if np.iscomplexobj(values):
            raise TypeError("it holds complex ones")
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from None
