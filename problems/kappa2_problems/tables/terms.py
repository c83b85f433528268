"""The terms of a formula, and the columns that they name. formulaic parses it."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.algos import tokenize

from kappa2_problems.errors import InputError
from kappa2_problems.tables.expressions import Expression, column_expression, python_expression
from kappa2_problems.tables.table import Table, Wanted

MAX_EXPANSION = 200_000  # some seconds of parsing, and far more terms than a model may have


@dataclass(frozen=True)
class Model:
    responses: list[str]  # y; or successes and failures
    terms: list[Any]
    beside: dict[str, str]  # weights and offset
    expressions: dict[str, Expression]  # by their text, which is what the fields above hold


def wanted_by(formula: str, beside: Iterable[str]) -> Wanted:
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


def parse_model(formula: str, table: Table, named: Mapping[str, str], binomial: bool) -> Model:
    """`named` holds the weights and the offset, where they are columns or expressions."""
    beside = {name: _beside(table, text) for name, text in named.items()}
    # The dot stands for the columns in the formula's own spelling, so that `. - x` removes a column X.
    spelling = {table.position(token.token): token.token for token in tokenize(formula) if token.kind.value == "name"}
    left = wanted_by(formula.partition("~")[0] + "~", []).names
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
    return Model(responses, list(rhs), {name: each.text for name, each in beside.items()}, expressions)


def idle_powers(formula: str) -> list[str]:
    """A power in a formula crosses terms, and a single one crossed with itself is itself."""
    tokens = list(tokenize(formula))
    return [
        f"Warning: in a formula {base.token}{sign.token}{power.token} is just {base.token}. "
        f"For a power, write I({base.token}**{power.token})."
        for base, sign, power in zip(tokens, tokens[1:], tokens[2:], strict=False)
        if sign.token in ("**", "^") and base.kind.value in ("name", "python")
    ]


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
