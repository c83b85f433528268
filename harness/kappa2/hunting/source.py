"""Python source that rebuilds a solver without kappa2.

What a library offers by name is imported, so that the script tests the library's fix. What lives in
kappa2, in a notebook, in a test file or in a closure is copied, with whatever it refers to.
"""

import ast
import builtins
import dis
import inspect
import linecache
import sys
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from math import isfinite
from textwrap import dedent
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, get_origin

import numpy as np

from kappa2.fit import Fit
from kappa2.runner.shipping import importable
from kappa2.solvers import Solver

OURS = ("kappa2", "kappa2_problems")
FIT = '''\
class Fit:
    """Coefficients, and other results that may be functions to call."""

    def __init__(self, coef, **fields):
        self.coef, self.fields = coef, {name: value for name, value in fields.items() if value is not None}

    @classmethod
    def deferred(cls, coef, fields):
        return cls(coef, **fields())

    def __getattr__(self, name):
        value = self.fields.get(name)
        return value() if callable(value) else value'''
RETURNING_FIT = """\
def returning_fit(function):
    def solve(*arguments, **keywords):
        result = function(*arguments, **keywords)
        return result if isinstance(result, Fit) else Fit(result)

    return solve"""


class NoSourceError(Exception):
    """Part of a solver cannot be written down."""


def _ours(module: object) -> bool:
    return isinstance(module, str) and module.partition(".")[0] in OURS


def _stands_alone(module: str) -> bool:
    """Whether a script can import it without importing kappa2."""
    if _ours(module) or module not in sys.modules or not importable(module):
        return False
    values = list(vars(sys.modules[module]).values())
    homes = (v.__name__ if isinstance(v, ModuleType) else v.__module__ for v in values if _has_home(v))
    return not any(map(_ours, homes))


def _has_home(value: object) -> bool:
    return issubclass(type(value), ModuleType | FunctionType | type | Solver)


def _public_home(value: Any) -> str | None:
    """The shortest module that offers the value under its own name."""
    name = getattr(value, "__name__", None)
    parts = str(getattr(value, "__module__", None) or "").split(".")
    homes = [".".join(parts[:depth]) for depth in range(1, len(parts) + 1)]
    homes += ["numpy", "scipy.special", "scipy.linalg.blas", "scipy.linalg.lapack"]  # compiled ones name no module
    found = (home for home in homes if home in sys.modules and vars(sys.modules[home]).get(str(name)) is value)
    return next(filter(_stands_alone, found), None)


def _unwrapped(value: Any) -> Any:
    """Without a library's decorators, such as a cache or `np.errstate`, whose insides cannot be copied."""
    while hasattr(value, "__wrapped__"):
        if isinstance(value, FunctionType) and not _stands_alone(value.__globals__.get("__name__", "")):
            break
        value = value.__wrapped__
    return value


class Source:
    """Collects the imports and definitions that its expressions need."""

    def __init__(self, reserved: tuple[str, ...] = ()) -> None:
        self.imports: set[str] = {"import numpy as np"}
        self.definitions: list[str] = []
        self._values: dict[str, Any] = {"np": np, **dict.fromkeys(reserved, object())}

    def expression(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, str, bytes, range, slice):
            return repr(value)
        if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
            return self._array(value)
        if isinstance(value, np.number | np.bool_):
            return f"np.{value.dtype.name.replace('bool', 'bool_')}({self.expression(value.item())})"
        if isinstance(value, float):
            return _number(value)
        if type(value) in (list, tuple, set, frozenset):
            items = ", ".join(map(self.expression, value))
            return f"[{items}]" if isinstance(value, list) else f"{type(value).__name__}([{items}])"
        if type(value) is dict:
            return "{" + ", ".join(f"{self.expression(k)}: {self.expression(v)}" for k, v in value.items()) + "}"
        if isinstance(value, partial):
            return self._call(partial, (value.func, *value.args), value.keywords)
        if isinstance(value, MethodType):
            return f"{self.expression(value.__self__)}.{value.__name__}"
        if isinstance(value, Solver):
            self._define_once(self.expression(Fit) and RETURNING_FIT)
            return f"returning_fit({self.expression(value.function)})"
        if is_dataclass(value) and not isinstance(value, type):
            return self._call(type(value), (), {f.name: getattr(value, f.name) for f in fields(value) if f.init})
        if isinstance(value, tuple):
            return self._call(type(value), value, {})
        if not hasattr(value, "__name__"):
            raise NoSourceError(f"it uses a {type(value).__name__}")
        name = value.__name__.rpartition(".")[2]
        return self.bind(name if name.isidentifier() else "solve", value)

    def bind(self, name: str, value: Any) -> str:
        """Define the value under this name, or under a longer one if that is taken. Returns the name."""
        while name in self._values and self._values[name] is not value:
            name += "_"
        if name in self._values or vars(builtins).get(name, self) is value:
            return name
        self._values[name] = value
        if value is Fit:
            self._define_once(FIT)
            self._define_once(f"{name} = Fit" * (name != "Fit"))
        elif isinstance(value, ModuleType):
            if not _stands_alone(value.__name__):
                raise NoSourceError(f"it uses the module {value.__name__}")
            self.imports.add(f"import {value.__name__}" + f" as {name}" * (name != value.__name__))
        elif home := _public_home(value):
            self.imports.add(f"from {home} import {value.__name__}" + f" as {name}" * (name != value.__name__))
        elif isinstance(inner := _unwrapped(value), FunctionType | type):
            self.definitions.append(self._copy(name, inner))
        elif origin := get_origin(value):  # an alias such as dict[str, float]
            self.definitions.append(f"{name} = {self.expression(origin)}")
        elif hasattr(value, "__name__") and not isinstance(value, MethodType):
            raise NoSourceError(f"it uses {value.__name__}")
        else:
            self.definitions.append(f"{name} = {self.expression(value)}")
        return name

    def _define_once(self, text: str) -> None:
        if text and text not in self.definitions:
            self.definitions.append(text)

    def _call(self, function: Any, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> str:
        given = [*map(self.expression, arguments), *(f"{k}={self.expression(v)}" for k, v in keywords.items())]
        return f"{self.expression(function)}({', '.join(given)})"

    def _array(self, array: Any) -> str:
        def text(part: Any) -> str:
            if np.ndim(part):
                return f"[{', '.join(map(text, part))}]"
            return (
                _number(float(str(part))) if array.dtype.kind == "f" else str(part)
            )  # str is shortest for float32 too

        body = "[\n" + "".join(f"    {text(row)},\n" for row in array) + "]" if array.ndim == 2 else text(array)
        return f"np.array({body}{'' if array.dtype == np.float64 else f', dtype={array.dtype.name!r}'})"

    def _copy(self, name: str, value: FunctionType | type) -> str:
        node: ast.AST
        if isinstance(value, FunctionType):
            node, scope = self._function(name, value), {**value.__globals__, **inspect.getclosurevars(value).nonlocals}
        else:
            node, scope = _class(name, value), dict(vars(sys.modules[value.__module__]))
        node = _Plain(scope).visit(node)
        try:
            code = compile(ast.unparse(ast.fix_missing_locations(node)), "<copy>", "exec")
        except SyntaxError as error:
            raise NoSourceError(f"{name} cannot stand alone ({error.msg})") from None
        names = {used: self.bind(used, scope[used]) for used in dict.fromkeys(_globals(code)) if used in scope}
        for each in ast.walk(node):
            if isinstance(each, ast.Name) and names.get(each.id, each.id) != each.id:
                each.id = names[each.id]
            elif isinstance(each, ast.Attribute) and isinstance(each.value, ast.Name):
                self._import_submodule(scope.get(each.value.id), each.attr)
        if isinstance(node, ast.Lambda):
            return f"{name} = {ast.unparse(node)}"
        return ast.unparse(node)

    def _import_submodule(self, package: object, name: str) -> None:
        """After `import a.b`, a function sees only `a`."""
        if isinstance(package, ModuleType) and package is not np and f"{package.__name__}.{name}" in sys.modules:
            self.imports.add(f"import {package.__name__}.{name}")

    def _function(self, name: str, function: FunctionType) -> ast.FunctionDef | ast.Lambda:
        """With the values of its defaults, whose expressions may use names that are gone."""

        def written(value: Any) -> ast.expr:
            return ast.parse(self.expression(value), mode="eval").body

        node, keywords = _node_of(function), function.__kwdefaults__ or {}
        node.args.defaults = list(map(written, function.__defaults__ or ()))
        node.args.kw_defaults = [written(keywords[a.arg]) if a.arg in keywords else None for a in node.args.kwonlyargs]
        if isinstance(node, ast.FunctionDef):
            node.name, node.decorator_list = name, []  # the function in hand is the one inside its decorators
        return node


def _number(value: float) -> str:
    return repr(float(value)) if isfinite(value) else f'float("{value}")'


def _node_of(function: FunctionType) -> ast.FunctionDef | ast.Lambda:
    code = function.__code__
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename, function.__globals__)))
    except SyntaxError:
        tree = ast.parse("")
    places = [(line, column) for line, _, column, end in code.co_positions() if line and end and column is not None]
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            if min([node.lineno, *(each.lineno for each in node.decorator_list)]) == code.co_firstlineno:
                return node
        elif isinstance(node, ast.Lambda) and code.co_name == "<lambda>" and node.lineno == code.co_firstlineno:
            start, end = (node.body.lineno, node.body.col_offset), (node.body.end_lineno, node.body.end_col_offset)
            if any(start <= place < end for place in places):  # several may share a line
                return node
    raise NoSourceError(f"the source of {function.__name__} is not at hand")


def _class(name: str, value: type) -> ast.stmt:
    try:
        (node,) = ast.parse(dedent(inspect.getsource(value))).body
    except (OSError, TypeError, SyntaxError):
        raise NoSourceError(f"the source of {value.__name__} is not at hand") from None
    if isinstance(node, ast.ClassDef):
        node.name = name
    return node


def _globals(code: CodeType) -> Iterator[str]:
    own = {each.argval for each in dis.get_instructions(code) if each.opname == "STORE_NAME"} | {"__name__"}
    for each in dis.get_instructions(code):
        if each.opname == "LOAD_GLOBAL" or (each.opname == "LOAD_NAME" and each.argval not in own):
            yield each.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _globals(constant)


class _Plain(ast.NodeTransformer):
    """Takes out annotations, and turns `kappa2.name` into a name of the scope."""

    def __init__(self, scope: dict[str, Any]) -> None:
        self.scope = scope

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns = None
        elif isinstance(node, ast.AnnAssign):
            node.annotation = ast.Name("object", ast.Load())
        elif isinstance(node, ast.Import | ast.ImportFrom):
            if any(map(_ours, [getattr(node, "module", None), *(each.name for each in node.names)])):
                raise NoSourceError("it imports kappa2 inside a function")
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            module = self.scope.get(node.value.id)
            if isinstance(module, ModuleType) and not _stands_alone(module.__name__) and hasattr(module, node.attr):
                value, name = getattr(module, node.attr), node.attr
                name = name if value is Fit else f"{node.value.id}_{name}"
                self.scope[name] = value
                return ast.Name(name, node.ctx)
        return self.generic_visit(node)
