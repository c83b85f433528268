"""From a solver's outcome to verdicts. One set of rules serves every model and quantity."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import starmap, zip_longest
from math import inf, isnan, log10

import numpy as np

from kappa2.fields import known_fields
from kappa2.fit import Fit
from kappa2.metrics import Score, Truth
from kappa2.record import Failure, Record, Solve, Verdict
from kappa2.solvers import Solver

READY = (np.ndarray, np.float64)  # no subclass, such as a matrix or a masked array


@dataclass(frozen=True)
class Outcome:
    result: Fit | Failure
    seconds: float | None = None
    warning: str = ""  # the first that is relevant
    peak_bytes: int | None = None
    # By field: a warning that came only when fields were read, and so says nothing of the coefficients.
    late_warnings: Mapping[str, str] = field(default_factory=dict)


def judge(truth: Truth, solver: Solver, outcome: Outcome) -> Solve:
    return judge_together(solver, [(truth, outcome)])[0]


def judge_together(solver: Solver, attempts: Iterable[tuple[Truth, Outcome]]) -> list[Solve]:
    """Each fit is copied as it comes. Then they take turns, a quantity at a time, which is quicker."""
    copied = list(starmap(_copied, attempts))  # a loop's variable would keep a solver's memory through its next call
    fits = (truth.scores(solver, each.result) if isinstance(each.result, Fit) else () for truth, each in copied)
    with np.errstate(all="ignore"):
        turns = list(zip_longest(*fits))
        return [_solve(solver, *each, filter(None, (turn[at] for turn in turns))) for at, each in enumerate(copied)]


def _copied(truth: Truth, outcome: Outcome) -> tuple[Truth, Outcome]:
    result = outcome.result
    return truth, replace(outcome, result=checked(result, truth.sizes)) if isinstance(result, Fit) else outcome


def _solve(solver: Solver, truth: Truth, outcome: Outcome, scores: Iterable[Score]) -> Solve:
    if isinstance(result := outcome.result, Failure):
        covered = result.verdict != "unsupported" and truth.covers(solver)
        failure = Record("coef", None, truth.bound, None, *result)
        return Solve(solver.name, outcome.seconds, outcome.warning, covered, (failure,))
    signal = signal_of(result, outcome.warning)
    records = tuple(record(score, signal or outcome.late_warnings.get(score.quantity, "")) for score in scores)
    return Solve(solver.name, outcome.seconds, signal, truth.covers(solver), records, outcome.peak_bytes)


def checked(fit: Fit, sizes: dict[str, tuple[int, ...]]) -> Fit | Failure:
    """A copy of the fit in float64 arrays of the expected shapes, or what is wrong with it.

    A solver may write over the arrays that it returned when it is next called.
    """
    arrays, shapes = {}, _shapes(tuple(sizes.items()))
    for name, value in {"coef": fit.coef, **fit.fields}.items():
        if name not in shapes or (value is None and name != "coef"):  # a field of another model, or one left out
            continue
        shape = shapes[name]
        if shape is None:
            arrays[name] = value
            with suppress(Exception):  # what cannot be copied is judged as it is
                arrays[name] = deepcopy(value)
            continue
        if getattr(value, "shape", None) == shape and type(value) in READY and value.dtype == float:
            arrays[name] = value.copy() if shape else value[()]
            continue
        try:
            if value is None or isinstance(value, str) or np.iscomplexobj(value):
                raise TypeError
            array = np.array(value, dtype=np.float64)
        except (TypeError, ValueError, OverflowError):
            kind = "complex numbers" if getattr(value, "dtype", np.dtype(float)).kind == "c" else type(value).__name__
            return Failure("crashed", f"returned {kind} for {name}, not real numbers of shape {shape}")
        if array.shape != shape and array.squeeze().shape != tuple(size for size in shape if size != 1):
            return Failure("crashed", f"returned {name} of shape {array.shape}, not {shape}")
        arrays[name] = array.reshape(shape)[()]
    return Fit(**arrays)


@lru_cache(maxsize=16)
def _shapes(sized: tuple[tuple[str, tuple[int, ...]], ...]) -> dict[str, tuple[int, ...] | None]:
    """Of `coef` and of each field whose axes the model has."""
    sizes = dict(sized)
    return {"coef": sizes["coef"]} | {
        name: None if known.axes is None else tuple(size for axis in known.axes for size in sizes[axis])
        for name, known in known_fields().items()
        if sizes.keys() >= set(known.axes or ())
    }


def signal_of(fit: Fit, warning: str) -> str:
    """What the caller cannot miss. A reported rank is not among these."""
    if warning:
        return warning
    if fit.converged == 0:
        return "not converged"
    if fit.separated:
        return "claimed separation"
    if not np.isfinite(fit.coef).all():
        return "a NaN coefficient" if np.isnan(fit.coef).any() else "an infinite coefficient"
    return ""


def record(score: Score, signal: str) -> Record:
    error = inf if isnan(score.error) else float(score.error)
    bound = inf if isnan(score.bound) else float(score.bound)
    verdict: Verdict
    if error == inf and signal and score.quantity == "coef":  # no answer at all, whatever was promised
        verdict, reason = "flagged", signal
    elif score.allowed == inf:
        verdict, reason = "unjudged", score.reason
    elif error <= score.allowed:
        verdict, reason = "pass", score.reason
    else:
        verdict, reason = "flagged" if signal else "silent", score.reason or _shortfall(error, bound)
    return Record(score.quantity, error, bound, float(score.allowed), verdict, reason, score.detail)


def _shortfall(error: float, bound: float) -> str:
    if error == inf:
        return "not finite"
    if error >= 1 or not 0 < bound < error:
        return "no correct digit" if error >= 1 else "outside its promise"
    return f"{log10(error / bound):.1f} digits short of the attainable"
