"""One pass over the cases, which leaves a small file of numbers for each benchmark and solver."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from kappa2.history.series import MEASURES, SHAPES, Series, label
from kappa2.record import Solve
from kappa2.registry import SolverSpec, get_solver, get_solvers
from kappa2.runner.pool import Settings, grade_all
from kappa2_problems.errors import InputError
from kappa2_problems.families.cases import case_from_id
from kappa2_problems.model import Case

# asv cannot publish inf, passes over NaN, and cannot plot zero on a log scale.
LEAST_ERROR = 2.0**-53
WORST_ERROR = 1.0  # no correct digit
FAILED_ERROR = 1000.0  # no answer, which is a regression even where no digit was correct


def tracked(error: float | None) -> float:
    if error is None or not error < float("inf"):
        return FAILED_ERROR
    return float(min(max(error, LEAST_ERROR), WORST_ERROR))


def measure_stage(layout: Sequence[Series], stage: str, specs: Sequence[SolverSpec], timeout: float, out: Path) -> None:
    wanted = [(series, name) for series in layout for name in series.measures if series.stage(MEASURES[name]) == stage]
    chosen = {series.name: series for series, _ in wanted}.values()
    loaded = _available(specs or list(dict.fromkeys(name for series in chosen for name in series.solvers)))
    labels = {solver.name: label(spec) for solver, spec in zip(get_solvers(loaded), loaded, strict=True)}
    cases = {case.id: (case, series, grade) for series in chosen for case, grade in _cases(series, stage == "memory")}
    settings = Settings(1 if stage == SHAPES else None, timeout, traced_entries=10**18 if stage == "accuracy" else 0)
    # Only asv's own finder can import the benchmark files. The workers lack it, so solvers there travel by value.
    sys.meta_path[:] = [each for each in sys.meta_path if not type(each).__module__.startswith("asv_runner")]
    values: dict[tuple[str, str, str], dict[Any, list[float]]] = defaultdict(lambda: defaultdict(list))
    for batch in grade_all((case for case, _, _ in cases.values()), loaded, settings):
        for result in batch:
            _, series, grade = cases[result.case_id]
            for solve in result.solves:
                for name, value in _values(solve):
                    values[series.name, name, labels[solve.solver]][grade].append(value)
    for series, name in wanted:
        for solver in series.solvers:
            found = {grade: _summary(name, each) for grade, each in values[series.name, name, solver].items()}
            (out / series.file(MEASURES[name], solver)).write_text(json.dumps(found), encoding="utf-8")


def _available(specs: Sequence[SolverSpec]) -> list[SolverSpec]:
    """Without the names that this commit or environment lacks. The user's own code must load."""
    found = []
    for spec in specs:
        try:
            get_solver(spec)
        except InputError:
            if not isinstance(spec, str) or ":" in spec:
                raise
        else:
            found.append(spec)
    return found


def _cases(series: Series, first_only: bool) -> Iterator[tuple[Case, Any]]:
    """With `first_only`, one case of each grade: enough for memory, which has no noise."""
    for first, draws, grade in {cell[2]: cell for cell in series.cells}.values() if first_only else series.cells:
        with suppress(InputError):  # an older commit may lack the family
            for draw in range(1 if first_only else draws):
                yield case_from_id(f"{first.removesuffix('0')}{draw}"), grade


def _values(solve: Solve) -> Iterator[tuple[str, float]]:
    if solve.outcome != "unsupported":
        yield "error", tracked(solve.records[0].error)
    if solve.seconds is not None:
        yield "seconds", solve.seconds
    if solve.peak_bytes:
        yield "peak_bytes", solve.peak_bytes


def _summary(measure: str, values: list[float]) -> Any:
    if measure == "seconds":
        return {"samples": values, "number": 1}  # from which asv takes a median, and tells a change from noise
    return geometric_mean(sorted(values)) if measure == "error" else max(values)
