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

from kappa2.external import CrashError
from kappa2.fields.conventions import OVERWRITES, SPARSE
from kappa2.fields.glm import claims_separation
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
    "new_X": lambda problem: problem.new_X.copy(),
}


def unsupported(solver: Solver, problem: Problem) -> Failure | None:
    if problem.model not in solver.models:
        return Failure("unsupported", f"does not declare models={problem.model!r}")
    links = solver.conventions.get("links", {}).get(problem.model)
    if links is not None and (link := {**problem.offers, **problem.needs}.get("link")) not in links:
        return Failure("unsupported", f"does not take the {link} link")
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
    solver.load()
    X, y, keywords = arguments(solver, problem)
    seconds, early = None, None
    result: Fit | Failure
    # NumPy's defaults, which are also put back if the solver changes them.
    with warnings.catch_warnings(record=True) as caught, np.errstate(all="warn", under="ignore"):
        warnings.simplefilter("always")
        try:
            start = perf_counter()
            fit = (instead or solver)(X, y, **keywords)
            seconds, early = perf_counter() - start, len(caught)
            lazy = [name for name, value in fit.fields.items() if callable(value)]
            result = fit.evaluated()
            seconds = seconds if result.seconds is None else float(result.seconds)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            died = isinstance(error, SystemExit | CrashError)
            result = Failure("crashed" if died else "refused", _message(type(error), error))
    signals = _relevant(solver, caught[:early])
    if isinstance(result, Failure):
        return Outcome(result, seconds, next(iter(signals), ""))
    if problem.model != "gaussian" and result.separated is None and any(map(claims_separation, signals)):
        result.fields["separated"] = True
    # Fields share their work, so any of them may be the one that a late warning speaks of.
    late = _relevant(solver, caught[early:])
    return Outcome(result, seconds, next(iter(signals), ""), late_warnings=dict.fromkeys(lazy, late[0]) if late else {})


def _relevant(solver: Solver, caught: list[warnings.WarningMessage]) -> list[str]:
    messages = (_message(each.category, each.message) for each in caught if not issubclass(each.category, NO_SIGNAL))
    harmless = (DEPRECATION, *solver.harmless_warnings)
    return [message for message in messages if not any(re.search(pattern, message) for pattern in harmless)]


def peak_bytes(solver: Solver, problem: Problem) -> Outcome:
    """A call that is not timed, since tracing slows it. It sees NumPy's arrays, not a C library's own memory."""

    def traced(X: Any, y: Any, **keywords: Any) -> Fit:
        tracemalloc.start()
        try:
            fit = solver(X, y, **keywords)
            peak = tracemalloc.get_traced_memory()[1]
            if fit.seconds is None:  # one that times itself runs in another process, out of sight
                peaks.append(peak)
            return Fit(fit.coef)
        finally:
            tracemalloc.stop()

    peaks: list[int] = []
    outcome = call(solver, problem, traced)
    return replace(outcome, peak_bytes=max(peaks, default=None))


def _message(kind: type, detail: object) -> str:
    text = " ".join(f"{kind.__name__}: {detail}".split()).removesuffix(":")
    return text[:LONGEST_MESSAGE].encode(errors="replace").decode()
