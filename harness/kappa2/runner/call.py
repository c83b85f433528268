"""One call of a solver: on fresh copies, timed, with its warnings and errors caught."""

import re
import tracemalloc
import warnings
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from kappa2.fields.conventions import OVERWRITES, SPARSE
from kappa2.fit import Fit
from kappa2.judge import Outcome
from kappa2.record import Failure
from kappa2.solvers import Solver
from kappa2_problems.model import SPARSE_STORAGES, Problem

# These speak of the program, not of the numbers.
NO_SIGNAL = (
    BytesWarning,
    DeprecationWarning,
    EncodingWarning,
    FutureWarning,
    ImportWarning,
    PendingDeprecationWarning,
    ResourceWarning,
    SyntaxWarning,
    UnicodeWarning,
)
DEPRECATION = "(?i)deprecat"  # some libraries give notice in a UserWarning
LONGEST_MESSAGE = 200

# For a solver that requires a keyword which the problem does not have: the value that changes nothing.
NEUTRAL: dict[str, Callable[[Problem], Any]] = {
    "weights": lambda problem: np.ones_like(problem.y),
    "offset": lambda problem: np.zeros_like(problem.y),
    "family": lambda problem: problem.model,
    "link": lambda problem: "identity",
    "new_X": lambda problem: problem.new_X,
}


def unsupported(solver: Solver, problem: Problem) -> Failure | None:
    if problem.model not in solver.models:
        return Failure("unsupported", f"does not fit {problem.model} models")
    if problem.X.dtype.name not in solver.dtypes:
        return Failure("unsupported", f"does not take {problem.X.dtype.name}")
    if problem.storage in SPARSE_STORAGES and not SPARSE.of(solver.conventions):
        return Failure("unsupported", "does not declare that it takes sparse input")
    if problem.storage == "read-only" and OVERWRITES.of(solver.conventions):
        return Failure("unsupported", "declares that it overwrites its input")
    for name in problem.needs:
        if name not in solver.keywords:
            return Failure("unsupported", f"takes no {name}")
    for name, required in solver.keywords.items():
        if required and name not in {**NEUTRAL, **problem.offers, **problem.needs}:
            return Failure("unsupported", f"requires {name}, which the problem does not have")
    return None


def arguments(solver: Solver, problem: Problem) -> tuple[Any, Any, dict[str, Any]]:
    """Fresh copies of X, y and the keywords that the solver asks for."""
    given = {**problem.offers, **problem.needs}
    if "new_X" in solver.keywords:
        given["new_X"] = problem.new_X
    keywords = {
        name: deepcopy(given[name]) if name in given else NEUTRAL[name](problem)
        for name, required in solver.keywords.items()
        if required or name in given
    }
    return *problem.stored(), keywords


def call(solver: Solver, problem: Problem, instead: Callable[..., Fit] | None = None) -> Outcome:
    if failure := unsupported(solver, problem):
        return Outcome(failure)
    X, y, keywords = arguments(solver, problem)
    seconds = None
    result: Fit | Failure
    # NumPy's defaults, which are also put back if the solver changes them.
    with warnings.catch_warnings(record=True) as caught, np.errstate(all="warn", under="ignore"):
        warnings.simplefilter("always")
        try:
            start = perf_counter()
            fit = (instead or solver)(X, y, **keywords)
            seconds = perf_counter() - start
            result = Fit(fit.coef, **{name: getattr(fit, name) for name in fit.fields})
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            result = Failure("crashed" if isinstance(error, SystemExit) else "refused", _message(type(error), error))
    messages = (_message(each.category, each.message) for each in caught if not issubclass(each.category, NO_SIGNAL))
    harmless = (DEPRECATION, *solver.harmless_warnings)
    relevant = (message for message in messages if not any(re.search(pattern, message) for pattern in harmless))
    return Outcome(result, seconds, next(relevant, ""))


def peak_bytes(solver: Solver, problem: Problem) -> Outcome:
    """A call that is not timed, since tracing slows it. It sees NumPy's arrays, not a C library's own memory."""

    def traced(X: Any, y: Any, **keywords: Any) -> Fit:
        tracemalloc.start()
        try:
            return Fit(solver(X, y, **keywords).coef)
        finally:
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()

    peaks: list[int] = []
    outcome = call(solver, problem, traced)
    return replace(outcome, peak_bytes=max(peaks, default=None))


def _message(kind: type, detail: object) -> str:
    text = " ".join(f"{kind.__name__}: {detail}".split()).removesuffix(":")
    return text[:LONGEST_MESSAGE].encode(errors="replace").decode()
