"""From a failing case to a short script."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from kappa2.gate.checking import PathLike, check, problem_paths
from kappa2.gate.findings import cause_of
from kappa2.hunting.probe import Trial, open_probe, worst
from kappa2.hunting.script import script
from kappa2.hunting.shrinking import shrink
from kappa2.record import Record
from kappa2.registry import SolverSpec, get_solver
from kappa2.report.blocks import digits, printable
from kappa2_problems.errors import InputError, lookup, unknown
from kappa2_problems.families.cases import case_from_id
from kappa2_problems.model import DTYPES, Case, Problem
from kappa2_problems.readers import read_cases

MOST_ENTRIES = 100_000  # of a problem that is written out: about 2 MB of text


@dataclass(frozen=True, repr=False)
class Repro:
    problem: Problem
    record: Record
    fails: bool
    summary: Sequence[str]
    script: str
    path: Path | None = None

    def __repr__(self) -> str:
        end = f"Wrote {printable(str(self.path))}." if self.path else f"\n{self.script}"
        return "\n".join([*map(printable, self.summary), end])


def require_seconds(seconds: float) -> None:
    if not seconds > 0:
        raise InputError(f"seconds must be above 0, not {seconds}.")


def script_path(out: PathLike | None) -> Path | None:
    """A .py file that does not exist yet, or the first free name in a folder."""
    if out is None:
        return None
    if Path(out).suffix != ".py":
        names = (Path(out) / f"repro{'' if number == 1 else f'-{number}'}.py" for number in count(1))
        return next(path for path in names if not path.exists())
    if Path(out).exists():
        raise InputError(f"{out} exists already. Choose another --out.")
    return Path(out)


def _summary(name: str, trial: Trial, standing: str, origin: str, shape: tuple[int, ...]) -> list[str]:
    record, (n, p) = trial.record, trial.problem.X.shape
    if record.error is None:
        seen = f"gives no answer ({record.verdict})"
    elif record.bound == 0:
        seen = f"gets {record.quantity} {'wrong' if trial.fails else 'right'}"
    else:
        achieved, attainable = digits(record.error), digits(record.bound)
        seen = f"gets {achieved:.1f} digits of {record.quantity}, where {attainable:.1f} are attainable"
        seen += {"silent": ", and gives no warning", "flagged": ", and signals trouble"}.get(record.verdict, "")
    return [
        f"On this {n}×{p} problem, {name} {seen}.",
        *([f"Likely cause: {cause_of(record.reason)}."] if trial.fails and record.reason else []),
        standing,
        f"{'Shrunk from' if trial.fails else 'The problem is'} {origin} ({shape[0]}×{shape[1]}).",
    ]


def shrunken(
    spec: SolverSpec,
    problem: Problem,
    generated: Case | None,
    origin: str,
    quantity: str | None,
    seconds: float,
    timeout: float,
    path: Path | None,
) -> Repro:
    """A failure is one against the solver's promise, or else against the attainable accuracy."""
    solver = get_solver(spec)
    for attainable in (False, True):
        with open_probe(spec, attainable, timeout) as probe:
            trials = probe(problem)
            trial = worst(trials, [quantity] if quantity else ())
            if trial is None:
                raise unknown("quantity of this fit", quantity, [each.record.quantity for each in trials])
            if trial.record.verdict == "unsupported":
                raise InputError(f"{solver.name} cannot solve {origin}: it {trial.record.reason}.")
            if trial.fails:
                standing = (
                    "Its declared promise allowed this before shrinking." if attainable else "This breaks its promise."
                )
                trial = shrink(probe, trial, generated, seconds)
                break
    else:
        standing = "That is no failure, so nothing was shrunk."
    assert trial is not None
    if trial.problem.X.size > MOST_ENTRIES:
        raise InputError(f"The problem still has {trial.problem.X.size:,} entries; a script holds {MOST_ENTRIES:,}.")
    summary = _summary(solver.name, trial, standing, origin, problem.X.shape)
    text, gaps = script(solver, trial, summary)
    result = Repro(trial.problem, trial.record, trial.fails, [*summary, *gaps], text)
    if path is None:
        return result
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return replace(result, path=path)


def _first_failure(solver: SolverSpec, paths: list[Path], timeout: float) -> tuple[str, str]:
    examples = [each.example for each in check(solver, problems=paths, timeout=timeout).failures if each.example]
    if not examples:
        raise InputError(f"{get_solver(solver).name} has no failing case in a check. Name a case, or use kappa2 hunt.")
    row = max(examples, key=lambda row: (row.verdict == "silent", row.attainable - row.digits))
    return row.case_id, row.quantity


def repro(
    solver: SolverSpec,
    case: str | None = None,
    *,
    quantity: str | None = None,
    problems: PathLike | Sequence[PathLike] = (),
    seconds: float = 60,
    timeout: float = 10,
    out: PathLike | None = None,
) -> Repro:
    """Shrink the case with this id, for up to `seconds`, into a script that needs no kappa2.

    Without an id it takes the worst failure of a check. `problems` holds the file of a case that no family
    made. `out` is a file for the script.
    """
    require_seconds(seconds)
    paths, path = problem_paths(problems), script_path(out)
    if case is None:
        case, worst_quantity = _first_failure(solver, paths, timeout)
        quantity = quantity or worst_quantity
    if "/seed:" in case or not paths:
        found = generated = case_from_id(case)
        return shrunken(solver, found.build(), generated, found.id, quantity, seconds, timeout, path)
    dtype = next((name for name in DTYPES if case.endswith(name)), "float64")
    found = lookup("case", case, {each.id: each for file in paths for each in read_cases(file, dtype)})
    return shrunken(solver, found.build(), None, found.id, quantity, seconds, timeout, path)
