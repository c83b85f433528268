"""Can I trust the fit on my data? The exact fit, its conditioning, and each solver's digits on it."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any

from kappa2.auditing.result import Audit
from kappa2.auditing.solving import choose_solvers
from kappa2.auditing.subject import subject_of
from kappa2.registry import SolverSpec
from kappa2.runner.pool import Settings
from kappa2_problems.errors import InputError
from kappa2_problems.tables.arrays import from_arrays
from kappa2_problems.tables.design import FileOptions

__all__ = ["Audit", "audit"]

DATA_MODULES = ("formulaic", "pandas", "pyarrow", "clevercsv", "chardet", "python_calamine")


def audit(
    data: Any,
    formula: Any = None,
    *,
    y: Any = None,
    family: str = "gaussian",
    link: str | None = None,
    weights: Any = None,
    offset: Any = None,
    solvers: str | Callable[..., Any] | Sequence[SolverSpec] | None = None,
    timeout: float = 60,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Audit:
    """Audit a model of a file or data frame, as `audit(data, "y ~ x + C(g)")`, or of arrays, as `audit(X, y)`.

    X holds the intercept column, if there is one. `weights` and `offset` are arrays or, with a formula,
    columns. `solvers` defaults to the installed ones, or to a few of them for large data; "all" and
    "none" say so. They run, in worker processes, when their results are first read.
    """
    settings = Settings(timeout=timeout)
    if (formula is None) == (y is None):
        raise InputError("Give either a formula, as in audit(data, 'y ~ x'), or a response, as in audit(X, y).")
    if isinstance(formula, str):
        if lacking := [name for name in DATA_MODULES if not find_spec(name)]:
            raise InputError(f"Tables need {', '.join(lacking)}. In a clone of kappa2: pip install '.[data]'")
        from kappa2_problems.tables.formula import from_formula

        options = FileOptions("\t" if delimiter in ("tab", r"\t") else delimiter, decimal, encoding, sheet)
        design = from_formula(data, formula, weights, offset, family == "binomial", options)
    else:
        design = from_arrays(data, formula if y is None else y, weights, offset)
    subject = subject_of(design, family, link)
    return Audit(subject, choose_solvers(solvers, subject.problem), settings)
