"""Stored runs whose records follow formulas, so that every figure in their reports is known beforehand."""

from itertools import product

import pytest

from kappa2.environment import environment
from kappa2.record import CaseResult, Facts, Record, Solve
from kappa2.solvers import solver
from kappa2.store import create_run

U = 2.0**-53
# For each solver: the power of κ in its error, the microseconds for each unit of np², and whether it promises more.
MODELS = {"stable": (1, 3, False), "slow": (1, 9, False), "squared": (2, 1, False), "liar": (2, 2, True)}


def made_case(names, shape, grade, residual, draw):
    (n, p), kappa = shape, 10.0**grade
    bound = U * (kappa + kappa**2 * residual)
    solves = []
    for name in names:
        power, cost, lies = MODELS.get(name, MODELS["liar"])
        error = max(U * kappa**power, bound) / 10
        verdict = "silent" if lies and error > 30 * bound and bound < 1e-3 else "pass"
        record = Record("coef", error, bound, 30 * bound, verdict, "" if name in MODELS else name)
        solves.append(Solve(name, 1e-6 * cost * n * p * p, "", True, (record,), 8 * n * p))
    parameters = {"log10_kappa": grade, "residual": residual, "spectrum": "geometric", "solution": "mixed"}
    case_id = f"graded/{n}x{p}/float64/log10_kappa:{grade}/residual:{residual}/seed:0/draw:{draw}"
    return CaseResult(
        case_id, "graded", "gaussian", shape, "float64", parameters, Facts(kappa, kappa, residual, p), solves
    )


@pytest.fixture(scope="session")
def make_run(tmp_path_factory):
    found = environment()

    def make(names=tuple(MODELS), draws=3):
        folder = tmp_path_factory.mktemp("run")
        sweep = product([(100, 10)], range(0, 13, 2), [0, 1e-6, 1], range(draws))
        sizes = product([(1000, 20), (4000, 20), (4000, 40)], [1], [0.01], range(draws))
        with create_run(folder / "run.sqlite") as run:
            run.set_meta(suite={"name": "made"}, environment=found, reference="proven", complete=True)
            run.add_solvers([solver(lambda X, y: 0, name=name).description() for name in names])
            run.add(made_case(names, *each) for each in [*sweep, *sizes])
        return folder

    return make
