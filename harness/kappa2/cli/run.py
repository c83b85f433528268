import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from kappa2.cli import options
from kappa2.cli.progress import progress
from kappa2_problems.errors import InputError

INTERRUPTED_STATUS = 130  # what a shell reports for Ctrl-C


def command(
    solver: options.Solvers = None,
    suite: options.Suite = None,
    problems: options.Problems = None,
    shape: options.Shape = None,
    replicates: options.Replicates = None,
    seed: options.Seed = None,
    dtype: options.Dtype = None,
    reference: Annotated[
        str | None, typer.Option(help="The route to the exact answers.  [default: proven]", metavar="proven|mpmath")
    ] = None,
    jobs: options.Jobs = None,
    timeout: Annotated[float | None, typer.Option(help="Seconds allowed for one solve.  [default: 60]")] = None,
    memory: options.Memory = None,
    scheduler: options.Scheduler = None,
    out: options.Out = None,
    resume: Annotated[bool, typer.Option("--resume", help="Finish the run in --out, with its own options.")] = False,
) -> None:
    """Grade solvers on a suite, and write a report.

    By default every built-in solver and installed library runs on the suite `default`.
    """
    from kappa2.runner.processes import warm_up

    if not scheduler:
        warm_up()

    from kappa2.registry import default_solvers
    from kappa2.report.blocks import printable
    from kappa2.runner.pool import Settings
    from kappa2.study import run_into, select, stored_options

    def notice(text: str) -> None:
        typer.echo(printable(text), err=True)

    if resume and out is None:
        raise InputError("--resume needs --out, the folder of the run to finish.")
    cases = {
        "suite": suite,
        "problems": problems,
        "shape": shape,
        "replicates": replicates,
        "seed": seed,
        "dtype": dtype,
    }
    running = {"route": reference, "timeout": timeout, "memory": memory}
    given: dict[str, Any] = stored_options(out) if resume and out else {}
    given |= {name: value for name, value in {"solver": solver, **cases, **running}.items() if value not in (None, [])}
    settings = Settings(jobs, scheduler=scheduler, **{name: given[name] for name in running if name in given})
    chosen: dict[str, Any] = {name: given.get(name) for name in cases}
    chosen["problems"] = [Path(path) for path in given.get("problems", ())]
    selection = select(default_suite="default", notice=notice, **chosen)
    specs = list(dict.fromkeys(given.get("solver") or default_solvers()))
    try:
        with progress(len(selection)) as advance:
            folder = run_into(out, selection, specs, settings, advance, resume, given)
    except KeyboardInterrupt as interruption:
        notice(" ".join(["Stopped.", *getattr(interruption, "__notes__", ())]))
        sys.exit(INTERRUPTED_STATUS)
    show(folder)


def show(folder: Path) -> None:
    """Write the report of a stored run, and print its summary."""
    from rich.console import Console

    from kappa2.report.blocks import build_report, printable
    from kappa2.report.render import print_summary, write_report
    from kappa2.store import open_run

    with open_run(folder) as run:
        report = build_report(run)
        try:
            write_report(report, folder)
        except OSError as error:
            raise InputError(f"The run is stored in {folder}, but its report cannot be written: {error}.") from None
    print_summary(report, Console())
    typer.echo(f"\nReport: {printable(str(folder / 'report.html'))}")
