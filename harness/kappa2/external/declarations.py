"""A solver block as a `Solver`."""

import json
import re
from collections.abc import Callable, Sequence
from inspect import Parameter, Signature
from keyword import iskeyword
from typing import Any

from kappa2.external.answers import DECIMAL, number
from kappa2.external.blocks import Block
from kappa2.external.problems import FORMAT_VERSION
from kappa2.solvers import GLM_FAMILIES, Solver, solver
from kappa2_problems.errors import InputError, lookup


def _plain(text: str) -> Any:
    """A number, a JSON value, or else the text."""
    try:
        return float(text) if DECIMAL.fullmatch(text.lower()) else json.loads(text)
    except ValueError:
        return text


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


READERS: dict[str, Callable[[str], Any]] = {
    "name": str,
    "version": str,
    "promise": _plain,
    "models": _words,
    "dtypes": _words,
    "takes": _words,
    "rank_policy": str,
    "rank_cutoff": _plain,
    "scaled_cutoff": lambda text: bool(number("scaled_cutoff", text)),
    "harmless_warning": str,
    "convention": lambda text: (text.partition(" ")[0], _plain(text.partition(" ")[2].strip())),
}


def declared_solver(block: Block, name: str, function: Callable[..., Any]) -> Solver:
    """`function` gets the keywords that the block says the program takes, and the model as `family`."""
    if block.kind != "solver":
        raise InputError(f"the block 'kappa2 solver {FORMAT_VERSION}' must come before any answer.")
    if block.label != str(FORMAT_VERSION):
        raise InputError(f"it speaks format {block.label!r}; this kappa2 reads 'kappa2 solver {FORMAT_VERSION}'.")
    if not block.ended:
        raise InputError("its solver block has no line 'end'.")
    entries = [(key, lookup("declaration", key, READERS)(text)) for key, text in block.entries]
    declared: dict[str, Any] = {"dtypes": ["float64"], **dict(entries)}
    declared["name"] = declared.get("name") or name
    declared["conventions"] = dict(value for key, value in entries if key == "convention")
    declared["harmless_warnings"] = [re.escape(value) for key, value in entries if key == "harmless_warning"]
    keywords = [word for key, words in entries if key == "takes" for word in words]
    declared.setdefault("models", GLM_FAMILIES if "family" in keywords else "gaussian")
    for key in ("takes", "convention", "harmless_warning"):
        declared.pop(key, None)
    return solver(_taking(keywords, function), **declared)


def _taking(keywords: Sequence[str], function: Callable[..., Any]) -> Callable[..., Any]:
    """The function under a signature that asks for these keywords."""
    for word in keywords:
        if not word.isidentifier() or iskeyword(word) or word in ("X", "y"):
            raise InputError(f"takes lists inputs beside X and y, such as weights; not {word!r}.")

    def fit(X: Any, y: Any, **given: Any) -> Any:
        return function(X, y, **given)

    data = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in ("X", "y")]
    # A solver that requires `family` is told every problem's model.
    defaults = dict.fromkeys(keywords) | {"family": Parameter.empty}
    named = [Parameter(name, Parameter.KEYWORD_ONLY, default=default) for name, default in defaults.items()]
    vars(fit)["__signature__"] = Signature(data + named)
    return fit
