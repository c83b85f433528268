"""What many tests need: the command line, public data, and answers from plain fractions."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from kappa2.registry import get_solver
from kappa2.runner.grade import grade
from kappa2_problems.model import Case

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def shared(*parts):
    path = SHARED.joinpath(*parts)
    if not path.exists():
        pytest.skip(f"the data {'/'.join(parts)} is not in a folder 'shared' beside the project")
    return path


def kappa2_command(*arguments, cwd, **options):
    command = [Path(sys.executable).with_name("kappa2"), *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600, **options)


def query(folder, sql, *parameters):
    with closing(sqlite3.connect(Path(folder) / "run.sqlite")) as connection:
        return connection.execute(sql, parameters).fetchall()


def case_of(problem):
    return Case("made", "made", problem.X.shape, problem.X.dtype.name, {}, lambda: problem)


def graded(case, *solvers):
    """Each solver's solve, graded in this process. `case` may be a Problem."""
    case = case if isinstance(case, Case) else case_of(case)
    return grade(case, [get_solver(solver) for solver in solvers]).solves


def by_quantity(solve):
    return {record.quantity: record for record in solve.records}


def exact(value):
    """A float, integer or mpmath number as a Fraction."""
    if hasattr(value, "_mpf_"):
        sign, mantissa, exponent, _ = value._mpf_
        return (-1) ** sign * int(mantissa) * Fraction(2) ** int(exponent)
    return Fraction(value.item() if isinstance(value, np.generic) else value)


def fractions(values):
    return np.vectorize(exact, otypes=[object])(np.asarray(values, dtype=object))


def pseudo_inverse(A):
    """Greville's recursion on an array of Fractions."""
    inverse = np.zeros((0, len(A)), dtype=object)
    for k in range(A.shape[1]):
        d = inverse @ A[:, k]
        c = A[:, k] - A[:, :k] @ d
        b = c / (c @ c) if c.any() else d @ inverse / (Fraction(1) + d @ d)
        inverse = np.vstack([inverse - np.outer(d, b), b])
    return inverse


def fraction_fit(X, y, weights=None):
    """The minimum-norm coefficients, the RSS, the rank and (XᵀWX)⁺."""
    X, y, w = fractions(X), fractions(y), fractions(np.ones(len(y)) if weights is None else weights)
    G = X.T @ (X * w[:, None])
    inverse = pseudo_inverse(G)
    coef = inverse @ (X.T @ (w * y))
    r = y - X @ coef
    return coef, (w * r) @ r, int(np.trace(inverse @ G)), inverse


def agree(values, truths, digits=30):
    pairs = zip(values, truths, strict=True)
    return all(abs(exact(value) - exact(truth)) <= abs(exact(truth)) / 10**digits for value, truth in pairs)
