from typing import Annotated

import typer


def command(what: Annotated[str | None, typer.Argument(metavar="[solvers|families|suites]")] = None) -> None:
    """List the solvers, families and suites."""
    from rich.console import Console

    from kappa2.listing import LISTINGS
    from kappa2.report.render import terminal_table
    from kappa2_problems.errors import lookup

    console = Console()
    for listing in LISTINGS.values() if what is None else [lookup("list", what, LISTINGS)]:
        table = listing()
        console.print(terminal_table(table))
        console.print(f"{table.caption}\n", markup=False, highlight=False, soft_wrap=True)
