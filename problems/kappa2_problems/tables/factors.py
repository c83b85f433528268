"""The values of a formula's factors: numbers, categories or a basis.

They are evaluated here, not by formulaic, so that the size of the model is known before it is built.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from kappa2_problems.errors import InputError
from kappa2_problems.exact.data import EXACT_INTEGERS
from kappa2_problems.model import Array
from kappa2_problems.tables.expressions import Expression
from kappa2_problems.tables.table import fold
from kappa2_problems.tables.terms import Model

LEVELS_SHOWN = 6


def evaluate(model: Model, series: Mapping[str, Any], rows: int, place: Callable[[int], str]) -> dict[str, Any]:
    values = {}
    for text, expression in model.expressions.items():

        def column(name: str, expression: Expression = expression) -> Any:
            x = series[name]
            coded = name in expression.categorical and not is_factor(x)
            # So that a level is called 2, not 2.0.
            return x.astype(np.int64) if coded and (x % 1 == 0).all() and x.abs().max() < EXACT_INTEGERS else x

        values[text] = value = expression.evaluate(column)
        if not isinstance(value, dict) and np.shape(value)[:1] != (rows,):
            raise InputError(f"{text} does not give one value for each row.")
        if is_factor(value):
            # formulaic keeps such keys for itself, and would leave the level out without a word.
            if hidden := next((level for level in levels_of(value) if str(level).startswith("__")), None):
                raise InputError(f"{text} has the level {hidden!r}, but a level cannot start with two underscores.")
        elif is_number(value):
            if np.iscomplexobj(value):
                raise InputError(f"{text} gives complex numbers.")
            values[text] = np.asarray(value, dtype=np.float64)
            check_finite(text, values[text], place)
    return values


def is_factor(value: Any) -> bool:
    declared = getattr(value, "__formulaic_metadata__", None)
    if declared is not None and declared.kind.value == "categorical":
        return True
    return isinstance(value, pd.Series) and not pd.api.types.is_numeric_dtype(value.dtype)


def is_number(value: Any) -> bool:
    """Whether a factor is one numeric column, as opposed to categories or a basis."""
    return value is not None and not isinstance(value, dict) and not is_factor(value) and np.ndim(value) == 1


def levels_of(value: Any) -> Any:
    return pd.Categorical(getattr(value, "__wrapped__", value)).categories


def describe(text: str, value: Any) -> Iterator[str]:
    levels = levels_of(value).tolist()
    shown = ", ".join(repr(level)[:40] for level in levels[:LEVELS_SHOWN]) + ", …" * (len(levels) > LEVELS_SHOWN)
    yield f"{text} is a factor with {len(levels):,} level{'s' * (len(levels) > 1)}: {shown}."
    seen: dict[str, str] = {}
    for level in (level for level in levels if isinstance(level, str)):
        if (first := seen.setdefault(fold(level).rstrip("."), level)) != level:
            yield f"Warning: in {text}, {first[:40]!r} and {level[:40]!r} are two levels. Is one misspelt?"
            return


def check_finite(name: str, values: Array, place: Callable[[int], str]) -> None:
    if (bad := np.flatnonzero(~np.isfinite(values))).size:
        raise InputError(f"{name} is {values[bad[0]]} on {place(int(bad[0]))}, but every value must be finite.")


def check_counts(model: Model, values: Mapping[str, Any], place: Callable[[int], str]) -> None:
    counts = model.responses if len(model.responses) == 2 else []
    for text in filter(None, [*counts, model.beside.get("weights")]):
        if (bad := np.flatnonzero(values[text] < 0)).size:
            raise InputError(f"{text} is {values[text][bad[0]]:g} on {place(int(bad[0]))}, but it cannot be negative.")
