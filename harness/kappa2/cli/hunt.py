from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from kappa2.cli import options
from kappa2.cli.check import FAILED_STATUS, Solver
from kappa2.cli.progress import progress
from kappa2.cli.repro import Script


def command(
    solver: Solver,
    budget: Annotated[int, typer.Option(help="Problems to try.")] = 1000,
    seconds: Annotated[float, typer.Option(help="Stop searching, and then shrinking, after this long.")] = 60,
    seed: options.Seed = None,
    quantity: Annotated[
        list[str] | None, typer.Option(help="What to look at. Repeatable.  [default: coef, fitted]", metavar="NAME")
    ] = None,
    suite: options.Suite = None,
    shape: Annotated[str, typer.Option(help="The largest shape to ask a family for.", metavar="NxP")] = "10x4",
    dtype: options.Dtype = None,
    timeout: options.Timeout = 10,
    out: Script = Path(),
) -> None:
    """Search for the problem on which a solver falls furthest below the attainable accuracy.

    A failure is shrunk into a script, and the exit status is 1.
    """
    from kappa2.runner.processes import warm_up

    warm_up()

    from kappa2.hunting.searching import DEFAULT_QUANTITIES, hunt

    result = hunt(
        solver,
        budget=budget,
        seconds=seconds,
        seed=seed or 0,
        quantities=quantity or DEFAULT_QUANTITIES,
        suite=suite,
        shape=shape,
        dtype=dtype,
        timeout=timeout,
        out=out,
        progress=partial(progress, label="Hunting"),
    )
    typer.echo(result)
    if result.found:
        raise typer.Exit(FAILED_STATUS)
