from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from kappa2.cli import options
from kappa2.cli.check import Baseline, Junit, Markdown, Update, finish
from kappa2.cli.outputs import output_folder
from kappa2.cli.progress import progress
from kappa2.cli.run import show
from kappa2_problems.errors import InputError

MOST_NAMED = 20  # faulty answers of each kind


def command(
    export: Annotated[Path, typer.Argument(help="The folder that kappa2 export wrote.")],
    answers: Annotated[Path, typer.Argument(help="The file of the solver's answers.")],
    check: Annotated[bool, typer.Option("--check", help="Gate the answers against their promise.")] = False,
    baseline: Baseline = None,
    update: Update = False,
    junit: Junit = None,
    markdown: Markdown = None,
    keep_going: Annotated[
        bool, typer.Option("--keep-going", help="Count missing and malformed answers as crashed; ignore extra ones.")
    ] = False,
    out: options.Out = None,
) -> None:
    """Judge a file of answers to an export, and write a report or gate them.

    The exit status is 1 if a gate fails, and 2 if answers are missing, extra or malformed.
    """
    from kappa2.exchange.export import read_export
    from kappa2.exchange.grading import grade_answers, store
    from kappa2.folders import OUTPUTS
    from kappa2.gate import gate_run
    from kappa2.report.blocks import counted, printable
    from kappa2.store import open_run

    def notice(text: str) -> None:
        typer.echo(printable(text), err=True)

    files = [path.resolve() for path in (answers, baseline, junit, markdown) if path]
    if len(set(files)) < len(files):
        raise InputError("The answers, --baseline, --junit and --markdown must name different files.")
    exported, gated = read_export(export), check or baseline or update or junit or markdown
    with progress(len(exported.entries)) as advance:
        graded = grade_answers(exported, answers, advance)
    for kind, named in graded.faults.items():
        for name in named[:MOST_NAMED]:
            notice(f"{kind}: {name}")
        if len(named) > MOST_NAMED:
            notice(f"{kind}: and {len(named) - MOST_NAMED:,} more")
    if graded.faults and not keep_going:
        counts = ", ".join(counted(len(named), f"{kind} answer") for kind, named in graded.faults.items())
        raise InputError(f"{answers} has {counts}. Mend it, or add --keep-going.")
    if graded.undeclared:
        notice(f"Ignored {counted(graded.undeclared, 'answer')} outside the solver's models, dtypes and takes.")
    with ExitStack() as stack:
        if gated and out is None:
            out = Path(stack.enter_context(TemporaryDirectory(prefix="kappa2-")))
        with output_folder(out, exported.suite["name"], OUTPUTS) as folder:
            store(graded, folder)
        if not gated:
            return show(folder)
        with open_run(folder) as run:
            result = gate_run(run, None, baseline, update, lambda row: exported.where(row.case_id))
    return finish([result], junit, markdown)
