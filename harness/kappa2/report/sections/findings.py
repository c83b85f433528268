"""The first screen: who is silently wrong, and which solver to use."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from kappa2.report.blocks import Block, Table, Text, counted, section, show_seconds
from kappa2.report.featured import featured_first
from kappa2.report.regimes import NEAR, WELL_CONDITIONED, Regime, regimes
from kappa2.report.sweep import slope, sweeps
from kappa2.report.worst import Instance, describe, faults
from kappa2.store import Run

MOST_NAMED = 4
SQUARED = 1.5  # a slope from which the error follows κ² more nearly than κ


def listed(names: Sequence[str]) -> str:
    shown = [*names[: MOST_NAMED - 1], f"{len(names) - MOST_NAMED + 1} others"] if len(names) > MOST_NAMED else names
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def _counts(run: Run, *outcomes: str) -> dict[str, int]:
    """Of problems, by solver, the largest first."""
    marks = ", ".join("?" * len(outcomes))
    sql = f"SELECT solver, count(*) FROM solves WHERE outcome IN ({marks}) GROUP BY 1 ORDER BY 2 DESC, 1"
    return dict(run.query(sql, *outcomes).fetchall())


def _worst_silent(run: Run) -> dict[str, Instance]:
    found = defaultdict(list)
    for tallies in faults(run).values():
        for (solver, _), tally in tallies.items():
            if "silent" in tally.instances:
                found[solver].append(tally.instances["silent"])
    return {solver: max(instances) for solver, instances in found.items()}


@section(5, "Findings", in_terminal=True)
def findings(run: Run) -> Iterator[Block]:
    if not run.query("SELECT 1 FROM solves WHERE outcome != 'unsupported' LIMIT 1").fetchone():
        first = run.query("SELECT solver, reason FROM records LIMIT 1").fetchone()
        why = f" For example, {first['solver']} {first['reason']}." if first else ""
        yield Text(f"Nothing was judged: no solver took any of the problems.{why}")
        return
    silent = _counts(run, "silent")
    yield Text(_silence(run, silent))
    if lost := _counts(run, "crashed", "timeout"):
        yield Text(
            f"{listed(list(lost))} crashed or ran out of time, on {counted(sum(lost.values()), 'solve')} in all."
        )
    found = regimes(run)
    leading = [each for each in found if each.linear and each.dtype == found[0].dtype] or found[:MOST_NAMED]
    for regime in leading:
        yield Text(_advice(regime) + _caution(regime, silent))
    yield from _squaring(run)


def _silence(run: Run, counts: dict[str, int]) -> str:
    solvers = len(run.solvers)
    if not counts:
        return "No silent failures: no solver broke its promise without a signal."
    names = [f"{name} ({counted(count, 'problem')})" for name, count in counts.items()]
    worst = _worst_silent(run)
    solver = next(iter(counts))
    what, case_id = describe(run, worst[solver])
    who = f"{len(counts)} of {solvers} solvers broke their promise" if solvers > 1 else "the solver broke its promise"
    example = f"The worst case of {solver} is {case_id} ({what})."
    return f"Silent failures: {who} with no sign of trouble: {listed(names)}. {example}"


def _advice(regime: Regime) -> str:
    best, *others = regime.standings
    opening = f"{regime.title[0].upper()}{regime.title[1:]}:"
    if best.kept < best.taken:
        share = f"on {best.kept:,} of {counted(best.taken, 'problem')}"
        if not others:
            return f"{opening} {best.solver} keeps the attainable accuracy {share}."
        closest = f"; {best.solver} comes closest, {share}" if best.kept else ""
        return f"{opening} no solver always keeps the attainable accuracy{closest}."
    time = " ({} at {:,}×{})".format(show_seconds(best.seconds), *regime.shape) if best.seconds else ""
    keepers = 1 + sum(each.kept == each.taken for each in others)
    rank = "the fastest" if best.seconds else "one"
    place = "" if not others else "alone " if keepers == 1 else f"is {rank} of {keepers} that "
    verb = "keep" if keepers > 1 else "keeps"
    return f"{opening} {best.solver}{time} {place}{verb} the attainable accuracy, on {_all(best.taken)}."


def _caution(regime: Regime, silent: dict[str, int]) -> str:
    """Real data may straddle regimes, so advice must not hide a silent failure in another."""
    best, *others = regime.standings
    if best.solver not in silent or best.kept < best.taken or not others:
        return ""
    safe = next((each.solver for each in others if each.kept == each.taken and each.solver not in silent), None)
    return " It fails silently elsewhere" + (f"; {safe} is the fastest that never does." if safe else ".")


def _all(problems: int) -> str:
    return "the one problem" if problems == 1 else f"all {problems:,} problems"


def _squaring(run: Run) -> Iterator[Block]:
    for sweep in sweeps(run)[:1]:
        slopes = {name: slope(curves.get(0, {}), sweep.dtype) for name, curves in sweep.curves.items()}
        if squared := featured_first(run, (name for name, value in slopes.items() if value and value >= SQUARED)):
            yield Text(f"Even at zero residual, the error grows as κ² for {listed(squared)}.")


@section(17, "Silent failures", in_terminal=True)
def silent_failures(run: Run) -> Iterator[Block]:
    worst = _worst_silent(run)
    rows = [
        [solver, f"{count:,}", "{}. {}".format(*describe(run, worst[solver]))]
        for solver, count in _counts(run, "silent").items()
    ]
    if rows:
        caption = "Results outside the solver's promise, with no sign of trouble. kappa2 repro takes a case's id."
        yield Table(caption, ["Solver", "Problems", "Worst case"], rows, numeric=[1])


@section(12, "Which solver to use")
def choice(run: Run) -> Iterator[Block]:
    rows = []
    for regime in regimes(run):
        best = regime.standings[0]
        equals = [each.solver for each in regime.standings[1:] if each.kept * best.taken == best.kept * each.taken]
        timing = [show_seconds(best.seconds), "{:,}×{}".format(*regime.shape)] if best.seconds else ["–", "–"]
        if best.kept:
            kept = f"{best.kept:,} of {best.taken:,}"
            rows.append([regime.title, best.solver, kept, *timing, listed(equals) if equals else "–"])
    if rows:
        yield Table(
            f"The fastest of the solvers that most often keep the attainable accuracy: coefficients within {NEAR} "
            "times the bound, and no silent failure of any quantity, on problems that allow a correct digit. Well "
            f"conditioned is κ ≤ {WELL_CONDITIONED} with columns scaled; a close fit is κ‖r‖/‖y‖ ≤ 1.",
            ["Regime", "Solver", "Kept on", "Time", "At", "As accurate"],
            rows,
            numeric=[2, 3, 4],
        )
