"""What went wrong, and how often."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from kappa2.record import VERDICTS
from kappa2.report.blocks import Block, Table, section
from kappa2.report.joins import SCORES
from kappa2.store import Run


@section(22, "Verdicts", in_terminal=True)
def verdicts(run: Run) -> Iterator[Block]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for solver, outcome, number in run.query("SELECT solver, outcome, count(*) FROM solves GROUP BY 1, 2"):
        counts[solver][outcome] = number
    shown = [v for v in VERDICTS if v in ("silent", "pass") or any(count[v] for count in counts.values())]
    rows = [
        [name, str(declared["promise"]), *(f"{counts[name][v]:,}" if counts[name][v] else "·" for v in shown)]
        for name, declared in run.solvers.items()
    ]
    caption = (
        "Problems, by the worst failure on any quantity. Each solver is held to its own promise, so a weak "
        "promise passes easily; unjudged means that it allows no correct digit."
    )
    yield Table(caption, ["Solver", "Promise", *shown], rows, numeric=range(2, 2 + len(shown)), secondary=True)


@section(25, "Errors, warnings and crashes", in_terminal=True)
def troubles(run: Run) -> Iterator[Block]:
    found = run.query(
        f"""SELECT solver, outcome, count(DISTINCT case_id), min(case_id), iif(outcome = 'flagged', signal, reason)
           FROM {SCORES}
           WHERE verdict = outcome
           AND (outcome IN ('crashed', 'timeout') OR (covered AND outcome IN ('flagged', 'refused')))
           GROUP BY solver, outcome"""
    )
    rows = [[solver, outcome, f"{number:,}", f"{why} ({case_id})"] for solver, outcome, number, case_id, why in found]
    if rows:
        caption = "Crashes and time-outs, and errors or warnings on problems that the solver's promise covers."
        yield Table(caption, ["Solver", "Verdict", "Problems", "Example"], rows, numeric=[2], secondary=True)
