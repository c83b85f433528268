"""The one implementation behind `kappa2 check`, `kappa2 diff`, `kappa2.check` and the pytest cases."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

from kappa2.gate.baseline import Baseline, Yardstick, read_baseline, write_baseline
from kappa2.gate.commands import reproducer
from kappa2.gate.counting import coverage, failures
from kappa2.gate.findings import OVERALL, Finding, failure
from kappa2.gate.measurement import Measurement, kind_of, measure
from kappa2.gate.pooling import digit_changes
from kappa2.gate.result import Reproduce, Result, family_results
from kappa2.store import Run, open_run
from kappa2_problems.errors import InputError

DEFAULT_SUITE = "quick"
PathLike: TypeAlias = str | Path
Progress: TypeAlias = Callable[[int], AbstractContextManager[Callable[[int], None]]]


def findings(now: Measurement, before: Baseline | None) -> list[Finding]:
    if before is None:
        found = [failure("failed", rows) for rows in now.failures.values()]
    else:
        found = [*failures(before, now), *coverage(before, now)]
        # Lost digits are no news where a new failure has the same cause.
        told = {(each.family, kind_of(each.cause)) for each in found if each.status == "failed" and each.example}
        found += [each for each in digit_changes(before, now) if (each.family, kind_of(each.cause)) not in told]
    if not now.baseline.judged:
        cause = next((row.reason for row in sorted(now.rows, key=lambda row: row.verdict == "unsupported")), "")
        found.append(Finding("failed", OVERALL, "nothing was judged", cause=cause))
    return found


def _result(now: Measurement, before: Baseline | None, against: str, reproduce: Reproduce | None) -> Result:
    changed = before is not None and before.made_with != now.made_with
    notes = [f"Before: {before.made_with}.", f"Now: {now.made_with}."] if before and changed else []
    reproduce = reproduce or reproducer(now.solver)
    return Result(now.solver, against, family_results(now), findings(now, before), reproduce, notes)


def _load(baseline: PathLike | None, update: bool, yardstick: Yardstick) -> Baseline | None:
    if baseline is None and update:
        raise InputError("--update needs --baseline, the file to write.")
    if baseline is None or (update and not Path(baseline).exists()):
        return None
    return read_baseline(Path(baseline), yardstick)


def gate_run(
    run: Run,
    solver: str | None = None,
    baseline: PathLike | None = None,
    update: bool = False,
    reproduce: Reproduce | None = None,
) -> Result:
    """Gate one solver of a stored run. `update` writes the baseline, and accepts whatever has changed."""
    now = measure(run, solver)
    before = _load(baseline, update, now.yardstick)
    result = _result(now, before, f"the baseline {baseline}" if before else "its promise", reproduce)
    if baseline is None or not update:
        return result
    if not now.baseline.judged:
        return replace(result, notes=[f"{baseline} was not written."])
    after = now.baseline.with_reasons_of(before) if before else now.baseline
    write_baseline(Path(baseline), after)
    written = _result(now, after, f"the baseline {baseline}", reproduce)
    accepted = [f"Accepted in {each.family}: {each.text}." for each in result.failures] if before else []
    found = [*written.findings, *result.having("better")]
    return replace(written, findings=found, notes=[*accepted, f"Wrote {baseline}."])


def compare_runs(first: Run, second: Run, solvers: Sequence[str] = (), against: str = "the first run") -> list[Result]:
    """The second run against the first, solver by solver. Two runs of one solver each match under any names."""
    names = list(solvers) or [name for name in second.solvers if name in first.solvers]
    pairs = list(zip(names, names, strict=True))
    if not pairs and len(first.solvers) == len(second.solvers) == 1:
        pairs = list(zip(first.solvers, second.solvers, strict=True))
    if not pairs:
        raise InputError("The two runs have no solver in common.")
    results: list[Result] = []
    idle: list[Result] = []
    for old, new in pairs:
        before, now = measure(first, old).baseline, measure(second, new)
        if mismatch := before.yardstick.mismatch(now.yardstick):
            raise InputError(f"The runs cannot be compared: the first {mismatch}.")
        result = _result(now, before, against, None)
        (results if before.judged or now.baseline.judged else idle).append(result)
    # A run holds solvers that its suite has nothing for. That is no change, unless there is nothing else.
    return results or idle


def problem_paths(problems: PathLike | Sequence[PathLike]) -> list[Path]:
    return [Path(problems)] if isinstance(problems, str | Path) else list(map(Path, problems))


def check(
    solver: str | Callable[..., Any],
    baseline: PathLike | None = None,
    *,
    update: bool = False,
    suite: PathLike | None = None,
    problems: PathLike | Sequence[PathLike] = (),
    shape: str | None = None,
    dtype: str | None = None,
    replicates: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    timeout: float = 60,
    out: PathLike | None = None,
    progress: Progress = lambda _: nullcontext(lambda _: None),
) -> Result:
    """Gate a solver against its promise, or against a baseline file, which `update` writes.

    The options are those of `kappa2 check`. The result has `passed`, and prints as a table.
    """
    from kappa2.runner.processes import warm_up

    warm_up()

    from kappa2.runner.pool import Settings
    from kappa2.study import run_into, select

    settings, paths = Settings(jobs, timeout), problem_paths(problems)
    selection = select(suite, DEFAULT_SUITE, paths, shape, dtype, replicates, seed)
    _load(baseline, update, Yardstick.of(selection.definition()))  # a bad baseline should not cost a run
    with TemporaryDirectory(prefix="kappa2-") if out is None else nullcontext(out) as folder:
        with progress(len(selection)) as advance:
            run_into(Path(folder), selection, [solver], settings, advance)
        with open_run(Path(folder)) as run:
            return gate_run(run, None, baseline, update, reproducer(solver, paths))
