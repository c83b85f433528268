"""Products with X in balls. The zeros of a factor's dummy columns cost nothing."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from flint import arb, arb_mat, fmpq

from kappa2_problems.model import Array
from kappa2_problems.reference.balls import objects

BLOCK_COST = 50  # handling one more block takes about as long as this many entries

_from_float = np.frompyfunc(arb, 1, 1)


def balls(values: Array) -> Array:
    """Floats exactly, and Fractions at the current precision."""
    if values.dtype != object:
        return np.asarray(_from_float(values))
    exact = (fmpq(v.numerator, v.denominator) if isinstance(v, Fraction) else v for v in values.flat)
    return np.array([arb(value) for value in exact]).reshape(values.shape)


def matrix(values: Array) -> Any:
    """An array of balls as an arb_mat; a vector becomes a column."""
    return arb_mat(len(values), values.shape[1] if values.ndim == 2 else 1, values.ravel().tolist())


def vector(entries: Any) -> Array:
    return objects(entries.entries())


def table(entries: Any) -> Array:
    return vector(entries).reshape(entries.nrows(), entries.ncols())


class Block(NamedTuple):
    """Rows of X that are zero outside these columns."""

    rows: Array
    columns: Array
    values: Array
    transposed: Any  # the values, as an arb_mat


class BallDesign:
    def __init__(self, X: Array) -> None:
        self.n, self.p = X.shape
        self.blocks = []
        for rows, columns in _patterns(X != 0):
            values = balls(X[np.ix_(rows, columns)])
            self.blocks.append(Block(rows, columns, values, matrix(values.T)))

    def times(self, beta: Array) -> Array:
        eta = np.empty(self.n, dtype=object)
        for rows, columns, _, transposed in self.blocks:
            eta[rows] = vector(matrix(beta[None, columns]) * transposed)
        return eta

    def transposed_times(self, v: Array) -> Array:
        total = np.full(self.p, arb(0))
        for rows, columns, _, transposed in self.blocks:
            total[columns] += vector(transposed * matrix(v[rows]))
        return total

    def gram(self, weights: Array) -> Any:
        total = np.full((self.p, self.p), arb(0))
        for rows, columns, values, transposed in self.blocks:
            total[columns[:, None], columns] += table(transposed * matrix(values * weights[rows, None]))
        return matrix(total)


def _patterns(nonzero: Array) -> list[tuple[Array, Array]]:
    """The rows that share each pattern of zeros, with their other columns; or all of X, if that is less work."""
    if nonzero.sum() < nonzero.size / 2:
        groups: dict[bytes, list[int]] = {}
        for i, row in enumerate(nonzero):
            groups.setdefault(row.tobytes(), []).append(i)
        found = [(np.array(rows), np.flatnonzero(nonzero[rows[0]])) for rows in groups.values()]
        if sum(BLOCK_COST + len(columns) ** 2 for _, columns in found) < nonzero.size:
            return found
    return [(np.arange(len(nonzero)), np.arange(nonzero.shape[1]))]
