"""Givens QR: each plane rotation of two rows zeroes one entry.

It takes 3np² − p³ flops and is columnwise backward stable, like Householder QR. Rows are paired
off as in a tournament, so that a round is one array operation and a column needs log₂ n rounds.
"""

import numpy as np

from kappa2.algorithms.base import algorithm, augmented, from_triangle, solve_factored
from kappa2.algorithms.householder import GROUP
from kappa2.algorithms.inference import Factored
from kappa2_problems.model import Array


def eliminate(rows: Array, losers: Array) -> Array:
    """Rotate until one row alone has a nonzero first entry, and return it.

    `rows` holds a row of the matrix in each of its columns. The other rows go to `losers`, without
    their leading zero. Read as a complex number a + ib, a pair of rows is rotated by multiplying
    it by c − is.
    """
    complex_type = np.result_type(rows.dtype, np.complex64)
    done = 0
    while (count := rows.shape[1]) > 1:
        half = count // 2
        pairs = rows[:, : 2 * half].view(complex_type)
        radius = np.abs(pairs[0])
        zero = radius == 0
        turn = np.conj(pairs[0]) + zero  # where both entries are zero already, do not turn
        turn.real /= radius + zero
        turn.imag /= radius + zero
        pairs *= turn
        losers[:, done : done + half] = pairs[1:].imag
        done += half
        rows = rows[:, ::2].copy()  # the winners, and the odd row that had no partner
    return rows[:, 0]


@algorithm("givens", GROUP)
def givens(X: Array, y: Array) -> Factored:
    """Givens rotations on [X y]."""
    n, p = X.shape
    rows = augmented(X, y).T
    spaces = rows.reshape(-1), np.empty(rows.size, dtype=X.dtype)
    R = np.zeros((p, p + 1), dtype=X.dtype)
    for j in range(p):
        losers = spaces[(j + 1) % 2][: (p - j) * (n - j - 1)].reshape(p - j, n - j - 1)
        R[j, j:] = eliminate(rows, losers)
        rows = losers
    return from_triangle(solve_factored(R[:, :p], R[:, p], n), R[:, :p], R[:, p], rss=lambda: rows[0] @ rows[0])
