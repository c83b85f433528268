"""Solver × family and solver × quantity, each cell with its worst case."""

from collections.abc import Iterator
from math import log10

from kappa2.record import VERDICTS
from kappa2.report.blocks import Block, Cell, Table, Text, section
from kappa2.report.regimes import NEAR
from kappa2.report.worst import Tallies, Tally, by_family, by_quantity, describe
from kappa2.store import Run

SHADES = (log10(NEAR), 4, 8)  # digits lost, from which a cell is darker
SILENT_SHADE = 4
SIGNS = {"silent": "!", "crashed": "†", "timeout": "†", "flagged": "*", "refused": "*"}
LEGEND = (
    "! a silent failure; † a crash or time-out; * a warning or refusal; · no whole digit lost; blank, not taken. "
    "A loss with no sign is within the solver's promise, warning or not. Choose a cell for its worst case."
)


@section(20, "Solvers by family")
def families(run: Run) -> Iterator[Block]:
    if found := by_family(run):
        yield Text(f"The most digits of the coefficients that a solver lost beyond the attainable. {LEGEND}")
        yield from _matrices(run, found, secondary=False)


@section(55, "Other quantities")
def quantities(run: Run) -> Iterator[Block]:
    if found := by_quantity(run):
        yield Text(f"The most digits lost beyond the attainable, among the results that were judged. {LEGEND}")
        yield from _matrices(run, found, secondary=True)


def _matrices(run: Run, found: Tallies, secondary: bool) -> Iterator[Table]:
    for group, tallies in found.items():
        columns = sorted({column for _, column in tallies}, key=lambda name: (name not in ("graded", "coef"), name))
        present = {solver for solver, _ in tallies}
        rows = [
            [solver, *(_cell(run, f"{solver}, {column}", tallies.get((solver, column))) for column in columns)]
            for solver in run.solvers
            if solver in present
        ]
        caption = group.capitalize() if len(found) > 1 else ""
        yield Table(caption, ["Solver", *columns], rows, range(1, len(columns) + 1), secondary, matrix=True)


def _cell(run: Run, title: str, tally: Tally | None) -> str:
    if tally is None:
        return ""
    lost = log10(max(tally.excess, 1))
    sign = next((sign for verdict, sign in SIGNS.items() if tally.counts[verdict]), "")
    shade = SILENT_SHADE if sign in ("!", "†") else sum(lost > step for step in SHADES)
    counts = ", ".join(f"{tally.counts[verdict]:,} {verdict}" for verdict in VERDICTS if tally.counts[verdict])
    what, case_id = describe(run, tally.worst)
    text = f"{lost:.0f}{sign}" if lost >= 1 else sign or "·"
    return Cell(text, shade, [title, counts, f"Worst: {what}", case_id])
