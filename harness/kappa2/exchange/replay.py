"""Stored answers in place of a solver's calls, so that they are judged exactly as in a run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kappa2.exchange.export import Entry, of_side
from kappa2.external.answers import read_answer
from kappa2.external.blocks import Block
from kappa2.judge import Outcome
from kappa2.record import CaseResult, Failure, Record
from kappa2.runner.call import call, unsupported
from kappa2.runner.grade import grade, grade_batch
from kappa2.runner.invariance import Invariances, bare_call
from kappa2.solvers import Solver
from kappa2_problems.errors import InputError
from kappa2_problems.model import Case, Problem


@dataclass(frozen=True)
class Replay:
    solver: Solver
    answers: Mapping[str, Sequence[Block]]  # by id
    missing: list[str] = field(default_factory=list)
    malformed: list[str] = field(default_factory=list)

    def graded(self, entry: Entry, case: Case) -> CaseResult:
        problem, folder = case.build(), entry.folder
        if folder and (not problem.invariance or unsupported(self.solver, problem)):
            (result,) = grade_batch([case], [self.solver], watch=lambda *_: self._outcome(entry.id, problem, call))
            self._note(entry.id, folder, result.solves[0].records[0])
            return result
        bare = grade(case, [replace(self.solver, models=())])  # the case alone, with no reference
        if not folder:
            record = Record("coef", None, None, None, "unsupported", "was not exported")
            return replace(bare, solves=(replace(bare.solves[0], records=(record,)),))

        def outcome(side: str, problem: Problem) -> Outcome:
            found = self._outcome(of_side(entry.id, side), problem, bare_call)
            if isinstance(found.result, Failure):
                self._note(of_side(entry.id, side), of_side(folder, side), found.result)
            return found

        checks = Invariances(problem)
        # A program works on files, so the caller's arrays are safe from it.
        return replace(bare, facts=checks.facts, solves=(checks.judge(self.solver, outcome, lambda: False),))

    def _outcome(self, label: str, problem: Problem, caller: Callable[..., Outcome]) -> Outcome:
        found = self.answers.get(label, ())
        if len(found) != 1:
            reason = f"it is answered again at line {found[1].line}." if found else "the answer is missing"
            return Outcome(Failure("crashed", reason))
        try:
            answer = read_answer(found[0], problem.X.shape[1])
        except InputError as error:
            return Outcome(Failure("crashed", str(error)))
        return replace(
            caller(self.solver, problem, lambda *_, **__: answer.deliver()), seconds=answer.values.get("seconds")
        )

    def _note(self, label: str, folder: str, judged: Record | Failure) -> None:
        if judged.verdict == "crashed" and label in self.answers:
            self.malformed.append(f"{label} (line {self.answers[label][0].line}): {judged.reason}")
        elif judged.verdict == "crashed":
            self.missing.append(f"{label} ({folder})")
