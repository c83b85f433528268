"""pytest-benchmark's entry point (`make bench`): the least-squares solvers and the reference, grouped by shape."""

from functools import cache
from math import log10

import pytest
from threadpoolctl import threadpool_limits

import kappa2
from kappa2.history.layout import TIMED_SHAPES
from kappa2.registry import default_solvers
from kappa2.report.blocks import digits
from kappa2.runner.call import arguments, unsupported
from kappa2.runner.grade import grade
from kappa2_problems.families.cases import make_case

ROUNDS = 7
GUARANTEED_DIGITS = 30
shapes = pytest.mark.parametrize("shape", TIMED_SHAPES, ids=lambda shape: "{}x{}".format(*shape))


@cache
def posed(shape):
    """At κ = 1e4 and a small residual, every method has digits left, and the κ² methods fewer."""
    case = make_case("graded", shape, log10_kappa=4, residual=1e-6)
    return case, case.build()


def timed(benchmark, shape, function, setup):
    benchmark.group = "{}x{}".format(*shape)
    benchmark.extra_info["case"] = posed(shape)[0].id
    with threadpool_limits(1):
        return benchmark.pedantic(function, setup=setup, rounds=ROUNDS, warmup_rounds=1)


@shapes
@pytest.mark.parametrize(
    "name", [name for name in default_solvers() if not unsupported(kappa2.get_solver(name), posed(TIMED_SHAPES[0])[1])]
)
def test_solver(benchmark, name, shape):
    (case, problem), solver = posed(shape), kappa2.get_solver(name)

    def fresh():  # a solver may overwrite its input
        X, y, keywords = arguments(solver, problem)
        return (X, y), keywords

    coef = grade(case, [solver]).solves[0].records[0]
    assert coef.error is not None, coef.reason
    benchmark.extra_info |= {"digits": digits(coef.error), "attainable_digits": -log10(coef.bound)}
    timed(benchmark, shape, solver, fresh)


@shapes
def test_reference(benchmark, shape):
    problem = posed(shape)[1]
    benchmark.extra_info["digits"] = GUARANTEED_DIGITS
    coef = timed(benchmark, shape, lambda X, y: kappa2.reference(X, y).coef, lambda: ((problem.X, problem.y), {}))
    assert len(coef) == shape[1]
