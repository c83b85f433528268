"""A run from start to end: which cases and solvers, and storing what the workers send back."""

import json
import sqlite3
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from shlex import quote
from time import perf_counter
from typing import Any

from kappa2 import metrics
from kappa2.environment import environment, machine
from kappa2.folders import DEFAULT_FOLDER, locked, new_folder, require_free
from kappa2.registry import SolverSpec, get_solvers
from kappa2.runner.cluster import Share, grade_on_cluster
from kappa2.runner.pool import Parcel, Settings, grade_parcel
from kappa2.solvers import Solver
from kappa2.store import FILE_NAME, Run, create_run, open_run
from kappa2_problems import families
from kappa2_problems.errors import InputError
from kappa2_problems.model import Case
from kappa2_problems.readers import read_cases
from kappa2_problems.suite import Suite, load_suite


@dataclass(frozen=True)
class Selection:
    """The cases of a suite, of files, or of both."""

    suite: Suite | None
    files: Sequence[Case]

    def __len__(self) -> int:
        return len(self.suite or ()) + len(self.files)

    def __iter__(self) -> Iterator[Case]:
        yield from self.files
        yield from self.suite or ()

    @property
    def name(self) -> str:
        parts = [self.suite.name] if self.suite else []
        return "+".join(parts + sorted({case.family for case in self.files}))

    def definition(self) -> dict[str, Any]:
        return (self.suite.definition() if self.suite else {}) | {
            "name": self.name,
            "files": [case.id for case in self.files],
        }


def select(
    suite: str | Path | None,
    default_suite: str,
    problems: Sequence[Path] = (),
    shape: str | None = None,
    dtype: str | None = None,
    replicates: int | None = None,
    seed: int | None = None,
    notice: Callable[[str], None] = lambda _: None,
) -> Selection:
    """Problem files replace the default suite, and add to one that is named."""
    files = [case for path in problems for case in read_cases(path, dtype or "float64", notice)]
    ids = [case.id for case in files]
    if twice := next((case_id for case_id in ids if ids.count(case_id) > 1), None):
        raise InputError(f"Two problem files would both be called {twice}. Rename one, or name it once.")
    if suite is None and problems:
        if not (shape is None and replicates is None and seed is None):
            raise InputError("--shape, --replicates and --seed apply to a suite, not to problem files.")
        return Selection(None, files)
    return Selection(load_suite(default_suite if suite is None else suite, shape, dtype, replicates, seed), files)


def fill(
    run: Run,
    selection: Selection,
    specs: Sequence[SolverSpec],
    settings: Settings,
    advance: Callable[[int], None] = lambda _: None,
) -> None:
    """Grade every case that the run does not hold yet. `advance` hears how many cases each batch held."""
    start, solvers, parcel = perf_counter(), get_solvers(specs), Parcel.of(specs)
    identity = _identity(selection, solvers, settings)
    if "suite" not in run.meta:
        run.set_meta(definitions={"generators": families.VERSION, "metrics": metrics.VERSION})
        run.add_solvers([solver.description() for solver in solvers])
        run.set_meta(
            suite=selection.definition(),
            environment=environment(),
            reference=settings.route,
            complete=False,
            identity=identity,
        )
    elif changed := [name for name, digest in identity.items() if run.meta["identity"][name] != digest]:
        raise InputError(
            f"The run cannot be resumed, because this has changed since it began: {' and '.join(changed)}."
        )
    (done,) = run.query("SELECT count(*) FROM cases").fetchone()
    advance(done)
    cases = (case for case in selection if not (done and run.holds(case.id)))
    if settings.scheduler:
        shares = grade_on_cluster(cases, len(selection) - done, parcel, settings)
    else:
        shares = _grade_here(cases, parcel, settings)
    with closing(shares):
        for where, batch in shares:
            run.add(batch, where)
            advance(len(batch))
    run.set_meta(complete=True, seconds=run.meta.get("seconds", 0) + perf_counter() - start)


def _grade_here(cases: Iterator[Case], parcel: Parcel, settings: Settings) -> Generator[Share, None, None]:
    here = machine()
    with closing(grade_parcel(cases, parcel, settings)) as batches:
        for batch in batches:
            yield here, batch


def _identity(selection: Selection, solvers: Sequence[Solver], settings: Settings) -> dict[str, str]:
    """Digests of what must be the same for two sittings to make one run."""
    problems = (case.build() for case in selection.files)
    parts = {
        "the problems": [selection.definition(), [sha256(p.X.tobytes() + p.y.tobytes()).hexdigest() for p in problems]],
        # The module of a solver file is named after the file's content.
        "the solvers": [(each.description(), getattr(each.function, "__module__", "")) for each in solvers],
        "the reference": settings.route,
        "the version of kappa2": version("kappa2"),
    }
    return {name: sha256(json.dumps(part, default=str).encode()).hexdigest() for name, part in parts.items()}


def run_into(
    out: Path | None,
    selection: Selection,
    specs: Sequence[SolverSpec],
    settings: Settings,
    advance: Callable[[int], None] = lambda _: None,
    resume: bool = False,
    options: Mapping[str, Any] | None = None,
) -> Path:
    """Store a run in `out`, or in a new folder under reports/, and return the folder.

    `options` are kept for `stored_options`.
    """
    Parcel.of(specs)  # a bad solver stops the run before it leaves anything behind
    folder = out or DEFAULT_FOLDER
    try:
        folder = out or new_folder(selection.name)
        with locked(folder):
            resume = resume and (folder / FILE_NAME).exists()
            if not resume:
                require_free(folder, otherwise=", or finish that run with --resume")
            try:
                with open_run(folder, writable=True) if resume else create_run(folder / FILE_NAME) as run:
                    if not resume:
                        run.set_meta(options=options or {})
                    fill(run, selection, specs, settings, advance)
            except (InputError, KeyboardInterrupt) as error:
                if not resume and _is_empty(folder):  # so that the mended command can use the same folder
                    (folder / FILE_NAME).unlink()
                elif isinstance(error, KeyboardInterrupt):
                    error.add_note(_how_to_resume(folder))
                raise
    except (OSError, sqlite3.OperationalError) as error:
        hint = f" {_how_to_resume(folder)}" if (folder / FILE_NAME).is_file() else ""
        raise InputError(f"Cannot write the run to {folder}: {error}.{hint}") from None
    return folder


def stored_options(folder: Path) -> dict[str, Any]:
    """The options that the run in this folder was started with; none if there is no run."""
    if not (folder / FILE_NAME).exists():
        return {}
    with open_run(folder) as run:
        return dict(run.meta.get("options", {}))


def _is_empty(folder: Path) -> bool:
    with open_run(folder) as run:
        return run.query("SELECT 1 FROM cases").fetchone() is None


def _how_to_resume(folder: Path) -> str:
    return f"What is stored is whole. To finish: kappa2 run --resume --out {quote(str(folder))}"
