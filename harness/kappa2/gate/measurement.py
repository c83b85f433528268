"""One solver's stored records, grouped as the gate needs them, and summed up into a baseline."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import inf
from statistics import fmean
from sys import intern
from typing import Any, NamedTuple, TypeVar

from kappa2.gate.baseline import Baseline, Cell, Known, Yardstick
from kappa2.report.blocks import MOST_DIGITS, digits
from kappa2.store import Run
from kappa2_problems.errors import InputError, lookup

T = TypeVar("T")
K = TypeVar("K")

FLOAT32_DIGITS = 8.3  # as MOST_DIGITS in float64, one digit past the roundoff: the rest is luck
# Rounding errors spread over a digit or two. Draws further apart stand on both sides of a cutoff.
TWO_MODES = 2.5
MOST_CAUSES = 6  # kept for one known failure, the commonest first


class Row(NamedTuple):
    """A row of the view `records`."""

    case_id: str
    family: str
    quantity: str
    error: float | None
    bound: float | None
    allowed: float | None
    verdict: str
    reason: str
    covered: bool
    outcome: str
    dtype: str
    parameters: str
    kappa: float | None
    kappa_scaled: float | None
    rank: int | None
    p: int

    @property
    def fails(self) -> bool:
        return fails(self.verdict, self.covered)

    @property
    def measured(self) -> bool:
        """Whether it has an error that the promise speaks of."""
        return self.error is not None and self.allowed != inf and bool(self.covered)

    @property
    def comparable(self) -> bool:
        """Whether its digits are held against a baseline.

        At full rank they are, even where nothing is promised. A failure at short rank is all or
        nothing, and is counted instead.
        """
        if self.short_rank or self.bound == 0:
            return self.measured and not (self.short_rank and self.fails)
        return self.error is not None

    @property
    def short_rank(self) -> bool:
        return self.rank is not None and self.rank < self.p

    @property
    def digits(self) -> float:
        if self.bound == 0 and self.error is not None:  # a count or a claim, which is right or wrong
            return self.attainable * (self.verdict == "pass")
        return self._digits(self.error)

    @property
    def attainable(self) -> float:
        return self._digits(self.bound)

    @property
    def cell(self) -> str:
        return self.case_id.removeprefix(f"{self.family}/").partition("/seed:")[0]

    def _digits(self, error: float | None) -> float:
        return min(digits(error), FLOAT32_DIGITS if self.dtype == "float32" else MOST_DIGITS)


def fails(verdict: str, covered: bool) -> bool:
    """A warning or an error is an answer only where the promise asks for none, so always warning cannot win."""
    return verdict in ("silent", "crashed", "timeout") or (bool(covered) and verdict in ("flagged", "refused"))


def kind_of(reason: str) -> str:
    """A cause without the numbers that differ from one problem to the next."""
    return re.sub(r"(?<![A-Za-z\d])\d+(\.\d+)?(e[-+]?\d+)?", "#", reason)


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


@dataclass(frozen=True)
class Draws:
    """The records of one cell."""

    rows: Sequence[Row]

    @cached_property
    def solves(self) -> list[Row]:
        """One record of each problem."""
        return list({row.case_id: row for row in self.rows}.values())

    @cached_property
    def judged(self) -> int:
        return len({row.case_id for row in self.rows if row.outcome == "pass" or row.fails})

    @cached_property
    def measured(self) -> dict[str, list[Row]]:
        """The quantities that every draw has, so that two means are always over the same problems."""
        usable = (row for row in self.rows if row.comparable)
        return {
            q: rows for q, rows in grouped(usable, lambda row: row.quantity).items() if len(rows) == len(self.solves)
        }

    @cached_property
    def digits(self) -> dict[str, list[float]]:
        return {quantity: sorted(row.digits for row in rows) for quantity, rows in self.measured.items()}

    @cached_property
    def parameters(self) -> dict[str, Any]:
        return dict(json.loads(self.rows[0].parameters))

    def summary(self) -> Cell:
        steady = {
            quantity: round(fmean(values), 1)
            for quantity, values in self.digits.items()
            if all(high - low < TWO_MODES for low, high in pairwise(values))
        }
        return Cell(len(self.solves), sum(bool(row.covered) for row in self.solves), self.judged, steady)


@dataclass(frozen=True)
class Measurement:
    solver: str
    made_with: str
    yardstick: Yardstick
    rows: Sequence[Row]

    @cached_property
    def families(self) -> dict[str, list[Row]]:
        return grouped(self.rows, lambda row: row.family)

    @cached_property
    def cells(self) -> dict[str, dict[str, Draws]]:
        """By family and cell, without what the solver does not take."""
        taken = grouped((row for row in self.rows if row.verdict != "unsupported"), lambda row: row.family)
        return {
            family: {name: Draws(draws) for name, draws in grouped(rows, lambda row: row.cell).items()}
            for family, rows in taken.items()
        }

    @cached_property
    def failures(self) -> dict[tuple[str, str], list[Row]]:
        """By family and verdict."""
        return dict(sorted(grouped((row for row in self.rows if row.fails), lambda r: (r.family, r.verdict)).items()))

    @cached_property
    def baseline(self) -> Baseline:
        known = [
            Known(
                family,
                verdict,
                "",
                [cause for cause, _ in Counter(kind_of(row.reason) for row in rows).most_common(MOST_CAUSES)],
                dict(sorted(Counter(row.quantity for row in rows).items())),
            )
            for (family, verdict), rows in self.failures.items()
        ]
        cells = {family: {name: d.summary() for name, d in each.items()} for family, each in self.cells.items()}
        return Baseline(self.solver, self.made_with, self.yardstick, known, cells)


def measure(run: Run, solver: str | None = None) -> Measurement:
    meta, solvers = run.meta, run.solvers
    if not meta.get("complete"):
        raise InputError("The run was stopped before its end, so it cannot be gated.")
    if solver is None and len(solvers) != 1:
        raise InputError(f"Name one of the run's solvers: {', '.join(solvers)}.")
    name = next(iter(solvers)) if solver is None else solver
    version, environment = lookup("solver of the run", name, solvers).get("version"), meta["environment"]
    made_with = [
        *([f"solver {version}"] if version else []),
        *(f"{package} {environment['versions'][package]}" for package in ("kappa2", "numpy", "scipy")),
        *sorted({f"{blas['library']} {blas['kernel'] or ''}".strip() for blas in environment["blas"]}),
    ]
    stored = run.query(f"SELECT {', '.join(Row._fields)} FROM records WHERE solver = ?", name)
    # The records of a problem repeat its texts, whose copies would take over half of the memory.
    rows = [Row._make([intern(value) if type(value) is str else value for value in row]) for row in stored]
    # Workers finish in any order. Numbers sort by value, so that κ = 1e10 follows κ = 1e8.
    order = {case: re.sub(r"\d+", lambda n: n[0].zfill(12), case) for case in {row.case_id for row in rows}}
    rows.sort(key=lambda row: (row.family, order[row.case_id], row.quantity))
    return Measurement(name, ", ".join(made_with), Yardstick.of(meta["suite"], meta.get("definitions")), rows)
