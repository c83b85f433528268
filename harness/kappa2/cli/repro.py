from pathlib import Path
from typing import Annotated

import typer

from kappa2.cli import options
from kappa2.cli.check import Solver

Script = Annotated[Path, typer.Option(help="A new .py file for the script, or a folder for repro.py.", metavar="PATH")]


def command(
    solver: Solver,
    case: Annotated[
        str | None, typer.Argument(metavar="[CASE]", help="A case id.  [default: the worst failure of a check]")
    ] = None,
    quantity: Annotated[str | None, typer.Option(help="The quantity that must keep failing.", metavar="NAME")] = None,
    problems: options.Problems = None,
    seconds: Annotated[float, typer.Option(help="Stop shrinking after this long.")] = 60,
    timeout: options.Timeout = 10,
    out: Script = Path(),
) -> None:
    """Shrink a failing case into a script that needs no kappa2."""
    from kappa2.runner.processes import warm_up

    warm_up()

    from kappa2.hunting import repro

    typer.echo(
        repro(solver, case, quantity=quantity, problems=problems or (), seconds=seconds, timeout=timeout, out=out)
    )
