"""A run from start to end: which cases and solvers, and storing what the workers send back."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from time import perf_counter
from typing import Any

from kappa2.environment import environment
from kappa2.registry import SolverSpec, get_solvers
from kappa2.runner.pool import Settings, grade_all
from kappa2.store import FILE_NAME, Run, create_run
from kappa2_problems.errors import InputError
from kappa2_problems.model import Case
from kappa2_problems.readers import read_cases
from kappa2_problems.suite import Suite, load_suite

DEFAULT_FOLDER = Path("reports")
OUTPUTS = (FILE_NAME, "report.html", "report.md")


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
    """Grade every case into a new run. `advance` hears how many cases each batch held."""
    start = perf_counter()
    run.set_meta(suite=selection.definition(), environment=environment(), reference=settings.route, complete=False)
    run.add_solvers([solver.description() for solver in get_solvers(specs)])
    with closing(grade_all(selection, specs, settings)) as batches:
        for batch in batches:
            run.add(batch)
            advance(len(batch))
    run.set_meta(complete=True, seconds=perf_counter() - start)


def run_into(
    out: Path | None,
    selection: Selection,
    specs: Sequence[SolverSpec],
    settings: Settings,
    advance: Callable[[int], None] = lambda _: None,
) -> Path:
    """Store a run in `out`, or in a new folder under reports/. Returns the folder."""
    get_solvers(specs)  # bad names stop the run before it leaves anything behind
    try:
        folder = _new_folder(selection.name) if out is None else _free_folder(out)
        with create_run(folder / FILE_NAME) as run:
            fill(run, selection, specs, settings, advance)
    except (OSError, sqlite3.OperationalError) as error:
        raise InputError(f"Cannot write the run to {out or DEFAULT_FOLDER}: {error}.") from None
    return folder


def _free_folder(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for name in OUTPUTS:
        if (folder / name).exists():
            raise InputError(f"{folder} already holds {name} from an earlier run. Choose another --out.")
    return folder


def _new_folder(name: str) -> Path:
    stem = f"{datetime.now():%Y-%m-%d-%H%M%S}-{name}"
    for number in count(1):
        folder = DEFAULT_FOLDER / (stem if number == 1 else f"{stem}-{number}")
        DEFAULT_FOLDER.mkdir(exist_ok=True)
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    return folder
