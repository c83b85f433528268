"""The data of a generalised linear model, checked and taken without rounding."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kappa2_problems.errors import InputError, lookup, unknown
from kappa2_problems.exact.data import per_row, regression
from kappa2_problems.model import Array, Problem

# The first of each is the canonical link.
LINKS = {
    "binomial": ("logit", "probit", "cloglog", "log"),
    "poisson": ("log", "identity", "sqrt"),
    "gamma": ("inverse", "log"),
}
RANGES = {
    "binomial": "from 0 to 1. For grouped data give the proportion as y and the trials as weights",
    "poisson": "0 or more",
    "gamma": "above 0",
}
FIRTH_LINKS = {"binomial": ("logit",), "poisson": ("log",)}
POWER_LINKS = ("identity", "sqrt", "inverse")  # η is positive and has the units of a power of y


@dataclass(frozen=True, eq=False)
class GlmData:
    """Floats or Fractions, as `data.numbers` gives them."""

    X: Array
    y: Array
    weights: Array
    offset: Array
    family: str
    link: str

    def rows(self, kept: Any) -> "GlmData":
        return replace(self, X=self.X[kept], y=self.y[kept], weights=self.weights[kept], offset=self.offset[kept])

    def columns(self, kept: Any) -> "GlmData":
        return replace(self, X=self.X[:, kept])

    def astype(self, dtype: Any) -> "GlmData":
        X, y, weights, offset = (a.astype(dtype, copy=False) for a in (self.X, self.y, self.weights, self.offset))
        return replace(self, X=X, y=y, weights=weights, offset=offset)

    @property
    def sides(self) -> Array:
        """+1 for a row that is fitted best as η → +∞, −1 as η → −∞, and 0 for the others."""
        if self.link in POWER_LINKS:
            return np.zeros(len(self.y), dtype=int)
        rises = self.family == "binomial" and self.link != "log"
        return np.asarray(((self.y == 1) & rises).astype(int) - (self.y == 0))


def glm_data(X: Any, y: Any, family: str, link: str | None = None, weights: Any = None, offset: Any = None) -> GlmData:
    links = lookup("family", family, LINKS)
    if link is not None and not (isinstance(link, str) and link in links):
        raise unknown(f"link for the {family} family", link, links)
    X, y, weights = regression(X, y, weights)
    outside = (y <= 0) if family == "gamma" else (y < 0) | ((y > 1) & (family == "binomial"))
    if outside.any():
        row = int(np.argmax(outside))
        raise InputError(f"y has {y[row]} at row {row}, but a {family} response is {RANGES[family]}.")
    offset = np.zeros(len(y)) if offset is None else per_row("offset", offset, len(y))
    return GlmData(X, y, np.ones(len(y)) if weights is None else weights, offset, family, link or links[0])


def require_firth(family: str, link: str | None) -> None:
    if link not in FIRTH_LINKS.get(family, ()):
        raise InputError("Firth's estimate is for the binomial family with the logit link, or Poisson with log.")


def glm_problem(
    X: Array, y: Array, family: str, link: str | None = None, weights: Array | None = None, offset: Array | None = None
) -> Problem:
    """Libraries agree on the default link, except for Gamma: there a solver must always be told."""
    link = glm_data(X, y, family, link, weights, offset).link
    implied = link == LINKS[family][0] and family != "gamma"
    needs = {"weights": weights, "offset": offset, "link": None if implied else link}
    needs = {name: value for name, value in needs.items() if value is not None}
    return Problem(X, y, family, needs, {"family": family, "link": link})


def data_of(problem: Problem) -> GlmData:
    link = {**problem.offers, **problem.needs}.get("link")
    return glm_data(problem.X, problem.y, problem.model, link, problem.weights, problem.needs.get("offset"))
