"""What went wrong, and how often."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from kappa2.record import VERDICTS
from kappa2.report.blocks import Block, Table, Text, section, show_digits
from kappa2.store import Run


@section(10, "Silent failures", in_terminal=True)
def silent_failures(run: Run) -> Iterator[Block]:
    counts = dict(run.query("SELECT solver, count(*) FROM solves WHERE outcome = 'silent' GROUP BY solver").fetchall())
    if not counts:
        yield Text("None: no solver broke its promise without a signal.")
        return
    # SQLite takes the other columns from the row that holds the maximum.
    worst = run.query(
        """SELECT solver, quantity, error, bound, reason, case_id,
                  max(min(error, 1) / max(allowed, 1e-300) * (quantity != 'rank'))
           FROM records WHERE verdict = 'silent' GROUP BY solver"""
    )
    rows = [
        [row["solver"], f"{counts[row['solver']]:,}", _describe(*row[1:6])]
        for row in sorted(worst, key=lambda row: -counts[row["solver"]])
    ]
    caption = "Results outside the solver's promise, with no sign of trouble."
    yield Table(caption, ["Solver", "Problems", "Worst case"], rows, numeric=[1])


def _describe(quantity: str, error: float, bound: float, reason: str, case_id: str) -> str:
    reason = "" if reason.endswith("short of the attainable") else f"; {reason}"
    digits = f"{show_digits(error)} digits of {show_digits(bound)} attainable" if bound else f"off by {error:g}"
    return f"{quantity}: {digits}{reason}. {case_id}"


@section(20, "Verdicts", in_terminal=True)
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
    yield Table(caption, ["Solver", "Promise", *shown], rows, numeric=range(2, 2 + len(shown)))


@section(25, "Errors, warnings and crashes", in_terminal=True)
def troubles(run: Run) -> Iterator[Block]:
    found = run.query(
        """SELECT solver, outcome, count(DISTINCT case_id), min(case_id), iif(outcome = 'flagged', signal, reason)
           FROM records WHERE verdict = outcome
           AND (outcome IN ('crashed', 'timeout') OR (covered AND outcome IN ('flagged', 'refused')))
           GROUP BY solver, outcome"""
    )
    rows = [[solver, outcome, f"{number:,}", f"{why}. {case_id}"] for solver, outcome, number, case_id, why in found]
    if rows:
        caption = "Crashes and time-outs, and errors or warnings on problems that the solver's promise covers."
        yield Table(caption, ["Solver", "Verdict", "Problems", "Example"], rows, numeric=[2])
