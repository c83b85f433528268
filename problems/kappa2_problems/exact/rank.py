"""The exact rank of an integer Gram matrix."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq_mat, fmpz, nmod_mat

from kappa2_problems.exact.integers import to_flint
from kappa2_problems.model import Array

FIRST_PRIME = 10**18 + 9  # any prime of one machine word serves


class Span(NamedTuple):
    basis: list[int]  # the columns that do not depend on those before them
    combinations: Any = None  # in rationals, the other columns on the basis, if the proof needed them


def _primes() -> Iterator[int]:
    return (candidate for candidate in range(FIRST_PRIME, 2**62, 2) if fmpz(candidate).is_prime())


def independent_columns(G: Array, at_most: int) -> list[int]:
    return span(to_flint(G), at_most).basis


def span(G: Any, at_most: int) -> Span:
    """Of the columns of G = XᵀWX, an fmpz_mat whose rank cannot exceed `at_most`.

    Columns that are independent modulo a prime are independent. That the others depend on them is
    checked in rationals; if they do not, the prime was unlucky and the next one is tried.
    """
    p = G.nrows()
    if nmod_mat(G, FIRST_PRIME).rank() == p:
        return Span(list(range(p)))
    if G.is_zero():
        return Span([])
    entries = np.fromiter(G.entries(), dtype=object).reshape(p, p)
    for prime in _primes():
        echelon, rank = nmod_mat(G, prime).rref()
        basis = [next(j for j in range(i, p) if int(echelon[i, j])) for i in range(rank)]
        # At the largest rank that there can be, whatever follows the basis depends on it.
        rest = [j for j in range(basis[-1] if rank == at_most else p) if j not in basis]
        if not rest:
            return Span(basis)
        if basis and (combinations := _combinations(entries, basis, rest)) is not None:
            return Span(basis, combinations if rank + len(rest) == p else None)
    raise AssertionError("only finitely many primes divide a minor")


def _combinations(G: Array, basis: list[int], rest: list[int]) -> Any:
    """None unless each of the other columns is a combination of those of the basis that stand before it."""
    cross = fmpq_mat(to_flint(G[np.ix_(basis, rest)]))
    combinations = fmpq_mat(to_flint(G[np.ix_(basis, basis)])).solve(cross, algorithm="dixon")
    explained = cross.transpose() * combinations
    spanned = all(explained[i, i] == G[j, j] for i, j in enumerate(rest))
    later = (combinations[k, i] for i, j in enumerate(rest) for k, column in enumerate(basis) if column > j)
    return combinations if spanned and not any(later) else None
