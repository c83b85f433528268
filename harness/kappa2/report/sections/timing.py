"""How long the solves took."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import median

from kappa2.report.blocks import Block, Table, section, show_seconds
from kappa2.store import Run

LARGEST_SHAPES = 4


@section(50, "Time")
def timing(run: Run) -> Iterator[Block]:
    groups = run.query(
        "SELECT n, p, dtype, count(*) AS cases FROM cases GROUP BY 1, 2, 3 ORDER BY n * p * p"
    ).fetchall()
    commonest = max(groups, key=lambda group: group["cases"], default=None)
    shown = [tuple(group)[:3] for group in groups if group is commonest or group in groups[-LARGEST_SHAPES:]]
    seconds: dict[tuple[str, int], list[float]] = defaultdict(list)
    for at, group in enumerate(shown):
        rows = run.query(
            """SELECT solver, seconds FROM solves JOIN cases ON cases.id = "case"
               WHERE (n, p, dtype) = (?, ?, ?) AND seconds IS NOT NULL""",
            *group,
        )
        for solver, value in rows:
            seconds[solver, at].append(value)
    if seconds:
        yield Table(
            "Median time of a solve on the commonest and the largest shapes, with one BLAS thread, while other "
            "workers run. On small problems it is mostly the cost of Python calls.",
            ["Solver", *(f"{n:,}×{p} {dtype}" for n, p, dtype in shown)],
            [
                [
                    name,
                    *(
                        show_seconds(median(seconds[name, at])) if seconds[name, at] else "–"
                        for at in range(len(shown))
                    ),
                ]
                for name in run.solvers
            ],
            numeric=range(1, len(shown) + 1),
        )
