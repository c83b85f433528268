"""Forward and backward selection by the change in RSS, in exact rationals, so that a tie is a tie."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq, fmpz

from kappa2_problems.errors import InputError
from kappa2_problems.exact.integers import Exact, to_flint
from kappa2_problems.exact.proof import Mpf
from kappa2_problems.exact.rationals import Rational, mpfs
from kappa2_problems.exact.settings import selection, within_limit
from kappa2_problems.model import Array
from kappa2_problems.reference.balls import objects
from kappa2_problems.reference.linear import LinearReference
from kappa2_problems.reference.updating import Checkpoint


@dataclass(frozen=True, eq=False)
class Tableau:
    """The part of the swept [X y]ᵀ[X y] that belongs to the columns that can still move, with y last.

    Forward it holds the products of their residuals, and backward (XᵀX)⁻¹ and β. Times the determinant of
    the model's XᵀX every entry is an integer, so a step divides exactly (Bareiss's elimination).
    """

    movable: list[int]
    T: Array
    determinant: Any
    unit: Rational
    _next: dict[int, "Tableau"] = field(default_factory=dict)

    @classmethod
    def first(cls, gram: Exact, forward: bool) -> "Tableau":
        p, T, determinant = len(gram.ints) - 1, to_flint(gram.ints[:-1]), fmpz(1)
        if not forward:
            G, right = to_flint(gram.ints[:p, :p]), np.column_stack([np.eye(p, dtype=int), gram.ints[:p, p]])
            determinant = G.det()
            T = (G.solve(to_flint(right)) * determinant).numer_denom()[0]
        return cls(list(range(p)), objects(T.entries()).reshape(p, p + 1), determinant, gram.flint_unit)

    @cached_property
    def rss_changes(self) -> dict[int, Rational]:
        """What adding, or removing, each column does to the RSS. A column that depends on those in cannot enter."""
        rows = zip(self.movable, self.T[:, -1], self.T.diagonal(), strict=True)
        return {j: fmpq(last * last, pivot * self.determinant) * self.unit for j, last, pivot in rows if pivot}

    def after(self, column: int) -> "Tableau":
        if column not in self._next:
            k = self.movable.index(column)
            others = np.delete(self.T, k, axis=0)
            T = (others * self.T[k, k] - np.outer(others[:, k], self.T[k])) // self.determinant
            movable = [j for j in self.movable if j != column]
            self._next[column] = Tableau(movable, np.delete(T, k, axis=1), self.T[k, k], self.unit)
        return self._next[column]


@dataclass(frozen=True, eq=False)
class StepwiseReference:
    coef: tuple[Mpf, ...]  # of the last model, with zero for the columns that are out
    chosen: list[int]  # of those that tie, the first
    rss_changes: tuple[Mpf, ...]
    tied: list[list[int]]  # for each step, every column that is as good
    first: Tableau = field(repr=False)  # from which any other path can be followed


def stepwise_reference(X: Any, y: Any, direction: str, steps: Any) -> StepwiseReference:
    """From no columns, add the one that lowers the RSS most; or from all, remove the one that raises it least."""
    whole = LinearReference.of(X, y)
    p = within_limit("stepwise", whole.columns)
    forward, steps = selection(direction, steps, p)
    if whole.rank < (steps if forward else p):
        raise InputError(f"X has rank {whole.rank}, too low for a model of {steps if forward else p} columns.")
    active = set() if forward else set(range(p))
    first = tableau = Tableau.first(whole.gram, forward)
    tied, changes = [], []
    for _ in range(steps):
        candidates = tableau.rss_changes
        changes.append((max if forward else min)(candidates.values()))
        tied.append([j for j, change in candidates.items() if change == changes[-1]])
        active ^= {tied[-1][0]}
        tableau = tableau.after(tied[-1][0])
    last = Checkpoint(steps, [], sorted(active), whole)
    return StepwiseReference(last.coef, [columns[0] for columns in tied], mpfs(changes), tied, first)
