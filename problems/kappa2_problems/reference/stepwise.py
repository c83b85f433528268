"""Forward and backward selection by the change in RSS, in exact rationals, so that a tie is a tie."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from flint import fmpq

from kappa2_problems.errors import InputError
from kappa2_problems.exact.integers import Exact
from kappa2_problems.exact.proof import Mpf
from kappa2_problems.exact.rationals import Rational, block, mpfs
from kappa2_problems.exact.settings import selection, within_limit
from kappa2_problems.reference.linear import LinearReference
from kappa2_problems.reference.updating import Checkpoint


@dataclass(frozen=True, eq=False)
class StepwiseReference:
    coef: tuple[Mpf, ...]  # of the last model, with zero for the columns that are out
    chosen: list[int]  # of those that tie, the first
    rss_changes: tuple[Mpf, ...]
    tied: list[list[int]]  # for each step, every column that is as good


def stepwise_reference(X: Any, y: Any, direction: str, steps: Any) -> StepwiseReference:
    """From no columns, add the one that lowers the RSS most; or from all, remove the one that raises it least."""
    whole = LinearReference.of(X, y)
    p = within_limit("stepwise", whole.columns)
    forward, steps = selection(direction, steps, p)
    if whole.rank < (steps if forward else p):
        raise InputError(f"X has rank {whole.rank}, too low for a model of {steps if forward else p} columns.")
    active = set() if forward else set(range(p))
    tied, changes = [], []
    for _ in range(steps):
        candidates = rss_changes(whole.gram, active, forward)
        changes.append((max if forward else min)(candidates.values()))
        tied.append([j for j, change in candidates.items() if change == changes[-1]])
        active ^= {tied[-1][0]}
    last = Checkpoint(steps, [], sorted(active), whole)
    return StepwiseReference(last.coef, [columns[0] for columns in tied], mpfs(changes), tied)


def rss_changes(gram: Exact, active: Collection[int], forward: bool) -> dict[int, Rational]:
    """What adding, or removing, each column does to the RSS. A column that depends on those in cannot enter."""
    inside, p = sorted(active), len(gram.ints) - 1
    inverse = block(gram, inside, inside).inv()
    if not forward:
        coef = inverse * block(gram, inside, [p])
        return {j: coef[at, 0] ** 2 / inverse[at, at] for at, j in enumerate(inside)}
    rest = [j for j in range(p + 1) if j not in active]
    cross = block(gram, inside, rest)
    left = block(gram, rest, rest) - cross.transpose() * inverse * cross
    last = len(rest) - 1
    return {j: fmpq(left[at, last] ** 2 / left[at, at]) for at, j in enumerate(rest[:-1]) if left[at, at]}
