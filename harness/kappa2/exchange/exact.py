"""`exact.txt`: the answer to one problem and its bounds, for a project that tests itself without Python."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from mpmath import mp

from kappa2.exchange.huber import at_estimated_scale
from kappa2.external.problems import text_file
from kappa2.fit import Fit
from kappa2.metrics import Score, Truth, models
from kappa2.metrics.changing.huber import SCALE_EQUATIONS, EstimatedScaleTruth
from kappa2.metrics.changing.local import Target
from kappa2.metrics.changing.ridge import RidgeTruth
from kappa2.metrics.changing.single import SingleTruth
from kappa2.metrics.changing.stepwise import StepwiseTruth
from kappa2.metrics.changing.updating import UpdatingTruth
from kappa2.metrics.glm.truth import GlmTruth
from kappa2.metrics.linear.answer import Answer, norm
from kappa2.metrics.linear.truth import LinearTruth
from kappa2.solvers import PROMISES, Solver
from kappa2_problems.errors import InputError
from kappa2_problems.model import Array, Problem
from kappa2_problems.reference.stepwise import stepwise_reference

EXACT = "exact.txt"
DIGITS = 30  # as many as are proven
Lines: TypeAlias = dict[str, Any]  # a number or a sequence of them, by key


def exact_files(problem: Problem) -> dict[str, bytes]:
    with np.errstate(all="ignore"):  # bounds overflow to inf on hopeless problems, as they should
        truth = models()[problem.model].truth(problem, "proven")
        files = {EXACT: _facts(truth) | _answer(truth)}
        if isinstance(truth, EstimatedScaleTruth):
            for name in SCALE_EQUATIONS:
                with suppress(InputError):  # there is no unique fit at that scale
                    files[f"exact-{name}.txt"] = _huber(problem, name)
    return {name: text_file(_line(*each) for each in lines.items()) for name, lines in files.items()}


def _facts(truth: Truth) -> Lines:
    return _picked(truth.facts, "rank kappa kappa_scaled residual")


def _picked(source: object, names: str) -> Lines:
    return {name: getattr(source, name) for name in names.split()}


def _answer(truth: Truth) -> Lines:
    if isinstance(truth, LinearTruth):
        return _judged(truth, _picked(truth.answer.reference, "coef se rss"), _linear_scale(truth.answer))
    if isinstance(truth, GlmTruth):
        found = truth.answer.reference
        unique = found.exists and found.rank == len(found.coef)
        values = _picked(found, "coef se deviance exists boundary_rows")
        return _judged(truth, values, truth.answer.D / truth.answer.size if unique else None)
    if isinstance(truth, RidgeTruth):
        return _judged(truth, {"coef": truth.exact_coef}, _linear_scale(truth.linear.answer))
    if isinstance(truth, SingleTruth):
        return _judged(truth, {"coef": truth.exact_coef}, _scale(truth.target))
    if isinstance(truth, StepwiseTruth):
        return _stepwise(truth)
    if isinstance(truth, UpdatingTruth):
        return _updating(truth)
    return {"bound": truth.bound}


def _linear_scale(answer: Answer) -> Array:
    return np.asarray(np.ldexp(answer.column_norms / (norm(answer.z) or answer.y_norm), answer.coef_powers))


def _scale(target: Target) -> Array:
    return target.units / target.size


def _judged(truth: Truth, values: Lines, scale: Array | None, **fields: Any) -> Lines:
    """The judge's error is ‖scale × (β̂ − β)‖; `scale` is None where it is no such distance."""
    if scale is None or not np.isfinite(scale).all():
        return values | {"bound": truth.bound}
    rounded = Fit(np.array(values["coef"], dtype=np.float64), **fields)
    scores = _by_promise(lambda solver: next(iter(truth.scores(solver, rounded))))
    allowed = {key: score.allowed for key, score in scores.items()}
    return values | {"scale": scale, "bound": scores["allowed_columnwise"].bound} | allowed


def _by_promise(find: Callable[[Solver], Any], **conventions: str) -> Lines:
    solvers = (Solver(Fit, name, name, rank_policy="minimum-norm", conventions=conventions) for name in PROMISES)
    return {f"allowed_{solver.name}": find(solver) for solver in solvers}


def _stepwise(truth: StepwiseTruth) -> Lines:
    problem = truth.problem
    found = stepwise_reference(problem.X, problem.y, **problem.needs)
    target = Target(found.coef, truth.extent.norms, truth.extent.y_norm)
    values = _picked(found, "coef chosen rss_changes") | {"ties": [len(columns) - 1 for columns in found.tied]}
    return _judged(truth, values, _scale(target), chosen=np.array(found.chosen))


def _updating(truth: UpdatingTruth) -> Lines:
    rounded = np.array(truth.exact_coef, dtype=np.float64)

    def allowed(solver: Solver) -> list[float]:
        """The judge scores the worst checkpoint, so each in turn is made the worst."""
        spoilt = (np.where(np.arange(len(rounded))[:, None] == at, np.nan, rounded) for at in range(len(rounded)))
        return [next(truth.scores(solver, Fit(coef))).allowed for coef in spoilt]

    return {
        "coef": [value for coef in truth.exact_coef for value in coef],
        "checkpoint_rss": [state.point.fit.rss for state in truth.states],
        "scale": np.concatenate([_scale(state.target) for state in truth.states]),
        "bound": [state.bound for state in truth.states],
    } | _by_promise(allowed)


def _huber(problem: Problem, definition: str) -> Lines:
    truth, gain = at_estimated_scale(problem, definition)
    lines = _facts(truth) | {"residual_scale": truth.scale} | _answer(truth)
    of_scale: Mapping[str, Score] = _by_promise(lambda solver: truth.scale_score(solver, Fit(None)), scale=definition)
    lines["bound"] += gain * of_scale["allowed_columnwise"].bound
    widened = {key: lines[key] + gain * score.allowed for key, score in of_scale.items()}
    return lines | {key: allowed if allowed < 1 else np.inf for key, allowed in widened.items()}


def _line(key: str, value: Any) -> str:
    return " ".join([key, *map(_word, value if np.iterable(value) else [value])])


def _word(value: Any) -> str:
    """In a form that C, R, Julia and Rust all read."""
    if isinstance(value, int | np.integer):
        return str(int(value))
    text = mp.nstr(value, DIGITS, min_fixed=0, max_fixed=0) if hasattr(value, "_mpf_") else repr(float(value))
    return {"inf": "Inf", "+inf": "Inf", "-inf": "-Inf", "nan": "NaN"}.get(text, text)
