import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from kappa2.cli import options


def command(
    file: Annotated[Path, Argument(help="A CSV, TSV, Parquet or Excel file.", metavar="FILE", show_default=False)],
    formula: Annotated[str, Option(help="The model, such as 'y ~ x1 + C(g)'.", show_default=False)],
    family: Annotated[str, Option(metavar="gaussian|binomial|poisson|gamma")] = "gaussian",
    link: Annotated[str | None, Option(help="[default: the family's canonical link]")] = None,
    weights: Annotated[
        str | None, Option(help="Weights; for a binomial proportion, the trials.", metavar="COLUMN")
    ] = None,
    offset: Annotated[str | None, Option(help="A GLM's offset, such as 'log(exposure)'.", metavar="COLUMN")] = None,
    solver: options.Solvers = None,
    timeout: options.Timeout = 60,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    delimiter: Annotated[str | None, Option(help="Such as ';' or tab.  [default: detected]")] = None,
    decimal: Annotated[str | None, Option(help="The decimal mark.  [default: detected]", metavar=".|,")] = None,
    encoding: Annotated[str | None, Option(help="Such as cp1251.  [default: detected]")] = None,
    sheet: Annotated[str | None, Option(help="[default: the sheet that has the model's columns]")] = None,
) -> None:
    """Fit your own data exactly, and see how many digits each solver gets.

    By default every installed solver runs, or a few if the data is large. --solver all and --solver none say otherwise.
    """
    if solver != ["none"]:
        from kappa2.runner.processes import warm_up

        warm_up()

    from threadpoolctl import threadpool_limits

    from kappa2.auditing import audit
    from kappa2.auditing.text import as_text

    threadpool_limits(1)  # the exact products are small, and threads that wait for a busy core slow them severalfold
    result = audit(
        file,
        formula,
        family=family,
        link=link,
        weights=weights,
        offset=offset,
        solvers=solver or None,
        timeout=timeout,
        delimiter=delimiter,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
    )
    if as_json:
        typer.echo(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        for section in as_text(result):
            typer.echo(section, nl=False)
