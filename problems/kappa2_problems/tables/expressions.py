"""The Python inside a formula, such as log(x) or C(g).

The user's formula is code, but the table never is: each column that an expression names is bound to a
made-up identifier, so neither a header nor a cell reaches the interpreter.
"""

import ast
import builtins
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS
from formulaic.utils.code import sanitize_variable_names
from formulaic.utils.stateful_transforms import stateful_eval

from kappa2_problems.errors import InputError
from kappa2_problems.exact.rationals import rational
from kappa2_problems.tables.design import MAX_COLUMNS

FUNCTIONS = {**TRANSFORMS, "sqrt": np.sqrt, "sin": np.sin, "cos": np.cos, "log1p": np.log1p}
BASES = ("poly", "bs", "cr", "cs", "cc")  # these make as many columns as their degree or df asks for
FROM_R = {
    "factor": "Write C(column).",
    "cbind": "Write 'successes + failures' on the left of ~.",
    "offset": "Pass --offset, as in --offset 'log(exposure)'.",
}


@dataclass(frozen=True)
class Expression:
    text: str
    code: str
    names: dict[str, str]  # the column for each identifier in `code`
    categorical: set[str] = field(default_factory=set)  # the columns that stand directly in C()
    decimals: dict[str, float] = field(default_factory=dict)  # constants such as 0.1, by identifier

    @property
    def is_arithmetic(self) -> bool:
        nodes = list(ast.walk(ast.parse(self.code)))
        calls = {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
        return calls <= {"I"} and not any(isinstance(node, ast.Compare) for node in nodes)

    def evaluate(self, column: Callable[[str], Any], exactly: bool = False) -> Any:
        constants = {key: rational(Fraction(repr(value))) if exactly else value for key, value in self.decimals.items()}
        scope = FUNCTIONS | constants | {key: column(name) for key, name in self.names.items()}
        try:
            with np.errstate(all="ignore"):
                return stateful_eval(self.code, scope, None, None, None)
        except Exception as error:
            hint = " A power is written **." if "^" in self.text else ""
            raise InputError(f"{self.text} cannot be evaluated: {type(error).__name__}: {error}.{hint}") from None


def column_expression(name: str) -> Expression:
    return Expression(name, "_0", {"_0": name})


def python_expression(text: str, is_column: Callable[[str], bool]) -> Expression:
    """`is_column` settles names such as `scale` or `id`, which Python or formulaic know too."""
    binder = _Binder(is_column)
    try:
        tree = ast.parse(sanitize_variable_names(text, {}, binder.quoted), mode="eval")
    except (SyntaxError, ValueError, IndexError):
        raise InputError(f"{text} is neither a column nor an expression that Python can read.") from None
    return Expression(text, ast.unparse(binder.visit(tree)), binder.names, binder.categorical, binder.decimals)


class _Binder(ast.NodeTransformer):
    def __init__(self, is_column: Callable[[str], bool]) -> None:
        self.is_column = is_column
        self.quoted: dict[str, str] = {}
        self.names: dict[str, str] = {}
        self.categorical: set[str] = set()
        self.decimals: dict[str, float] = {}

    def bind(self, name: str) -> ast.Name:
        key = f"_{len(self.names)}"
        self.names[key] = name
        return ast.Name(key)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        known = node.id in FUNCTIONS or hasattr(builtins, node.id)
        if known and node.id not in self.quoted and not self.is_column(node.id):
            return node
        return self.bind(self.quoted.get(node.id, node.id))

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        parts = ast.unparse(node).split(".")
        if parts[0] in ("np", "contr"):
            return node
        dotted = all(map(str.isidentifier, parts))  # a name such as Sepal.Length
        return self.bind(".".join(parts)) if dotted else self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if not isinstance(node.value, float) or not np.isfinite(node.value):
            return node
        key = f"_c{len(self.decimals)}"
        self.decimals[key] = node.value
        return ast.Name(key)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        function, first = ast.unparse(node.func), next(iter(node.args), None)
        if function in FROM_R:
            raise InputError(f"{function}() belongs to the formulas of R. {FROM_R[function]}")
        if function == "Q" and isinstance(first, ast.Constant):
            return self.bind(str(first.value))
        sizes = [*node.args[1:2], *(each.value for each in node.keywords if each.arg in ("degree", "df"))]
        for size in sizes if function in BASES else ():
            if isinstance(size, ast.Constant) and isinstance(size.value, int) and size.value > MAX_COLUMNS:
                raise InputError(f"{function}() would make {size.value:,} columns; the limit is {MAX_COLUMNS:,}.")
        if isinstance(node.func, ast.Attribute):
            node.func.value = self.visit(node.func.value)
        node.args = [self.visit(each) for each in node.args]
        node.keywords = [self.visit(each) for each in node.keywords]
        if function == "C" and node.args and isinstance(node.args[0], ast.Name) and node.args[0].id in self.names:
            self.categorical.add(self.names[node.args[0].id])
        return node
