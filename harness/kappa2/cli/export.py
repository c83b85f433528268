from pathlib import Path
from typing import Annotated

import typer

from kappa2.cli import options
from kappa2.cli.progress import progress


def command(
    suite: options.Suite = None,
    problems: options.Problems = None,
    shape: options.Shape = None,
    replicates: options.Replicates = None,
    seed: options.Seed = None,
    dtype: options.Dtype = None,
    out: Annotated[Path, typer.Option(help="A new or empty folder.")] = Path("kappa2-export"),
) -> None:
    """Write cases as files that any language can read, with their exact answers and bounds.

    The default suite is `quick`. `kappa2 grade` judges the answers.
    """
    from kappa2.exchange.export import FOLDERS, export
    from kappa2.report.blocks import counted, printable
    from kappa2.study import select

    def notice(text: str) -> None:
        typer.echo(printable(text), err=True)

    selection = select(suite, "quick", problems or (), shape, dtype, replicates, seed, notice)
    with progress(len(selection), "Exporting") as advance:
        passed_over = export(selection, out, advance)
    for reason, number in passed_over.items():
        notice(f"Passed over {counted(number, 'case')}: {reason}")
    written = counted(len(selection) - passed_over.total(), "case")
    typer.echo(printable(f"Wrote {written} to {out}. {out / FOLDERS} lists their folders."))
