"""The script for a bug report: the solver, the data, the exact answer and the versions."""

import re
from collections.abc import Sequence
from importlib.metadata import packages_distributions, version
from typing import Any

import numpy as np
from mpmath import mp

from kappa2.environment import environment
from kappa2.fields import known_fields
from kappa2.fields.conventions import OVERWRITES
from kappa2.fields.glm import ESTIMATE
from kappa2.hunting.probe import Trial
from kappa2.hunting.source import NoSourceError, Source
from kappa2.metrics import models
from kappa2.report.blocks import printable
from kappa2.runner.call import arguments
from kappa2.solvers import Solver
from kappa2_problems.errors import InputError
from kappa2_problems.model import Problem
from kappa2_problems.reference import FAMILIES, reference

EXACT_DIGITS = 20
OWN_NAMES = ("X", "y", "result", "coef", "got", "exact", "value", "truth", "error")
# How the script gets what a solver does not report. A backward error shows in the fitted values.
DERIVED = {"fitted": "X @ coef", "residuals": "y - X @ coef"}
SHOWN_AS = {"backward": "fitted", "rss": "residuals"}
COMPARISON = """\
print(f"{{{name!r}:>24}} {{'exact':>24}}  relative error")
for value, truth in zip(np.ravel(got), exact):
    error = abs(float(value) - truth) / (abs(truth) or 1) if np.isfinite(truth) else float(value != truth)
    print(f"{{value:24.17g}} {{truth:24.17g}}  {{error:.1e}}")"""


def exact_values(solver: Solver, problem: Problem, quantity: str) -> tuple[str, Any]:
    """The name and the values of the quantity, or of the nearest one that a fit holds. The values may be None."""
    if problem.model not in FAMILIES:
        return "coef", getattr(models()[problem.model].truth(problem, "proven"), "exact_coef", None)
    given = {**problem.offers, **problem.needs}
    firth = ESTIMATE.of(solver.conventions) == "firth"
    try:
        answer = reference(
            problem.X, problem.y, problem.weights, problem.model, given.get("link"), given.get("offset"), firth
        )
    except InputError:
        return "coef", None
    for name in (quantity, SHOWN_AS.get(quantity, "coef")):
        if name in known_fields() and hasattr(answer, name):
            return name, getattr(answer, name)
    return "coef", answer.coef


def _versions(solver: Solver, code: str) -> str:
    found, owners = environment(), packages_distributions()
    imported = re.findall(r"(?m)^\s*(?:from|import) (\w+)", code)
    packages = {"numpy", "scipy", *(owner for module in imported for owner in owners.get(module, ()))}
    versions = {package: version(package) for package in sorted(packages)}
    if solver.library:
        versions[solver.library.name] = solver.library.version or ""
    blas = sorted({f"{each['library']} {each['version']} ({each['kernel']})" for each in found["blas"]})
    return ", ".join([f"Python {found['python']}", *(f"{k} {v}" for k, v in versions.items()), *blas, found["system"]])


def _laid_out(source: Source, name: str, value: Any) -> str:
    """An assignment that gives the solver its data stored as it got them."""
    if hasattr(value, "toarray"):
        source.imports.add("import scipy.sparse")
        return f"{name} = scipy.sparse.{value.format}_matrix({source.expression(value.toarray())})"
    lines = [f"{name} = {source.expression(value)}"]
    if isinstance(value, np.ndarray) and not value.flags.c_contiguous:
        if value.flags.f_contiguous:
            lines.append(f"{name} = np.asfortranarray({name})")
        elif value.strides[0] < 0:
            lines.append(f"{name} = {name}[::-1].copy()[::-1]")
        else:
            lines.append(f"{name} = np.repeat({name}, 2, axis=-1)[..., ::2]")
    if isinstance(value, np.ndarray) and not value.flags.writeable:
        lines.append(f"{name}.flags.writeable = False")
    return "\n".join(lines)


def _comparison(name: str, values: Any) -> str:
    lines = ['coef = np.asarray(getattr(result, "coef", result))']
    if values is None:
        return "\n".join([*lines, "print(coef)"])
    if name == "rss":
        lines.append("got = result.rss if getattr(result, 'rss', None) is not None else np.sum((y - X @ coef) ** 2)")
    elif name in DERIVED:
        lines.append(f'got = getattr(result, "{name}", None)\ngot = {DERIVED[name]} if got is None else got')
    else:
        lines.append("got = coef" if name == "coef" else f"got = result.{name}")
    exact = [mp.mpmathify(value) for value in np.ravel(np.array(values, dtype=object))]
    numbers = (mp.nstr(value, EXACT_DIGITS) if mp.isfinite(value) else f'float("{float(value)}")' for value in exact)
    listed = "".join(f"    {number},\n" for number in numbers)
    head = f"# The exact {name} for these floats, from arbitrary-precision arithmetic.\nexact = [\n{listed}]"
    return "\n".join([*lines, "", head, COMPARISON.format(name=name)])


def script(solver: Solver, trial: Trial, summary: Sequence[str]) -> tuple[str, list[str]]:
    """The script, and what it lacks."""
    X, y, keywords = arguments(solver, trial.problem)
    if trial.record.error is not None and trial.record.quantity == "coef":  # the rest serve other quantities
        given = {*trial.problem.needs, *trial.problem.offers}
        keywords = {key: value for key, value in keywords.items() if key in given or solver.keywords[key]}
    reserved, gaps = (*OWN_NAMES, *keywords), []
    source = Source(reserved)
    try:
        function = source.expression(solver.function)
    except NoSourceError as error:
        source, function = Source(reserved), "solve"
        source.definitions.append('def solve(X, y, **keywords):\n    raise NotImplementedError("call the solver here")')
        gaps.append(f"The solver could not be copied into the script, since {error}. Fill in `solve`.")
    name, values = exact_values(solver, trial.problem, trial.record.quantity)
    if values is None:
        gaps.append("The script holds no exact answer, since this problem has none that stands apart from the fit.")
    elif trial.record.error is not None and trial.record.quantity not in (name, f"{name}_worst"):
        gaps.append(f"The script prints {name}, not {trial.record.quantity} itself.")
    data = [_laid_out(source, key, value) for key, value in {"X": X, "y": y, **keywords}.items()]
    copies = "X.copy(), y.copy()" if name in (*DERIVED, "rss") and OVERWRITES.of(solver.conventions) else "X, y"
    call = f"result = {function}({', '.join([copies, *(f'{key}={key}' for key in keywords)])})"
    imports = "\n".join(sorted(source.imports, key=lambda line: (line.startswith("from"), line)))
    code = "\n\n\n".join([imports, *source.definitions, "\n".join([*data, "", call, _comparison(name, values)])])
    head = "\n".join(f"# {printable(line)}" for line in (*summary, *gaps, f"Seen with {_versions(solver, code)}."))
    return f"{head}\n\n{code}\n", gaps
