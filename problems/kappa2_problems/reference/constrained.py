"""Least squares under Cβ = d, from the exact system [XᵀX Cᵀ; C 0] [β; μ] = [Xᵀy; d]."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from flint import fmpq_mat

from kappa2_problems.errors import InputError
from kappa2_problems.exact.integers import Exact, side_by_side
from kappa2_problems.exact.proof import Mpf, prove, to_mpf
from kappa2_problems.exact.rank import independent_columns
from kappa2_problems.exact.rationals import Matrix, matrix_of
from kappa2_problems.exact.settings import constraints
from kappa2_problems.reference.linear import LinearReference


@dataclass(frozen=True, eq=False)
class ConstrainedReference:
    coef: tuple[Mpf, ...]
    rss: Mpf
    kept: list[int]  # independent rows of C, which imply the others
    multipliers: tuple[Mpf, ...]  # μ of those rows: Xᵀ(y − Xβ) = Cᵀμ
    system: Matrix = field(repr=False)


def constrained_reference(X: Any, y: Any, C: Any, d: Any) -> ConstrainedReference:
    """The exact minimiser of ‖y − Xβ‖ subject to Cβ = d. Redundant constraints are allowed."""
    free = LinearReference.of(X, y)
    p = free.columns
    given = side_by_side(*map(Exact.of, constraints(C, d, p)))
    kept = _independent_rows(given.ints[:, :p])
    if extra := [i for i in _independent_rows(given.ints) if i not in kept]:
        raise InputError(
            f"The constraints are inconsistent: no β satisfies Cβ = d. Row {extra[0]} of C is zero or a "
            "combination of other rows, but its d is not the same combination."
        )
    rows = given.ints[kept]
    if (rank := len(independent_columns(free.gram.ints[:p, :p] + rows[:, :p].T @ rows[:, :p], p))) < p:
        raise InputError(f"The solution is not unique: X and C together have rank {rank}, with {p} columns.")

    G, bound = (np.array(matrix_of(part).entries()).reshape(-1, p + 1) for part in (free.gram, given[kept]))
    zeros = np.zeros((len(kept),) * 2, dtype=object)
    system = fmpq_mat(np.block([[G[:p, :p], bound[:, :p].T], [bound[:, :p], zeros]]).tolist())
    right = fmpq_mat([[value] for value in (*G[:p, p], *bound[:, p])])

    def solved(matrix: Any) -> list[Any]:
        solution, total = matrix(system).solve(matrix(right)), matrix([[G[p, p]]])
        return [*solution.entries(), (total - matrix(right).transpose() * solution)[0, 0], total[0, 0]]

    *values, rss, _ = map(to_mpf, prove(solved))
    return ConstrainedReference(tuple(values[:p]), rss, kept, tuple(values[p:]), system)


def _independent_rows(ints: Any) -> list[int]:
    return independent_columns(ints @ ints.T, at_most=ints.shape[1])
