"""A file of answers to an export, judged into an ordinary run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any

from kappa2 import metrics
from kappa2.environment import environment
from kappa2.exchange.export import Export, of_side, problems_of
from kappa2.exchange.replay import Replay
from kappa2.external.blocks import Block, blocks
from kappa2.external.declarations import declared_solver
from kappa2.external.problems import FORMAT_VERSION
from kappa2.fit import Fit
from kappa2.record import CaseResult
from kappa2.runner.call import unsupported
from kappa2.solvers import Solver
from kappa2.store import FILE_NAME, create_run
from kappa2_problems import families
from kappa2_problems.errors import InputError

UNDECLARED = Block("solver", str(FORMAT_VERSION), line=0, ended=True)


@dataclass(frozen=True)
class Graded:
    export: Export
    solver: Solver
    results: Sequence[CaseResult]
    faults: dict[str, list[str]]  # by kind: missing, extra, malformed
    undeclared: int  # answers to cases that the solver does not declare it takes
    seconds: float


def read_answers(path: Path) -> tuple[Solver, dict[str, list[Block]]]:
    """The solver, and every answer block by its case. The outputs of several runs may be joined in one file."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as lines:
            found = list(blocks(lines))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    answers: dict[str, list[Block]] = {}
    for block in found:
        if block.kind == "answer":
            answers.setdefault(block.label, []).append(block)
    if not answers:
        raise InputError(f"{path} holds no answer. It must be UTF-8 text with 'kappa2 answer ID' blocks.")
    declared = [block for block in found if block.kind == "solver"] or [UNDECLARED]
    if other := next((block for block in declared if block.entries != declared[0].entries), None):
        raise InputError(f"{path} declares two solvers, at lines {declared[0].line} and {other.line}.")
    try:
        return declared_solver(declared[0], path.stem, _not_callable), answers
    except InputError as error:
        raise InputError(f"{path}, line {declared[0].line}: {error}") from None


def _not_callable(X: Any, y: Any, **keywords: Any) -> Fit:
    raise TypeError("a file of answers cannot solve other problems")


def grade_answers(export: Export, path: Path, advance: Callable[[int], None] = lambda _: None) -> Graded:
    """A missing or malformed answer gets the verdict `crashed`."""
    start, (solver, answers) = perf_counter(), read_answers(path)
    replay, results, undeclared = Replay(solver, answers), [], 0
    extra = dict(answers)
    for entry in export.entries.values():
        case = export.case(entry)
        results.append(replay.graded(entry, case))
        for side, problem in problems_of(case.build()).items():
            if extra.pop(of_side(entry.id, side), None):
                undeclared += bool(not entry.folder or unsupported(solver, problem))
        advance(1)
    named = [f"{label} (line {found[0].line})" for label, found in extra.items()]
    faults = {"missing": replay.missing, "extra": named, "malformed": replay.malformed}
    return Graded(export, solver, results, {k: v for k, v in faults.items() if v}, undeclared, perf_counter() - start)


def store(graded: Graded, folder: Path) -> None:
    with create_run(folder / FILE_NAME) as run:
        definitions = {"generators": families.VERSION, "metrics": metrics.VERSION}
        run.set_meta(suite=graded.export.suite, environment=environment(), reference="proven", complete=False)
        run.add_solvers([graded.solver.description()])
        run.add(graded.results)
        run.set_meta(definitions=definitions, complete=True, seconds=graded.seconds)
