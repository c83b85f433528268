from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kappa2.cli import options
from kappa2.cli.progress import progress
from kappa2_problems.errors import InputError

if TYPE_CHECKING:
    from kappa2.gate import Result

FAILED_STATUS = 1

Solver = Annotated[
    str, typer.Argument(metavar="SOLVER", help="A built-in name, module:function, file.py:function or cmd:PROGRAM.")
]
Baseline = Annotated[Path | None, typer.Option(help="Gate against this file, not the promise.", metavar="FILE")]
Update = Annotated[bool, typer.Option("--update", help="Write the baseline, accepting what has changed.")]
Junit = Annotated[Path | None, typer.Option(help="Also write JUnit XML to this file.", metavar="FILE")]
Markdown = Annotated[Path | None, typer.Option(help="Also write Markdown to this file.", metavar="FILE")]


def finish(results: Sequence["Result"], junit: Path | None, markdown: Path | None, tables: bool = True) -> None:
    """Print the results, write the files that were asked for, and exit with 1 if any failed."""
    from kappa2.gate import result

    typer.echo("\n\n".join(each.text(tables) for each in results))
    if junit:
        _write(junit, result.junit(results))
    if markdown:
        _write(markdown, "\n".join(each.markdown() for each in results))
    if not all(results):
        raise typer.Exit(FAILED_STATUS)


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def command(
    solver: Solver,
    baseline: Baseline = None,
    update: Update = False,
    junit: Junit = None,
    markdown: Markdown = None,
    suite: options.Suite = None,
    problems: options.Problems = None,
    shape: options.Shape = None,
    replicates: options.Replicates = None,
    seed: options.Seed = None,
    dtype: options.Dtype = None,
    jobs: options.Jobs = None,
    timeout: options.Timeout = 60,
    out: Annotated[Path | None, typer.Option(help="Keep run.sqlite in this folder.")] = None,
) -> None:
    """Gate one solver against its promise, or against a baseline.

    The default suite is `quick`. The exit status is 1 if the gate fails.
    """
    from kappa2.gate import check

    files = [path.resolve() for path in (baseline, junit, markdown) if path]
    if len(set(files)) < len(files):
        raise InputError("--baseline, --junit and --markdown must name different files.")
    result = check(
        solver,
        baseline,
        update=update,
        suite=suite,
        problems=problems or (),
        shape=shape,
        dtype=dtype,
        replicates=replicates,
        seed=seed,
        jobs=jobs,
        timeout=timeout,
        out=out,
        progress=progress,
    )
    finish([result], junit, markdown)
