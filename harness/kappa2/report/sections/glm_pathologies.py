"""What each GLM solver does on each kind of trouble, and which IRLS variant cures it."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from kappa2.report.blocks import Block, Cell, Table, section
from kappa2.store import Run

PLAIN = "irls-plain"
THIN_MARGIN = -8  # log₁₀ of the margin from which either answer is accepted in float64
PATHOLOGIES = {
    "glm-regular": "benign",
    "glm-saturated": "controls",
    "glm-graded": "large κ",
    "glm-units": "units",
    "glm-timestamps": "units",
    "glm-aliased": "aliasing",
    "glm-zero-level": "zero cells",
    "glm-table": "zero cells",
    "glm-pseudo-aliasing": "pseudo-aliasing",
    "glm-divergence": "divergence",
    "glm-overshoot": "overshoot",
}
# The worst first, with the shade of its cell.
ENDINGS = {
    "missed": 4,
    "false stop": 4,
    "silent": 4,
    "false alarm": 3,
    "crashed": 3,
    "timeout": 3,
    "gave up": 2,
    "warned": 1,
}
MEANINGS = (
    "missed: no finite estimate exists, and nothing said so; false stop: claimed convergence far from the optimum; "
    "silent: wrong in another way, with no signal; false alarm: claimed separation where the estimate exists; "
    "gave up: wrong with a signal, or an error, where its promise holds; warned: the same where a signal is all "
    "that it owes; –: nothing judged."
)
SOLVES = """
SELECT family, parameters, notes, case_id, solver, outcome, covered,
       max(quantity = 'existence' AND verdict IN ('silent', 'flagged')) AS existence,
       max(quantity = 'converged' AND verdict = 'silent') AS stopped
FROM cases JOIN solves ON solves."case" = cases.id JOIN scores ON scores.solve = solves.id
WHERE model IN ('binomial', 'poisson', 'gamma') AND outcome != 'unsupported'
GROUP BY solves.id ORDER BY solves.id
"""


def pathology(family: str, parameters: dict[str, Any], exists: bool) -> str:
    if family == "glm-margin":
        if parameters["separation"] != "quasi" and parameters["log10_margin"] <= THIN_MARGIN:
            return "thin margin"
        return "near separation" if exists else "separation"
    if family == "glm-scale":
        return "tiny responses" if parameters["log10_scale"] < 0 else "large counts"
    if family == "glm-table" and exists:
        return "controls"
    return PATHOLOGIES.get(family, "estimate exists" if exists else "no estimate")


def _ending(row: Any, exists: bool) -> str:
    if row["existence"] and exists:
        return "false alarm"
    if row["outcome"] == "silent":
        return "missed" if row["existence"] else "false stop" if row["stopped"] else "silent"
    if row["outcome"] in ("flagged", "refused"):
        return "gave up" if row["covered"] else "warned"
    return str(row["outcome"])


def _cells(run: Run) -> tuple[dict[str, dict[str, Cell]], dict[str, dict[str, Counter[str]]]]:
    """The cells and the counts of endings, by pathology and then by solver."""
    counts: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    examples: dict[tuple[str, str, str], str] = {}
    for row in run.query(SOLVES):
        exists = json.loads(row["notes"]).get("exists", True)
        kind, ending = pathology(row["family"], json.loads(row["parameters"]), exists), _ending(row, exists)
        counts[kind][row["solver"]][ending] += 1
        examples[kind, row["solver"], ending] = min(examples.get((kind, row["solver"], ending), "~"), row["case_id"])

    def cell(kind: str, solver: str, count: Counter[str]) -> Cell:
        found = [ending for ending in ENDINGS if count[ending]]
        if not found:
            return Cell("right" if count["pass"] else "–")
        detail = [f"{ending} on {count[ending]}, such as {examples[kind, solver, ending]}" for ending in found]
        return Cell(f"{found[0]} {count[found[0]]}/{count.total()}", ENDINGS[found[0]], detail)

    return {kind: {name: cell(kind, name, c) for name, c in counts[kind].items()} for kind in sorted(counts)}, counts


@section(61, "Where plain IRLS fails", in_terminal=True)
def cures(run: Run) -> Iterator[Block]:
    if PLAIN not in run.solvers:
        return
    variants = [
        name
        for name, declared in run.solvers.items()
        if declared["group"] == "IRLS" and declared["conventions"].get("estimate") != "firth"
    ]
    table, counts = _cells(run)

    def cured(kind: str, name: str) -> bool:
        return table[kind].get(name) == "right" and counts[kind][name].total() >= counts[kind][PLAIN].total()

    rows = [
        [kind, cells[PLAIN], ", ".join(name for name in variants if cured(kind, name)) or "none in this run"]
        for kind, cells in table.items()
        if PLAIN in cells and cells[PLAIN].shade
    ]
    if rows:
        caption = f"Textbook IRLS, and the variants that get every such problem right. {MEANINGS}"
        yield Table(caption, ["Pathology", PLAIN, "Cured by"], rows)


@section(62, "GLM solvers by pathology")
def matrix(run: Run) -> Iterator[Block]:
    table, _ = _cells(run)
    if solvers := [name for name in run.solvers if any(name in cells for cells in table.values())]:
        yield Table(
            f"The worst ending of each solver on each kind of problem, and how often. {MEANINGS}",
            ["Solver", *table],
            [[name, *(cells.get(name, "") for cells in table.values())] for name in solvers],
            matrix=True,
        )
