from pathlib import Path
from typing import Annotated

import typer

from kappa2_problems.errors import InputError, lookup


def command(
    run: Annotated[Path, typer.Argument(help="A run's folder, or its run.sqlite.")],
    figures: Annotated[
        list[str] | None, typer.Option(help="Save the figures in figures/. Repeatable.", metavar="svg|pdf|png")
    ] = None,
    tables: Annotated[bool, typer.Option("--tables", help="Save the tables as CSV in tables/.")] = False,
    out: Annotated[Path | None, typer.Option(help="The folder for the results.  [default: the run's own]")] = None,
) -> None:
    """Render a stored run again, and save its figures and tables."""
    import sqlite3

    from rich.console import Console

    from kappa2.report.blocks import build_report, printable
    from kappa2.report.export import save_figures, save_tables
    from kappa2.report.figures import UNDATED
    from kappa2.report.render import print_summary, write_report
    from kappa2.store import FILE_NAME, open_run

    formats = [name.strip().lower() for given in figures or () for name in given.split(",")]
    for name in formats:
        lookup("figure format", name, UNDATED)
    source = run / FILE_NAME if run.is_dir() else run
    folder = out or source.parent
    with open_run(source) as stored:
        if (folder / FILE_NAME).exists() and not source.samefile(folder / FILE_NAME):
            raise InputError(f"{folder} holds another run, whose report would be lost. Choose another --out.")
        try:
            report = build_report(stored)
        except sqlite3.DatabaseError as error:
            raise InputError(f"Cannot read the run in {source}: {error}.") from None
        try:
            folder.mkdir(parents=True, exist_ok=True)
            write_report(report, folder)
            if formats:
                save_figures(report, folder / "figures", formats)
            if tables:
                save_tables(report, folder / "tables")
        except OSError as error:
            raise InputError(f"Cannot write the report to {folder}: {error}.") from None
    print_summary(report, Console())
    typer.echo(f"\nReport: {printable(str(folder / 'report.html'))}")
