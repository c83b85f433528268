"""A design from a table and a formula."""

from collections.abc import Iterable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from kappa2_problems.exact.data import per_row
from kappa2_problems.model import Array
from kappa2_problems.tables.columns import Column, read_column
from kappa2_problems.tables.decimals import decimal_blocks
from kappa2_problems.tables.design import Change, Design, FileOptions, complete_rows, require_same_index
from kappa2_problems.tables.expressions import Expression
from kappa2_problems.tables.factors import check_counts, check_finite, describe, evaluate, is_factor
from kappa2_problems.tables.files import from_frame, read_table
from kappa2_problems.tables.matrix import check_width, model_matrix, model_numbers
from kappa2_problems.tables.table import Table
from kappa2_problems.tables.terms import Model, idle_powers, parse_model, wanted_by


def from_formula(
    data: Any,
    formula: str,
    weights: Any = None,
    offset: Any = None,
    binomial: bool = False,
    options: FileOptions | None = None,
) -> Design:
    """`data` is a path or a data frame. `weights` and `offset` are columns, expressions or arrays."""
    extras = {name: value for name, value in {"weights": weights, "offset": offset}.items() if value is not None}
    named = {name: value for name, value in extras.items() if isinstance(value, str)}
    wanted = wanted_by(formula, named.values())
    is_file = isinstance(data, str | PathLike)
    table = read_table(Path(data), wanted, options or FileOptions()) if is_file else from_frame(data, wanted)
    model = parse_model(formula, table, named, binomial)
    columns = _columns(table, model.expressions.values())
    require_same_index(data, extras)
    arrays = {name: per_row(name, value, len(table.lines)) for name, value in extras.items() if name not in named}
    missing = {name: column.values.isna().to_numpy() for name, column in columns.items()}
    kept, dropped = complete_rows(missing, len(table.lines))
    given = {name: values[kept].astype(np.float64) for name, values in arrays.items()}
    rows = np.flatnonzero(kept)
    series = {name: _rows(column.values, kept) for name, column in columns.items()}

    def place(row: int) -> str:
        return table.place(rows[row])

    values = evaluate(model, series, len(rows), place)
    check_width(model.terms, values, len(rows))
    X, names, terms = model_matrix(model.terms, values, len(rows))
    numbers, notes = model_numbers(model, X, values, given, binomial)
    for name, column in zip(names, X.T, strict=True) if not np.isfinite(X).all() else ():
        check_finite(name, column, place)
    check_counts(model, values, place)

    def changed(changes: Mapping[str, Change]) -> Array:
        moved = {name: (series[name] - shift) / unit for name, (shift, unit) in changes.items()}
        return model_matrix(model.terms, evaluate(model, series | moved, len(rows), place), len(rows))[0]

    used = dict.fromkeys(factor.expr for term in model.terms for factor in term.factors)
    factors = [note for text in used if is_factor(values.get(text)) for note in describe(text, values[text])]
    read = [*table.notes, *(note for column in columns.values() for note in column.notes)]
    notes = [*read, *dropped, *_unlabelled_totals(table, columns), *factors, *idle_powers(formula), *notes]
    variables = {name: series[name].to_numpy() for name in _variables(model, used) if not is_factor(series[name])}
    response = " + ".join(model.responses)
    spelled = any(column.text is not None for column in columns.values())
    decimals = partial(decimal_blocks, model, columns, values, kept, numbers, given) if spelled else None
    return Design(numbers, response, names, terms, kept, notes, place, variables, changed, decimals)


def _columns(table: Table, expressions: Iterable[Expression]) -> dict[str, Column]:
    """A column may hold anything if every use of it is inside C()."""
    categorical: dict[str, bool] = {}
    for expression in expressions:
        for name in expression.names.values():
            categorical[name] = categorical.get(name, True) and name in expression.categorical
    positions = {name: table.position(name) for name in categorical}
    return {name: read_column(table, at, categorical[name]) for name, at in positions.items()}


def _rows(series: Any, kept: Array) -> Any:
    series = series if kept.all() else series[kept].reset_index(drop=True)
    return series.cat.remove_unused_categories() if is_factor(series) else series


def _variables(model: Model, predictors: Iterable[str]) -> list[str]:
    expressions = [model.expressions[text] for text in predictors if text in model.expressions]
    fixed = {name for each in expressions if not each.is_arithmetic for name in each.names.values()}
    return list(dict.fromkeys(name for each in expressions for name in each.names.values() if name not in fixed))


def _unlabelled_totals(table: Table, columns: Mapping[str, Column]) -> list[str]:
    numeric = [column.values.to_numpy() for column in columns.values() if not is_factor(column.values)]
    with np.errstate(all="ignore"):
        sums = [values[-1] and np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-6, atol=0) for values in numeric]
    warning = f"Warning: {table.place(-1)} is the sum of the rows above it. If it holds totals, remove it."
    return [warning] * (len(sums) > 1 and all(sums))
