"""Digits against published answers, such as NIST's."""

import json
from collections.abc import Iterator

from kappa2.report.blocks import Block, Table, section, show_digits, show_size
from kappa2.report.joins import SOLVES
from kappa2.store import Run

CERTIFIED_ERROR = 1e-15  # the published values have 15 digits


def _agreement(error: float | None) -> str:
    return show_digits(None if error is None else max(error, CERTIFIED_ERROR))


@section(60, "Certified values")
def certified(run: Run) -> Iterator[Block]:
    cases = run.query(
        """SELECT case_id, json_extract(parameters, '$.file') AS name, kappa, kappa_scaled, dtype, notes FROM cases
           WHERE json_extract(notes, '$.stored_coef_error') IS NOT NULL ORDER BY case_id"""
    ).fetchall()
    if not cases:
        return
    notes = [json.loads(case["notes"]) for case in cases]
    headers, numeric = ["", *(case["name"] for case in cases)], range(1, len(cases) + 1)
    dtype = cases[0]["dtype"]
    exact = {
        "Reference on the decimal data: coefficients": "decimal_coef_error",
        "Reference on the decimal data: standard errors": "decimal_se_error",
        f"Ceiling in {dtype}: coefficients": "stored_coef_error",
        f"Ceiling in {dtype}: standard errors": "stored_se_error",
    }
    yield Table(
        "Digits that agree with the certified values, in the worst component, at most 15. These are for decimal "
        f"data. Rounding it to {dtype} changes the exact answer, a ceiling that a solver passes only by luck.",
        headers,
        [
            *([label, *(_agreement(note[key]) for note in notes)] for label, key in exact.items()),
            ["κ", *(show_size(case["kappa"]) for case in cases)],
            ["κ, columns scaled", *(show_size(case["kappa_scaled"]) for case in cases)],
        ],
        numeric,
    )
    found = run.query("SELECT solver, case_id, error FROM records WHERE quantity = 'coef_certified'")
    errors = {(solver, case_id): error for solver, case_id, error in found}
    took = run.query(
        f"""SELECT DISTINCT solver FROM {SOLVES}
           WHERE outcome != 'unsupported' AND json_extract(notes, '$.stored_coef_error') IS NOT NULL"""
    )
    takers = {solver for (solver,) in took}
    rows = [
        [name, *(_agreement(errors.get((name, case["case_id"]))) for case in cases)]
        for name in run.solvers
        if name in takers
    ]
    yield Table(
        "The same for each solver's coefficients; a dash is no answer.", ["Solver", *headers[1:]], rows, numeric
    )
