"""Options that mean the same in every command."""

from pathlib import Path
from typing import Annotated

from typer import Option

Solvers = Annotated[
    list[str] | None,
    Option("--solver", help="A name, module:function, file.py:function or cmd:PROGRAM. Repeatable.", metavar="SOLVER"),
]
Suite = Annotated[str | None, Option(help="A suite's name, or a TOML file.", metavar="NAME|FILE")]
Problems = Annotated[list[Path] | None, Option(help="A file or folder of problems. Repeatable.")]
Shape = Annotated[str | None, Option(help="The shape of every problem, such as 200x10.", metavar="NxP")]
Replicates = Annotated[int | None, Option(help="Problems drawn for each cell of the suite.")]
Seed = Annotated[int | None, Option(help="Another seed draws other problems.")]
Dtype = Annotated[str | None, Option(help="The precision of every problem.", metavar="float64|float32")]
Jobs = Annotated[int | None, Option(help="Worker processes.  [default: one for each core]")]
Timeout = Annotated[float, Option(help="Seconds allowed for one solve.")]
Reference = Annotated[str, Option(help="The route to the exact answers.", metavar="proven|mpmath")]
Out = Annotated[Path | None, Option(help="The folder for the results.  [default: a new one under reports/]")]
Memory = Annotated[
    float | None,
    Option(help="Gigabytes allowed for one worker.  [default: they share half the machine's]", metavar="GB"),
]
Scheduler = Annotated[str | None, Option(help="Run on the dask.distributed scheduler here.", metavar="ADDRESS")]
