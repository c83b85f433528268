from pathlib import Path
from typing import Annotated

import typer

from kappa2.cli.check import Junit, Markdown, finish


def command(
    first: Annotated[Path, typer.Argument(metavar="A", help="The earlier run: its folder or its run.sqlite.")],
    second: Annotated[Path, typer.Argument(metavar="B", help="The later run.")],
    solver: Annotated[list[str] | None, typer.Option(help="Only this solver. Repeatable.", metavar="NAME")] = None,
    junit: Junit = None,
    markdown: Markdown = None,
) -> None:
    """Show what changed between two stored runs.

    B is gated as if A were its baseline. The exit status is 1 if it fails.
    """
    from dataclasses import replace

    from kappa2.gate import compare_runs
    from kappa2.report.blocks import printable
    from kappa2.store import open_run

    with open_run(first) as before, open_run(second) as after:
        results = compare_runs(before, after, solver or (), str(first))
        for path, run, other in ((first, before, after), (second, after, before)):
            if not solver and (alone := [name for name in run.solvers if name not in other.solvers]):
                typer.echo(printable(f"Only in {path}: {', '.join(alone)}"), err=True)
    changes = []
    for result in sorted(results, key=lambda each: not each.passed):  # failures last, where they are seen
        found = [each for each in result.findings if each.status != "known"]
        changes.append(replace(result, findings=found, notes=result.notes if found else ()))
    finish(changes, junit, markdown, tables=False)
