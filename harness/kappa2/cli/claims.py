from typing import Annotated

import typer

from kappa2.cli import options
from kappa2.cli.outputs import output_folder
from kappa2.cli.progress import progress


def command(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="The claims.  [default: all]")] = None,
    dtype: options.Dtype = None,
    replicates: options.Replicates = None,
    seed: options.Seed = None,
    out: options.Out = None,
    listed: Annotated[bool, typer.Option("--list", help="Name the claims, and run none.")] = False,
) -> None:
    """Put textbook claims about κ² and its kin to the test.

    Writes claims.html and claims.json.
    """
    from rich.console import Console

    from kappa2.claims.claim import claims
    from kappa2.claims.lab import Lab
    from kappa2.claims.results import OUTPUTS, claims_report, run_claims, write_results
    from kappa2.report.blocks import Table, printable
    from kappa2.report.render import print_summary, terminal_table
    from kappa2_problems.errors import lookup

    chosen = [lookup("claim", name, claims()) for name in dict.fromkeys(names or claims())]
    if listed:
        Console().print(terminal_table(Table("", ["Name", "Claim"], [(each.name, each.statement) for each in chosen])))
        return
    lab = Lab(dtype or Lab.dtype, seed or 0, Lab.replicates if replicates is None else replicates)
    with output_folder(out, "claims", OUTPUTS) as folder:
        with progress(len(chosen), "Measuring") as advance:
            results = run_claims(chosen, lab, advance)
        write_results(results, folder)
    print_summary(claims_report(results), Console())
    typer.echo(f"\nReport: {printable(str(folder / OUTPUTS[0]))}")
