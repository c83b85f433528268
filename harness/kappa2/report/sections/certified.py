"""Digits against published answers, such as NIST's."""

import json
from collections.abc import Iterator
from sqlite3 import Row

from kappa2.report.blocks import Block, Table, section, show_digits, show_size
from kappa2.report.joins import SOLVES
from kappa2.store import Run

CERTIFIED_ERROR = 1e-15  # the published values have 15 digits
QUANTITIES = {"coef": "coefficients", "se": "standard errors", "sigma": "σ", "r2": "R²", "f": "F"}
CERTIFIED = "coalesce(json_extract(notes, '$.stored_coef_error'), json_extract(notes, '$.stored_r2_error')) IS NOT NULL"


def _agreement(error: float | None) -> str:
    return show_digits(None if error is None else max(error, CERTIFIED_ERROR))


@section(60, "Certified values")
def certified(run: Run) -> Iterator[Block]:
    cases = run.query(
        f"""SELECT case_id, json_extract(parameters, '$.file') AS name, kappa, kappa_scaled, dtype, notes FROM cases
            WHERE {CERTIFIED} ORDER BY case_id"""
    ).fetchall()
    regressions = [case for case in cases if json.loads(case["notes"]).get("stored_coef_error") is not None]
    if regressions:
        yield _ceilings(regressions)
        yield _solvers(run, regressions)
    if others := [case for case in cases if case not in regressions]:
        yield _ceilings(others)


def _ceilings(cases: list[Row]) -> Table:
    notes, dtype = [json.loads(case["notes"]) for case in cases], cases[0]["dtype"]
    errors = {
        f"{label}: {name}": [note.get(f"{data}_{quantity}_error") for note in notes]
        for label, data in (("Reference on the decimal data", "decimal"), (f"Ceiling in {dtype}", "stored"))
        for quantity, name in QUANTITIES.items()
    }
    rows = [[label, *map(_agreement, row)] for label, row in errors.items() if set(row) != {None}]
    rows.append(["κ", *(show_size(case["kappa"]) for case in cases)])
    rows.append(["κ, columns scaled", *(show_size(case["kappa_scaled"]) for case in cases)])
    return Table(
        "Digits that agree with the certified values, in the worst component, at most 15. These are for decimal "
        f"data. Rounding it to {dtype} changes the exact answer, a ceiling that a solver passes only by luck.",
        ["", *(case["name"] for case in cases)],
        rows,
        numeric=range(1, len(cases) + 1),
    )


def _solvers(run: Run, cases: list[Row]) -> Table:
    found = run.query(
        f"""SELECT solver, case_id, error FROM {SOLVES} LEFT JOIN scores ON solve = solves.id
            AND quantity = 'coef_certified' WHERE outcome != 'unsupported' AND {CERTIFIED}"""
    )
    errors = {(solver, case_id): error for solver, case_id, error in found}
    takers = {solver for solver, _ in errors}
    return Table(
        "The same for each solver's coefficients; a dash is no answer.",
        ["Solver", *(case["name"] for case in cases)],
        [[s, *(_agreement(errors.get((s, case["case_id"]))) for case in cases)] for s in run.solvers if s in takers],
        numeric=range(1, len(cases) + 1),
    )
