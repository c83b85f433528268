"""Changes to the data of a problem that leave it a fair problem of its model."""

from dataclasses import replace
from typing import Any

import numpy as np

from kappa2_problems.model import Array, Problem
from kappa2_problems.reference import FAMILIES


def _per_row(value: Any, problem: Problem) -> bool:
    return isinstance(value, np.ndarray) and value.shape == problem.y.shape


def editable(problem: Problem) -> bool:
    """Least squares and GLMs are defined for any data. Other models count on what their families guarantee."""
    return problem.model in FAMILIES and all(np.isscalar(v) or _per_row(v, problem) for v in problem.needs.values())


def edited(problem: Problem, **changes: Any) -> Problem:
    """Without what was worked out for the old data, such as a starting point or a certified answer."""
    offers = {name: value for name, value in problem.offers.items() if isinstance(value, str)}
    return replace(problem, offers=offers, certified=None, **changes)


def without_rows(problem: Problem, rows: range) -> Problem:
    needs = {name: np.delete(v, rows) if _per_row(v, problem) else v for name, v in problem.needs.items()}
    return edited(problem, X=np.delete(problem.X, rows, axis=0), y=np.delete(problem.y, rows), needs=needs)


def without_columns(problem: Problem, columns: range) -> Problem:
    return edited(problem, X=np.delete(problem.X, columns, axis=1))


def arrays(problem: Problem) -> dict[str, Array]:
    return {"X": problem.X, "y": problem.y} | {k: v for k, v in problem.needs.items() if _per_row(v, problem)}


def with_values(problem: Problem, name: str, place: Any, values: Any) -> Problem:
    """With part of one of its `arrays` replaced."""
    array = arrays(problem)[name].copy()
    with np.errstate(over="ignore"):
        array[place] = values
    changes = {name: array} if name in ("X", "y") else {"needs": {**problem.needs, name: array}}
    return edited(problem, **changes)
