"""The exact rank of an integer Gram matrix."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from flint import fmpq_mat, fmpz, nmod_mat

from kappa2_problems.exact.integers import to_flint
from kappa2_problems.model import Array

FIRST_PRIME = 10**18 + 9  # any prime of one machine word serves


def _primes() -> Iterator[int]:
    return (candidate for candidate in range(FIRST_PRIME, 2**62, 2) if fmpz(candidate).is_prime())


def independent_columns(G: Array, at_most: int, whole: Any = None) -> list[int]:
    """A largest set of independent columns of G = XᵀWX, whose rank cannot exceed `at_most`.

    Columns that are independent modulo a prime are independent. That the others depend on them is
    checked in rationals; if they do not, the prime was unlucky and the next one is tried. `whole`
    is G in flint, if the caller has it: converting costs more than the test.
    """
    p, whole = len(G), to_flint(G) if whole is None else whole
    if nmod_mat(whole, FIRST_PRIME).rank() == p:
        return list(range(p))
    for prime in _primes():
        echelon, rank = nmod_mat(whole, prime).rref()
        basis = [next(j for j in range(i, p) if int(echelon[i, j])) for i in range(rank)]
        if rank == at_most or _spans(G, basis):
            return basis
    raise AssertionError("only finitely many primes divide a minor")


def _spans(G: Array, basis: list[int]) -> bool:
    """Whether each other column has a zero residual on the basis."""
    rest = [j for j in range(len(G)) if j not in basis]
    if not basis:
        return not G.any()
    cross = fmpq_mat(to_flint(G[np.ix_(basis, rest)]))
    combinations = fmpq_mat(to_flint(G[np.ix_(basis, basis)])).solve(cross)
    explained = cross.transpose() * combinations
    return all(explained[i, i] == G[j, j] for i, j in enumerate(rest))
