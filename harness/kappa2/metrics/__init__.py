"""Errors and their bounds. Any `Model` in a module of this package serves the problems that name it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from math import sqrt
from typing import Any, NamedTuple, Protocol

import numpy as np

from kappa2.fit import Fit
from kappa2.record import Facts
from kappa2.solvers import Solver
from kappa2_problems.discovery import discover
from kappa2_problems.model import Problem

VERSION = 1  # of the definitions of the errors: raising it restarts asv's history
MARGIN = 30  # LAPACK's tests accept this multiple of an error estimate
ROWS_WITHOUT_GROWTH = 100  # up to here, the growth of rounding errors with n hides in the margin


def roundoff(dtype: Any) -> float:
    return float(np.finfo(dtype).eps) / 2


def growth(n: int, p: int) -> float:
    """Rounding errors of a sum add up like a random walk (Higham and Mary, 2019)."""
    return max(1.0, sqrt(max(n, p * p) / ROWS_WITHOUT_GROWTH))


def allowance(u: float, n: int, p: int, tolerance: float = 0) -> float:
    """The relative perturbation of the data that a promise allows.

    LAPACK's SVD (xBDSQR) sets to zero what falls below 99u in float64, or 10u in float32, so that
    much comes on top of the margin: any solver may have an SVD inside. So does nu/4: a running sum
    of nearly equal terms rounds the same way at each step, and drifts by about that much.
    """
    return MARGIN * max(u * growth(n, p), tolerance) + (float(max(10, min(100, u**-0.125))) + n / 4) * u


class Score(NamedTuple):
    """One quantity of one fit, before the verdict."""

    quantity: str
    error: float
    bound: float  # what a columnwise backward-stable method can be expected to make
    allowed: float  # what the solver's promise allows, margin included; inf if it allows no correct digit
    reason: str = ""  # why the error is above what is allowed, or why nothing is promised
    detail: Any = None  # for a report to draw, such as a trace; stored as JSON


class Truth(Protocol):
    """The answer to one problem, shared by all solvers."""

    @property
    def facts(self) -> Facts: ...

    @property
    def bound(self) -> float:
        """The attainable error of the coefficients."""

    @property
    def sizes(self) -> dict[str, tuple[int, ...]]:
        """The shape of `coef`, and the axes that a `Field` names, such as n and p."""

    def covers(self, solver: Solver) -> bool:
        """Whether the solver's promise obliges it to answer, so that a warning or an error is a failure."""

    def scores(self, solver: Solver, fit: Fit) -> Iterable[Score]:
        """Of a fit whose fields are float64 arrays of the right shapes. `coef` comes first."""


@dataclass(frozen=True)
class Model:
    name: str  # as in `Problem.model` and `Solver.models`
    truth: Callable[[Problem, str], Truth]  # the second argument is one of `ROUTES`


ROUTES = ("proven", "mpmath")


@cache
def models() -> dict[str, Model]:
    return {model.name: model for model in discover(__name__, Model)}
