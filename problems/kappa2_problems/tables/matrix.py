"""X, y and the weights from the values of the factors. formulaic codes the categories."""

import warnings
from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelSpec, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor, Term

from kappa2_problems.errors import InputError
from kappa2_problems.model import Array
from kappa2_problems.tables.design import (
    Numbers,
    check_size,
)
from kappa2_problems.tables.factors import is_factor, levels_of
from kappa2_problems.tables.terms import Model


def check_width(terms: list[Any], values: Mapping[str, Any], rows: int) -> None:
    """Before any dummy is made. A factor counts with all its levels, as they all are built."""

    def width(value: Any) -> int:
        if is_factor(value):
            return len(levels_of(value))
        return len(value) if isinstance(value, dict) else prod(np.shape(value)[1:])

    widths = {text: width(value) for text, value in values.items()}
    sizes = {str(term): prod(widths.get(factor.expr, 1) for factor in term.factors) for term in terms}
    widest = max(sizes, key=lambda term: sizes[term])
    cause = f" The term {widest} makes {sizes[widest]:,} of them. Is an identifier used as a factor?"
    check_size(rows, sum(sizes.values()), cause * (sizes[widest] > 1))


def model_matrix(
    terms: list[Any], values: Mapping[str, Any], rows: int
) -> tuple[Array, list[str], dict[str, list[int]]]:
    def looked_up(factor: Any) -> Any:
        return factor if factor.eval_method.value == "literal" else Factor(factor.expr, eval_method="lookup")

    formula = SimpleFormula([Term(map(looked_up, term.factors)) for term in terms])
    spec = ModelSpec(formula, output="numpy", na_action="ignore")
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            # As when C(g, levels=...) leaves out a level that occurs.
            warnings.filterwarnings("error", ".*categories outside of the nominated levels")
            matrix = spec.get_model_matrix(pd.DataFrame(index=range(rows)), context=values)
            X = np.asarray(matrix, dtype=np.float64)
    except (FormulaicError, ValueError, TypeError, Warning) as error:
        raise InputError(f"The model cannot be built: {error}") from None
    indices = matrix.model_spec.term_indices.items()
    named = {":".join(factor.expr for factor in term.factors): list(at) for term, at in indices if term.degree}
    return X, list(matrix.model_spec.column_names), named


def model_numbers(
    model: Model, X: Array, values: Mapping[str, Any], given: Mapping[str, Array], binomial: bool
) -> tuple[Numbers, list[str]]:
    def vector(text: str) -> Array:
        if not isinstance(values[text], np.ndarray) or values[text].ndim != 1:
            raise InputError(f"{text} must be one column of numbers.{_example(values[text])}")
        return np.asarray(values[text])

    beside = {**given, **{name: vector(text) for name, text in model.beside.items()}}
    first = model.responses[0]
    if len(model.responses) == 2:
        y, trials = proportions(*map(vector, model.responses))
        beside["weights"] = trials * beside.get("weights", 1)
        return Numbers(X, y, **beside), []
    if binomial and is_factor(values[first]) and len(levels := levels_of(values[first])) == 2:
        y = np.asarray(values[first] == levels[1], dtype=np.float64)
        return Numbers(X, y, **beside), [f"In {first}, {levels[1]!r} is a success and {levels[0]!r} a failure."]
    return Numbers(X, vector(first), **beside), []


def proportions(successes: Array, failures: Array) -> tuple[Array, Array]:
    """The share of successes, and the trials."""
    trials = successes + failures
    return successes / np.where(trials == 0, 1, trials), trials


def _example(value: Any) -> str:
    return f" It holds {str(levels_of(value)[0])[:40]!r}." if is_factor(value) else ""
