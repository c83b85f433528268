"""What was run, and on what."""

import json
from collections.abc import Iterator
from typing import Any

from kappa2.report.blocks import Block, Table, section, show_size
from kappa2.store import Run


@section(90, "Problems and solvers")
def problems_and_solvers(run: Run) -> Iterator[Block]:
    families = run.query(
        """SELECT family, count(*), count(*) FILTER (WHERE rank < p), min(kappa), max(kappa) FROM cases
           WHERE kappa IS NOT NULL GROUP BY family ORDER BY family"""
    )
    rows = [[name, f"{count:,}", f"{short:,}", *map(show_size, kappas)] for name, count, short, *kappas in families]
    headers = ["Family", "Problems", "Of short rank", "Least κ", "Largest κ"]
    yield Table(
        "At short rank, κ counts only the nonzero singular values.", headers, rows, numeric=range(1, 5), secondary=True
    )
    rows = [
        [
            name,
            f"{declared.get('library') or ''} {declared['version']}".strip(),
            declared["rank_policy"] or "undeclared",
            declared["summary"],
        ]
        for name, declared in run.solvers.items()
    ]
    yield Table("", ["Solver", "Version", "At short rank", "Method"], rows, secondary=True)


@section(100, "Environment")
def environment(run: Run) -> Iterator[Block]:
    found = run.meta["environment"]
    rows = [["Date", found["date"]], ["Commit", found["commit"] or "not in a git repository"]]
    machines = [json.loads(text) for (text,) in run.query("SELECT environment FROM workers ORDER BY id")] or [found]
    for number, machine in enumerate(machines, 1):
        suffix = f" {number}" if len(machines) > 1 else ""
        rows += [[item + suffix, value] for item, value in _machine(machine).items()]
    yield Table("", ["Item", "Value"], rows, secondary=True)


def _machine(found: dict[str, Any]) -> dict[str, str]:
    return {
        "Machine": f"{found['cpu']}, {found['system']}",
        "Python": found["python"],
        "Packages": ", ".join(f"{name} {version}" for name, version in found["versions"].items()),
        "BLAS": "; ".join("{library} {version}, kernel {kernel}".format(**each) for each in found["blas"]),
    }
