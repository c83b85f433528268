"""What can be run."""

from kappa2.registry import known_solvers
from kappa2.report.blocks import Table
from kappa2_problems.families.cases import families
from kappa2_problems.suite import BUILT_IN, built_in_suites, load_suite


def solver_table() -> Table:
    rows = [
        [name, status, str(solver.promise) if solver else "", solver.summary if solver else ""]
        for name, solver, status, _ in known_solvers()
    ]
    return Table("Any name may start with centered- or scaled-.", ["Solver", "From", "Promise", "Method"], rows)


def family_table() -> Table:
    rows = [[name, ", ".join(family.parameters), family.summary] for name, family in families().items()]
    return Table("A suite file gives each parameter a value or a list.", ["Family", "Parameters", "Problems"], rows)


def suite_table() -> Table:
    suites = [load_suite(name) for name in built_in_suites()]
    rows = [[suite.name, f"{len(suite):,}", suite.description] for suite in suites]
    return Table(f"To make your own, copy a file from {BUILT_IN}", ["Suite", "Cases", "Holds"], rows, numeric=[1])


LISTINGS = {"solvers": solver_table, "families": family_table, "suites": suite_table}
