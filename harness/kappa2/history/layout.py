"""A suite, divided into the series that asv draws."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeAlias

from kappa2 import metrics
from kappa2.history.series import MEASURES, SHAPES, Series, label
from kappa2.registry import SolverSpec, default_solvers, get_solver
from kappa2.runner.call import unsupported
from kappa2.solvers import Solver
from kappa2_problems.errors import InputError
from kappa2_problems.families.cases import make_case
from kappa2_problems.model import Case
from kappa2_problems.suite import load_suite

Cells: TypeAlias = list[tuple[Case, int]]

TIMED_SHAPES = ((200, 10), (1000, 20), (10_000, 50))
TIMED_DRAWS = 3


def lay_out(specs: Sequence[SolverSpec], suite: str | Path) -> list[Series]:
    specs = specs or default_solvers()
    solvers = {label(spec): get_solver(spec) for spec in specs}
    if len(solvers) < len(specs):
        raise InputError("Two solvers have the same name. Give each its own with kappa2.solver(name=...).")
    groups: dict[tuple[str, str], Cells] = defaultdict(list)
    for cell, draws in load_suite(suite).cells:
        groups[cell.family, cell.dtype].append((cell, draws))
    layout, costed = [], set()
    for (family, dtype), group in sorted(groups.items(), key=lambda item: item[0][1] != "float64"):
        for part, cells in (_by_residual(group) if family == "graded" else {"": group}).items():
            name = re.sub(r"\W", "_", family + ("" if dtype == "float64" else f"_{dtype}") + part)
            # Time and memory are tracked once for a family.
            layout.append(
                _series(name, cells, *_grading(cells), solvers, ["error"] if family in costed else [*MEASURES])
            )
            costed.add(family)
    timed = [(make_case("graded", shape, log10_kappa=2, residual=0.01), TIMED_DRAWS) for shape in TIMED_SHAPES]
    layout.append(_series(SHAPES, timed, "shape", _shape, solvers, ["seconds", "peak_bytes"]))
    return [series for series in layout if series.solvers]


def _shape(case: Case) -> str:
    return "{}x{}".format(*case.shape)


def _by_residual(cells: Cells) -> dict[str, Cells]:
    """The residual decides between κ and κ², so each full sweep of κ is a series. The other cells share one."""

    def sweep(case: Case) -> tuple[Any, ...]:
        return case.parameters["residual"], case.shape, case.parameters["spectrum"], case.parameters["solution"]

    lengths = Counter(sweep(cell) for cell, _ in cells)
    longest, most = lengths.most_common(1)[0]
    parts: dict[str, Cells] = defaultdict(list)
    for cell, draws in cells:
        full = lengths[sweep(cell)] == most and sweep(cell)[1:] == longest[1:]
        parts[f"_residual_{cell.parameters['residual']}" if full else "_other"].append((cell, draws))
    return parts


def _grading(cells: Cells) -> tuple[str, Callable[[Case], Any]]:
    """The number that makes the family harder: κ or a margin if it varies, else whichever varies most."""
    numbers = [name for name, value in cells[0][0].parameters.items() if not isinstance(value, str)]
    levels = {name: len({cell.parameters[name] for cell, _ in cells}) for name in numbers}
    varying = [name for name in numbers if levels[name] > 1]
    widths = len({cell.shape[1] for cell, _ in cells})
    best = max(varying, key=lambda name: ("kappa" in name or "margin" in name, levels[name]), default="")
    if best.startswith("log") or (best and levels[best] >= widths):
        return best, lambda case: case.parameters[best]
    return "columns", lambda case: case.shape[1]


def _series(
    name: str,
    cells: Cells,
    parameter: str,
    grade: Callable[[Case], Any],
    solvers: dict[str, Solver],
    measures: list[str],
) -> Series:
    takers: set[str] = set()
    for cell, _ in cells:
        problem = cell.build()
        if problem.invariance:  # several calls, with no error of the coefficients
            continue
        takers.update(each for each, solver in solvers.items() if not unsupported(solver, problem))
    graded = [(cell.id, draws, grade(cell)) for cell, draws in cells]
    grades = list(dict.fromkeys(level for *_, level in graded))
    # An id always means the same bytes, so the ids and the metric's version say what a number means.
    version = f"{metrics.VERSION}-{sha256(repr(sorted(graded)).encode()).hexdigest()[:12]}"
    names = [each for each in solvers if each in takers]
    return Series(name, parameter, grades if name == SHAPES else sorted(grades), names, measures, graded, version)
