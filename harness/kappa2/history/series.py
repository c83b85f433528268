"""What asv tracks."""

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from kappa2.registry import SolverSpec

SHAPES = "shapes"  # the name of the series that times large problems


class Measure(NamedTuple):
    name: str
    title: str
    unit: str
    kind: str  # asv's type of benchmark
    meaning: str


MEASURES = {
    each.name: each
    for each in (
        Measure("error", "error", "relative error", "track", "Geometric mean of the coefficients' errors."),
        Measure("seconds", "time", "seconds", "time", "Median time of a solve, with one BLAS thread."),
        Measure("peak_bytes", "peak memory", "bytes", "peakmemory", "The most that a solve has allocated at once."),
    )
}


class Series(NamedTuple):
    """Cases of one family along one parameter, with the solvers that take them."""

    name: str
    parameter: str
    grades: list[Any]
    solvers: list[str]
    measures: list[str]
    cells: list[tuple[str, int, Any]]  # the id of the first draw, the number of draws, and the grade
    version: str  # asv restarts a history when this changes

    def stage(self, measure: Measure) -> str:
        """The pass that yields a measure. Tracing memory is slow, and large problems are timed alone."""
        return SHAPES if self.name == SHAPES else "memory" if measure.name == "peak_bytes" else "accuracy"

    def file(self, measure: Measure, solver: str) -> str:
        return f"{self.name}-{measure.name}-{self.solvers.index(solver)}.json"


def label(spec: "SolverSpec") -> str:
    """A solver's name in asv, known without loading it."""
    return spec if isinstance(spec, str) else str(getattr(spec, "name", getattr(spec, "__name__", type(spec).__name__)))
