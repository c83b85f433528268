import typer

from kappa2.cli import options
from kappa2.cli.progress import progress


def command(
    solver: options.Solvers = None,
    suite: options.Suite = None,
    problems: options.Problems = None,
    shape: options.Shape = None,
    replicates: options.Replicates = None,
    seed: options.Seed = None,
    dtype: options.Dtype = None,
    reference: options.Reference = "proven",
    jobs: options.Jobs = None,
    timeout: options.Timeout = 60,
    out: options.Out = None,
) -> None:
    """Grade solvers on a suite, and write a report.

    By default every built-in solver runs on the suite `default`.
    """
    from kappa2.runner.processes import warm_up

    warm_up()

    from rich.console import Console

    from kappa2.registry import built_in_solvers
    from kappa2.report.blocks import build_report, printable
    from kappa2.report.render import print_summary, write_report
    from kappa2.runner.pool import Settings
    from kappa2.store import open_run
    from kappa2.study import run_into, select

    def notice(text: str) -> None:
        typer.echo(printable(text), err=True)

    settings = Settings(jobs, timeout, reference)
    selection = select(suite, "default", problems or (), shape, dtype, replicates, seed, notice)
    with progress(len(selection)) as advance:
        folder = run_into(out, selection, list(dict.fromkeys(solver or built_in_solvers())), settings, advance)
    with open_run(folder) as run:
        report = build_report(run)
        write_report(report, folder)
    print_summary(report, Console())
    typer.echo(f"\nReport: {printable(str(folder / 'report.html'))}")
