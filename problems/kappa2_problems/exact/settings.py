"""What a problem holds beside X and y, checked: penalties, constraints, counts and scripts."""

from collections.abc import Iterator
from fractions import Fraction
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from kappa2_problems.errors import InputError, unknown
from kappa2_problems.exact.data import fraction, numbers
from kappa2_problems.model import Array

ACTIONS = ("add_rows", "drop_rows", "add_columns", "drop_columns", "fit")
DIRECTIONS = ("forward", "backward")
Step: TypeAlias = tuple[str, tuple[int, ...]]  # an action, and the rows or columns of X that it concerns
FIT: Step = ("fit", ())
# These references take an exact solve at each step, or the roots of a polynomial with huge coefficients.
MOST_COLUMNS = {"lasso": 200, "huber": 100, "pcr": 60, "stepwise": 60}


def within_limit(model: str, p: int) -> int:
    if p > MOST_COLUMNS[model]:
        raise InputError(f"X has {p:,} columns; the limit for a {model} reference is {MOST_COLUMNS[model]}.")
    return p


def size(name: str, value: Any, zero: bool = False) -> Fraction:
    """One positive number, exactly. `zero` allows 0 too."""
    array = numbers(name, value)
    if array.shape:
        raise InputError(f"{name} must be one number, but its shape is {array.shape}.")
    exact = fraction(array[()])
    if exact < 0 or not (exact or zero):
        raise InputError(f"{name} must be {'zero or ' * zero}positive, not {value}.")
    return exact


def count(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high}, not {value!r}.")
    return int(value)


def constraints(C: Any, d: Any, p: int) -> tuple[Array, Array]:
    """C and d of Cβ = d. One constraint may be given as a vector and a number."""
    C, d = np.atleast_2d(numbers("C", C)), numbers("d", d)
    if C.shape[1:] != (p,) or not len(C):
        raise InputError(f"C must have one or more rows of {p} columns, as X has, but its shape is {C.shape}.")
    if d.size != len(C):
        raise InputError(f"d must have one value for each of the {len(C)} rows of C, but its shape is {d.shape}.")
    return C, d.reshape(-1)


def selection(direction: Any, steps: Any, p: int) -> tuple[bool, int]:
    """Whether a stepwise selection goes forward, and its number of steps. It leaves at least one column."""
    if direction not in DIRECTIONS:
        raise unknown("direction", direction, DIRECTIONS)
    forward = direction == "forward"
    return forward, count("steps", steps, 0 + forward, p - 1 + forward)


def replay(script: Any, n: int, p: int) -> Iterator[tuple[str, list[int], set[int], set[int]]]:
    """Each step, checked, with the rows and the columns that are in after it. The sets change in place.

    A script starts with no rows and with every column.
    """
    rows: set[int] = set()
    columns = set(range(p))
    fitted = False
    for at, step in enumerate(script):
        try:
            action, listed = step
            indices = list(listed)
        except (TypeError, ValueError):
            raise InputError(f"Step {at} of the script must be a pair like ('add_rows', [0, 1]).") from None
        if action not in ACTIONS:
            raise unknown(f"action in step {at}", action, ACTIONS)
        if action == "fit":
            if not rows or not columns:
                raise InputError(f"Step {at} of the script fits no {'columns' if rows else 'rows'}.")
            fitted = True
        else:
            noun, present, limit = ("row", rows, n) if action.endswith("rows") else ("column", columns, p)
            adding = action.startswith("add")
            for index in indices:
                if (count(f"A {noun} in step {at}", index, 0, limit - 1) in present) == adding:
                    state = "in already" if adding else "not in"
                    raise InputError(f"Step {at} of the script cannot {action[:-1]} {index}: it is {state}.")
                present ^= {int(index)}
        if indices or action == "fit":
            yield action, indices, rows, columns
    if not fitted:
        raise InputError("The script has no step ('fit', []), so there is nothing to return.")
