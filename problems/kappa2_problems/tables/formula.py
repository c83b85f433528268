"""A design from a table and a formula. formulaic parses the formula and codes the factors.

The factors are evaluated here first, so that the size of the model is known before it is built.
"""

import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from math import prod
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.algos import tokenize
from formulaic.parser.types import Factor, Term

from kappa2_problems.errors import InputError
from kappa2_problems.exact.data import EXACT_INTEGERS, per_row
from kappa2_problems.model import Array
from kappa2_problems.tables.columns import Column, read_column
from kappa2_problems.tables.design import (
    Change,
    Design,
    FileOptions,
    Numbers,
    check_size,
    complete_rows,
    require_same_index,
)
from kappa2_problems.tables.expressions import Expression, column_expression, python_expression
from kappa2_problems.tables.files import from_frame, read_table
from kappa2_problems.tables.table import Table, Wanted

LEVELS_SHOWN = 6
MAX_EXPANSION = 200_000  # some seconds of parsing, and far more terms than a model may have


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
    wanted = _wanted(formula, named.values())
    is_file = isinstance(data, str | PathLike)
    table = read_table(Path(data), wanted, options or FileOptions()) if is_file else from_frame(data, wanted)
    beside = {name: _beside(table, text) for name, text in named.items()}
    model = _parse(formula, table, beside, binomial)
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

    values = _evaluate(model, series, len(rows), place)
    _check_width(model.terms, values, len(rows))
    X, names, terms = _matrix(model.terms, values, len(rows))
    numbers, notes = _numbers(model, X, values, given, binomial)
    for name, column in zip(names, X.T, strict=True) if not np.isfinite(X).all() else ():
        _check_finite(name, column, place)
    _check_counts(model, values, place)

    def changed(changes: Mapping[str, Change]) -> Array:
        moved = {name: (series[name] - shift) / unit for name, (shift, unit) in changes.items()}
        return _matrix(model.terms, _evaluate(model, series | moved, len(rows), place), len(rows))[0]

    def decimals() -> Numbers:
        exact = values | _fractions(model, columns, values, kept)
        return _numbers(model, _exact_matrix(model.terms, exact, len(X)), exact, given, binomial)[0]

    used = dict.fromkeys(factor.expr for term in model.terms for factor in term.factors)
    factors = [_describe(text, values[text]) for text in used if _is_factor(values.get(text))]
    spelled = any(column.text is not None for column in columns.values())
    notes = [*table.notes, *dropped, *_unlabelled_totals(table, columns), *factors, *_idle_powers(formula), *notes]
    variables = {name: series[name].to_numpy() for name in _variables(model, used) if not _is_factor(series[name])}
    response = " + ".join(model.responses)
    return Design(
        numbers, response, names, terms, kept, notes, place, variables, changed, decimals if spelled else None
    )


@dataclass(frozen=True)
class _Model:
    responses: list[str]  # y; or successes and failures
    terms: list[Any]
    beside: dict[str, str]  # weights and offset
    expressions: dict[str, Expression]  # by their text, which is what the fields above hold


def _wanted(formula: str, beside: Iterable[str]) -> Wanted:
    if "~" not in formula:
        raise InputError(f"The formula {formula!r} has no response. Write it as in 'y ~ x1 + C(g)'.")
    tokens = _guarded(formula, lambda: [(token.kind.value, token.token) for token in tokenize(formula)])
    names = [text for kind, text in tokens if kind == "name"]
    for text in (text for kind, text in tokens if kind == "python"):
        names += python_expression(text, lambda _: True).names.values()
    for text in beside:
        names.append(text)
        with suppress(InputError):  # a name with spaces is no expression
            names += python_expression(text, lambda _: True).names.values()
    return Wanted(names, everything=("value", ".") in tokens)


def _guarded(formula: str, parse: Callable[[], Any]) -> Any:
    try:
        return parse()
    except (FormulaicError, SyntaxError, RecursionError) as error:
        cause = str(error).partition("\n")[0]
        hint = " A name with spaces goes in `backticks`." * cause.startswith("Missing operator")
        raise InputError(f"The formula {formula!r} cannot be read: {cause}{hint}") from None


def _python(table: Table, text: str) -> Expression:
    # Only in lower case is a builtin such as `id` matched loosely: C(g, Sum) must not find a column `sum`.
    return python_expression(
        text, lambda name: name in table.header or (name.islower() and table.find(name) is not None)
    )


def _beside(table: Table, text: str) -> Expression:
    computed = table.find(text) is None and re.search(r"[(`*/+]", text)
    return _python(table, text) if computed else column_expression(text)


def _parse(formula: str, table: Table, beside: Mapping[str, Expression], binomial: bool) -> _Model:
    # The dot stands for the columns in the formula's own spelling, so that `. - x` removes a column X.
    spelling = {table.position(token.token): token.token for token in tokenize(formula) if token.kind.value == "name"}
    left = _wanted(formula.partition("~")[0] + "~", []).names
    taken = {table.find(name) for name in (*left, *(name for each in beside.values() for name in each.names.values()))}
    rest = [spelling.get(at, table.header[at]) for at in table.columns if at not in taken]
    if _expansion(_guarded(formula, lambda: DefaultFormulaParser().get_ast(formula)), len(rest)) > MAX_EXPANSION:
        raise InputError(
            f"The formula {formula!r} expands to more than the limit of {MAX_EXPANSION:,} products of terms."
        )
    parsed = _guarded(formula, lambda: Formula.from_spec(formula, context={"__formulaic_variables_available__": rest}))
    lhs, rhs = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
    if not isinstance(lhs, SimpleFormula) or not isinstance(rhs, SimpleFormula):
        raise InputError(f"The formula {formula!r} must be one model, as in 'y ~ x1 + C(g)', with no '|' in it.")
    if not 1 <= len(lhs) <= 1 + binomial or any(term.degree != 1 or len(term.factors) != 1 for term in lhs):
        raise InputError("The left of ~ must be one response or, for the binomial family, 'successes + failures'.")
    if not len(rhs):
        raise InputError(f"The formula {formula!r} leaves no column to fit.")
    expressions = {each.text: each for each in beside.values()}
    for factor in (factor for term in (*lhs, *rhs) for factor in term.factors):
        if factor.eval_method.value != "literal":
            is_code = factor.eval_method.value == "python"
            expressions[factor.expr] = _python(table, factor.expr) if is_code else column_expression(factor.expr)
    responses = [term.factors[0].expr for term in lhs]
    return _Model(responses, list(rhs), {name: each.text for name, each in beside.items()}, expressions)


def _expansion(tree: Any, others: int) -> int:
    """How many products the parser forms before it removes the repeats, when the dot stands for `others` terms."""
    total, pending = 0, [tree]
    while pending:  # a long sum is a deep tree
        node = pending.pop()
        symbol = node.operator.symbol if hasattr(node, "operator") else None
        if symbol in ("*", ":", "**", "^"):
            left, right = (_expansion(each, others) for each in node.args)
            power = str(getattr(node.args[1], "token", ""))
            powered = left ** min(int(power), MAX_EXPANSION.bit_length()) if power.isdecimal() else left
            total += {"*": left * right + left + right, ":": left * right}.get(symbol, powered)
        elif symbol in (None, "."):
            total += others if symbol else 1
        else:
            pending += node.args
    return total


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
    return series.cat.remove_unused_categories() if _is_factor(series) else series


def _variables(model: _Model, predictors: Iterable[str]) -> list[str]:
    expressions = [model.expressions[text] for text in predictors if text in model.expressions]
    fixed = {name for each in expressions if not each.is_arithmetic for name in each.names.values()}
    return list(dict.fromkeys(name for each in expressions for name in each.names.values() if name not in fixed))


def _evaluate(model: _Model, series: Mapping[str, Any], rows: int, place: Callable[[int], str]) -> dict[str, Any]:
    values = {}
    for text, expression in model.expressions.items():

        def column(name: str, expression: Expression = expression) -> Any:
            x = series[name]
            coded = name in expression.categorical and not _is_factor(x)
            # So that a level is called 2, not 2.0.
            return x.astype(np.int64) if coded and (x % 1 == 0).all() and x.abs().max() < EXACT_INTEGERS else x

        values[text] = value = expression.evaluate(column)
        if not isinstance(value, dict) and np.shape(value)[:1] != (rows,):
            raise InputError(f"{text} does not give one value for each row.")
        if _is_factor(value):
            # formulaic keeps such keys for itself, and would leave the level out without a word.
            if hidden := next((level for level in _levels(value) if str(level).startswith("__")), None):
                raise InputError(f"{text} has the level {hidden!r}, but a level cannot start with two underscores.")
        elif _is_number(value):
            if np.iscomplexobj(value):
                raise InputError(f"{text} gives complex numbers.")
            values[text] = np.asarray(value, dtype=np.float64)
            _check_finite(text, values[text], place)
    return values


def _is_factor(value: Any) -> bool:
    declared = getattr(value, "__formulaic_metadata__", None)
    if declared is not None and declared.kind.value == "categorical":
        return True
    return isinstance(value, pd.Series) and not pd.api.types.is_numeric_dtype(value.dtype)


def _is_number(value: Any) -> bool:
    """Whether a factor is one numeric column, as opposed to categories or a basis."""
    return value is not None and not isinstance(value, dict) and not _is_factor(value) and np.ndim(value) == 1


def _levels(value: Any) -> Any:
    return pd.Categorical(getattr(value, "__wrapped__", value)).categories


def _describe(text: str, value: Any) -> str:
    levels = _levels(value)
    shown = ", ".join(repr(level)[:40] for level in levels[:LEVELS_SHOWN].tolist()) + ", …" * (
        len(levels) > LEVELS_SHOWN
    )
    return f"{text} is a factor with {len(levels):,} level{'s' * (len(levels) > 1)}: {shown}."


def _idle_powers(formula: str) -> list[str]:
    """A power in a formula crosses terms, and a single one crossed with itself is itself."""
    tokens = list(tokenize(formula))
    return [
        f"Warning: in a formula {base.token}{sign.token}{power.token} is just {base.token}. "
        f"For a power, write I({base.token}**{power.token})."
        for base, sign, power in zip(tokens, tokens[1:], tokens[2:], strict=False)
        if sign.token in ("**", "^") and base.kind.value in ("name", "python")
    ]


def _check_finite(name: str, values: Array, place: Callable[[int], str]) -> None:
    if (bad := np.flatnonzero(~np.isfinite(values))).size:
        raise InputError(f"{name} is {values[bad[0]]} on {place(int(bad[0]))}, but every value must be finite.")


def _check_counts(model: _Model, values: Mapping[str, Any], place: Callable[[int], str]) -> None:
    counts = model.responses if len(model.responses) == 2 else []
    for text in filter(None, [*counts, model.beside.get("weights")]):
        if (bad := np.flatnonzero(values[text] < 0)).size:
            raise InputError(f"{text} is {values[text][bad[0]]:g} on {place(int(bad[0]))}, but it cannot be negative.")


def _check_width(terms: list[Any], values: Mapping[str, Any], rows: int) -> None:
    """Before any dummy is made. A factor counts with all its levels, as they all are built."""

    def width(value: Any) -> int:
        if _is_factor(value):
            return len(_levels(value))
        return len(value) if isinstance(value, dict) else prod(np.shape(value)[1:])

    widths = {text: width(value) for text, value in values.items()}
    sizes = {str(term): prod(widths.get(factor.expr, 1) for factor in term.factors) for term in terms}
    widest = max(sizes, key=lambda term: sizes[term])
    cause = f" The term {widest} makes {sizes[widest]:,} of them. Is an identifier used as a factor?"
    check_size(rows, sum(sizes.values()), cause * (sizes[widest] > 1))


def _matrix(terms: list[Any], values: Mapping[str, Any], rows: int) -> tuple[Array, list[str], dict[str, list[int]]]:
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


def _numbers(
    model: _Model, X: Array, values: Mapping[str, Any], given: Mapping[str, Array], binomial: bool
) -> tuple[Numbers, list[str]]:
    def vector(text: str) -> Array:
        if not isinstance(values[text], np.ndarray) or values[text].ndim != 1:
            raise InputError(f"{text} must be one column of numbers.{_example(values[text])}")
        return np.asarray(values[text])

    beside = {**given, **{name: vector(text) for name, text in model.beside.items()}}
    first = model.responses[0]
    if len(model.responses) == 2:
        successes, failures = map(vector, model.responses)
        trials = successes + failures
        beside["weights"] = trials * beside.get("weights", 1)
        return Numbers(X, successes / np.where(trials == 0, 1, trials), **beside), []
    if binomial and _is_factor(values[first]) and len(levels := _levels(values[first])) == 2:
        y = np.asarray(values[first] == levels[1], dtype=np.float64)
        return Numbers(X, y, **beside), [f"In {first}, {levels[1]!r} is a success and {levels[0]!r} a failure."]
    return Numbers(X, vector(first), **beside), []


def _example(value: Any) -> str:
    return f" It holds {str(_levels(value)[0])[:40]!r}." if _is_factor(value) else ""


def _fractions(
    model: _Model, columns: Mapping[str, Column], values: Mapping[str, Any], kept: Array
) -> dict[str, Array]:
    """The numeric factors for the file's decimals. One that needs more than arithmetic stays as it is stored."""
    exact = {
        name: pd.Series(column.fractions(kept)) for name, column in columns.items() if not _is_factor(column.values)
    }
    found = {}
    for text in (text for text, value in values.items() if _is_number(value)):
        results = values[text]
        with suppress(InputError, KeyError):
            computed = np.asarray(model.expressions[text].evaluate(exact.__getitem__, exactly=True), dtype=object)
            if all(isinstance(value, Fraction) for value in computed):
                results = computed
        found[text] = _exact(results)
    return found


def _exact_matrix(terms: list[Any], values: Mapping[str, Any], rows: int) -> Array:
    """Each column is its coding, which formulaic gives when the numeric factors are 1, times those factors."""
    numeric = {text: value for text, value in values.items() if _is_number(value)}
    coding, _, indices = _matrix(terms, {**values, **dict.fromkeys(numeric, np.ones(rows))}, rows)
    X = _exact(coding)
    for term in terms:
        texts = [factor.expr for factor in term.factors]
        for text in numeric.keys() & texts:
            X[:, indices[":".join(texts)]] *= numeric[text][:, None]
    return X


def _exact(values: Array) -> Array:
    return np.asarray(np.frompyfunc(Fraction, 1, 1)(values))


def _unlabelled_totals(table: Table, columns: Mapping[str, Column]) -> list[str]:
    numeric = [column.values.to_numpy() for column in columns.values() if not _is_factor(column.values)]
    with np.errstate(all="ignore"):
        sums = [values[-1] and np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-6, atol=0) for values in numeric]
    warning = f"Warning: {table.place(-1)} is the sum of the rows above it. If it holds totals, remove it."
    return [warning] * (len(sums) > 1 and all(sums))
