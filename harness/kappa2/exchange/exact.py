"""`exact.txt`: the answer to one problem and its bounds, for a project that tests itself without Python."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from mpmath import mp

from kappa2.fit import Fit
from kappa2.metrics import Truth, models
from kappa2.metrics.changing.ridge import RidgeTruth
from kappa2.metrics.changing.single import SingleTruth
from kappa2.metrics.glm.truth import GlmTruth
from kappa2.metrics.linear.answer import norm
from kappa2.metrics.linear.truth import LinearTruth
from kappa2.solvers import PROMISES, Solver
from kappa2_problems.model import Array, Problem

DIGITS = 30  # as many as are proven


class Exact(NamedTuple):
    values: dict[str, Any]
    scale: Array | None = None  # the judge's error is ‖scale × (β̂ − β)‖; None where it is no such distance


def exact_text(problem: Problem) -> str:
    with np.errstate(all="ignore"):  # bounds overflow to inf on hopeless problems, as they should
        lines = [(key, value if np.iterable(value) else [value]) for key, value in _lines(problem)]
    return "".join(f"{' '.join([key, *map(_word, values)])}\n" for key, values in lines)


def _lines(problem: Problem) -> Iterator[tuple[str, Any]]:
    truth = models()[problem.model].truth(problem, "proven")
    yield from ((name, getattr(truth.facts, name)) for name in ("rank", "kappa", "kappa_scaled", "residual"))
    values, scale = _exact(truth)
    yield from values.items()
    if scale is None or not np.isfinite(scale).all():
        yield "bound", truth.bound
        return
    rounded = Fit(np.array(values["coef"], dtype=np.float64))
    solvers = (Solver(Fit, promise, promise, (problem.model,), rank_policy="minimum-norm") for promise in PROMISES)
    scores = {solver.name: next(iter(truth.scores(solver, rounded))) for solver in solvers}
    yield "scale", scale
    yield "bound", scores["columnwise"].bound
    yield from ((f"allowed_{promise}", score.allowed) for promise, score in scores.items())


def _exact(truth: Truth) -> Exact:
    if isinstance(truth, LinearTruth):
        answer = truth.answer
        scale = np.ldexp(answer.column_norms / (norm(answer.z) or answer.y_norm), answer.coef_powers)
        return Exact({name: getattr(answer.reference, name) for name in ("coef", "se", "rss")}, scale)
    if isinstance(truth, GlmTruth):
        found = truth.answer.reference
        values = {name: getattr(found, name) for name in ("coef", "se", "deviance", "exists", "boundary_rows")}
        unique = found.exists and found.rank == len(found.coef)
        return Exact(values, truth.answer.D / truth.answer.size if unique else None)
    if isinstance(truth, RidgeTruth):
        return Exact({"coef": truth.exact_coef}, _exact(truth.linear).scale)
    if isinstance(truth, SingleTruth):
        return Exact({"coef": truth.exact_coef}, truth.target.units / truth.target.size)
    return Exact({})  # the answer depends on the solver's own choices, so only `grade` can judge it


def _word(value: Any) -> str:
    """In a form that C, R, Julia and Rust all read."""
    if isinstance(value, int | np.integer):
        return str(int(value))
    text = mp.nstr(value, DIGITS, min_fixed=0, max_fixed=0) if hasattr(value, "_mpf_") else repr(float(value))
    return {"inf": "Inf", "+inf": "Inf", "-inf": "-Inf", "nan": "NaN"}.get(text, text)
