"""asv benchmarks of accuracy and time, for any solvers."""

from collections.abc import Sequence
from math import exp, log
from statistics import fmean
from typing import Any

from threadpoolctl import threadpool_limits

from kappa2 import metrics
from kappa2.registry import SolverSpec, get_solvers
from kappa2.runner.call import arguments
from kappa2.runner.pool import Settings, grade_all
from kappa2_problems.families.cases import make_case, parse_shape
from kappa2_problems.suite import load_suite

# asv cannot publish inf, passes over NaN, and cannot plot zero on a log scale.
LEAST_ERROR = 2.0**-53
FAILED_ERROR = 1.0


def tracked(error: float | None) -> float:
    return FAILED_ERROR if error is None else float(min(max(error, LEAST_ERROR), FAILED_ERROR))


def accuracy_benchmark(specs: Sequence[SolverSpec]) -> type:
    """The geometric mean of the coefficients' error over the replicates of the suite `kappa`."""
    names = [solver.name for solver in get_solvers(specs)]
    suite = load_suite("kappa")

    class Accuracy:
        param_names = ("solver", "log10_kappa")
        params = (names, sorted({cell.parameters["log10_kappa"] for cell, _ in suite.cells}))
        unit = "relative error"
        # asv restarts a history when this changes. Generators never do, so the metric alone counts.
        version = f"metrics-{metrics.VERSION}"
        timeout = 3600

        def setup_cache(self) -> dict[Any, float]:
            logs: dict[Any, list[float]] = {}
            for batch in grade_all(suite, specs, Settings()):
                for result in batch:
                    for solve in result.solves:
                        key = (solve.solver, result.parameters["log10_kappa"], result.parameters["residual"])
                        logs.setdefault(key, []).append(log(tracked(solve.records[0].error)))
            return {key: tracked(exp(fmean(values))) for key, values in logs.items()}

        def track_zero_residual(self, errors: dict[Any, float], solver: str, log10_kappa: int) -> float:
            return errors[solver, log10_kappa, 0]

        def track_large_residual(self, errors: dict[Any, float], solver: str, log10_kappa: int) -> float:
            return errors[solver, log10_kappa, 1]

    return Accuracy


def time_benchmark(specs: Sequence[SolverSpec], shapes: Sequence[str] = ("200x10", "1000x20", "10000x50")) -> type:
    """The time of one solve of a well-conditioned problem, on one thread."""
    solvers = {solver.name: solver for solver in get_solvers(specs)}

    class Time:
        param_names = ("solver", "shape")
        params = (list(solvers), list(shapes))
        version = "1"
        # asv calls `setup` before each sample, so with one call a sample a solver may overwrite its input.
        number, repeat, rounds, warmup_time = 1, (5, 25, 1.0), 1, 0
        problem: Any = None

        def setup(self, solver: str, shape: str) -> None:
            if self.problem is None or self.problem.X.shape != parse_shape(shape):
                self.problem = make_case("graded", parse_shape(shape), log10_kappa=2, residual=0.01).build()
                threadpool_limits(1)
            self.X, self.y, self.keywords = arguments(solvers[solver], self.problem)

        def time_solve(self, solver: str, shape: str) -> None:
            solvers[solver](self.X, self.y, **self.keywords)

    return Time
