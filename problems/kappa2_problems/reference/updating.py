"""The exact fit at each checkpoint of a script. The exact Gram matrix updates without error."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from mpmath import mp

from kappa2_problems.exact.data import regression
from kappa2_problems.exact.gram import gram
from kappa2_problems.exact.integers import Exact
from kappa2_problems.exact.proof import Mpf
from kappa2_problems.exact.settings import replay
from kappa2_problems.reference.linear import LinearReference


@dataclass(frozen=True, eq=False)
class Checkpoint:
    updates: int  # steps of the script that changed something before it
    rows: list[int] = field(repr=False)
    columns: list[int]
    whole: LinearReference = field(repr=False)  # of these rows and every column

    @cached_property
    def fit(self) -> LinearReference:
        """Of the rows and the columns that are in."""
        return self.whole.without([j for j in range(self.whole.columns) if j not in self.columns])

    @property
    def coef(self) -> tuple[Mpf, ...]:
        """For every column of X, with zero for those that are out."""
        found = dict(zip(self.columns, self.fit.coef, strict=True))
        return tuple(found.get(j, mp.zero) for j in range(self.whole.columns))


def updating_reference(X: Any, y: Any, script: Any) -> list[Checkpoint]:
    """One checkpoint for each ("fit", []) in a script that starts with no rows and with every column."""
    X, y, _ = regression(X, y)
    total: Exact | None = None
    changed: set[int] = set()  # the rows that are in now and were not at the last checkpoint, or the reverse
    checkpoints: list[Checkpoint] = []
    for at, (action, indices, rows, columns) in enumerate(replay(script, *X.shape)):
        if action.endswith("rows"):
            changed ^= set(indices)
        elif action == "fit":
            if changed:
                listed = np.array(sorted(changed))
                inside = np.array([i in rows for i in listed])
                if inside.any():
                    added = gram(X[listed[inside]], y[listed[inside]])
                    total = added if total is None else total + added
                if total is not None and not inside.all():
                    total -= gram(X[listed[~inside]], y[listed[~inside]])
                changed = set()
            assert total is not None  # `replay` lets no fit of no rows through
            whole = LinearReference(total, len(rows))
            checkpoints.append(Checkpoint(at - len(checkpoints), sorted(rows), sorted(columns), whole))
    return checkpoints
