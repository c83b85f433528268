"""What was run, and on what."""

from collections.abc import Iterator

from kappa2.report.blocks import Block, Table, section, show_size
from kappa2.store import Run


@section(90, "Problems and solvers")
def problems_and_solvers(run: Run) -> Iterator[Block]:
    families = run.query(
        """SELECT family, count(*), sum(rank < p), min(kappa), max(kappa) FROM cases WHERE rank IS NOT NULL
           GROUP BY family ORDER BY family"""
    )
    rows = [[name, f"{count:,}", f"{short:,}", *map(show_size, kappas)] for name, count, short, *kappas in families]
    headers = ["Family", "Problems", "Of short rank", "Least κ", "Largest κ"]
    yield Table("At short rank, κ counts only the nonzero singular values.", headers, rows, numeric=range(1, 5))
    rows = [
        [f"{name} {declared['version']}".strip(), declared["rank_policy"] or "undeclared", declared["summary"]]
        for name, declared in run.solvers.items()
    ]
    yield Table("", ["Solver", "At short rank", "Method"], rows)


@section(100, "Environment")
def environment(run: Run) -> Iterator[Block]:
    found = run.meta["environment"]
    rows = [
        ["Date", found["date"]],
        ["Machine", f"{found['cpu']}, {found['system']}"],
        ["Python", found["python"]],
        ["Packages", ", ".join(f"{name} {version}" for name, version in found["versions"].items())],
        ["BLAS", "; ".join("{library} {version}, kernel {kernel}".format(**each) for each in found["blas"])],
        ["Commit", found["commit"] or "not in a git repository"],
    ]
    yield Table("", ["Item", "Value"], rows)
