"""The exact statistics under a solver's conventions, in floats, and the size that each error is relative to."""

from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
from scipy.special import erfc

from kappa2.fields.conventions import COV_FACTOR, COV_FACTORS, OBSERVATIONS, P_VALUES, TOTAL
from kappa2.metrics.linear.answer import ROW_BITS, Answer
from kappa2_problems.model import Array
from kappa2_problems.reference.influence import Influence
from kappa2_problems.reference.statistics import Statistics

OF_ROWS = ("leverage", "studentized", "studentized_external", "cooks", "dffits")
TAIL_BITS = 60  # the exact p-values are rounded to floats


class Terms(NamedTuple):
    """A solver's conventions, as far as they matter on one problem."""

    observations: Fraction | int
    centered: bool
    cov_factor: str
    p_values: str

    @classmethod
    def of(cls, whole: Answer, conventions: Mapping[str, Any]) -> "Terms":
        weights, counted = whole.problem.weights, OBSERVATIONS.of(conventions)
        observations: Fraction | int = whole.reference.rows if counted == "positive-weight" else whole.n
        if counted == "weight-sum" and weights is not None:
            observations = sum(map(Fraction, weights.tolist()), Fraction())
        by_column = whole.reference.constant is not None
        centered = {"centered": True, "uncentered": False}.get(TOTAL.of(conventions), by_column)
        return cls(observations, centered, COV_FACTOR.of(conventions), P_VALUES.of(conventions))


class Target(NamedTuple):
    """The entries of a statistic that are defined, with their exact values and sizes."""

    entries: Any  # an index; None for a single number
    values: Any
    sizes: Any

    def error(self, reported: Any) -> float:
        if self.entries is None:
            return float(abs(reported - self.values) / self.sizes)
        return float((np.abs(reported[self.entries] - self.values) / self.sizes).max())

    def relative(self, errors: Any) -> float:
        return float(errors / self.sizes if self.entries is None else (errors[self.entries] / self.sizes).max())


class _RoundedRows:
    """What `Influence` needs, in floats, with `df` in place of the fit's. It adds a few roundoffs: nothing cancels."""

    def __init__(self, answer: Answer, df: float) -> None:
        self._rows, self._df, self.leverage = answer.rows, df, answer.rows.leverage.floats()
        self.slack = 1 - self.leverage if self.leverage.max() < 0.5 else _unless_zero(self._rows.slack.floats())
        self._shares = answer.residuals[0] * answer.row_factors / answer.residual_norm
        self.squares = self._shares * self._shares / self.slack * df

    @cached_property
    def kept(self) -> Array:
        if (2 * self.squares > self._df).any():
            return np.asarray(_unless_zero(self._rows.kept.floats()) * self._df / self._rows.df)
        return np.asarray(self._df - self.squares)

    def signed_root(self, squares: Array) -> Array:
        return np.asarray(np.copysign(np.sqrt(squares), self._shares))


def _unless_zero(values: Array) -> Array:
    """A row is undefined where these are zero, which unproven values show only as noise."""
    return np.where(values > 2.0 ** (20 - ROW_BITS), values, np.nan)


class Expected:
    def __init__(self, answer: Answer, terms: Terms) -> None:
        self.answer, self.terms = answer, terms
        self.df = float(terms.observations - answer.rank)
        self.df_model = answer.rank - terms.centered
        factor = COV_FACTORS[terms.cov_factor](float(terms.observations), answer.rank) if self.df > 0 else 1
        observations = Fraction(terms.observations)
        self._exact = Statistics(answer.reference, observations, terms.centered, Fraction(factor), TAIL_BITS)
        self._values: dict[str, Any] = {}
        self._targets: dict[str, Target | None] = {}
        self.drifts: dict[Any, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._values:
            self._values[name] = self._value(name)
        return self._values[name]

    def _value(self, name: str) -> Any:
        if name == "cov":
            return self._correlation * np.outer(self["se"], self["se"])
        if name == "p" and self.terms.p_values == "normal":
            return erfc(np.abs(self["t"]) / np.sqrt(2))
        if name in (*OF_ROWS, "slack"):
            return getattr(self._rows if name in ("leverage", "slack") else self._influence, name)
        balls = getattr(self._exact, name)
        return balls.astype(np.float64) if isinstance(balls, np.ndarray) else np.float64(float(balls))

    @cached_property
    def _rows(self) -> _RoundedRows:
        return _RoundedRows(self.answer, self.df if self.df > 0 else np.nan)

    @cached_property
    def _influence(self) -> Influence:
        return Influence(self._rows, self.answer.rank, self.df)

    @property
    def _correlation(self) -> Array:
        inverse = self.answer.conditioning.inverse
        roots = np.sqrt(inverse.diagonal())
        return np.asarray(inverse / roots / roots[:, None])

    def scaled(self, name: str) -> Any:
        """A sum of squares in the units of `Answer`."""
        return np.ldexp(self[name], -2 * self.answer.y_power)

    def target(self, name: str) -> Target | None:
        """None if no entry is defined, or none has a relative error."""
        if name not in self._targets:
            self._targets[name] = self._target(name)
        return self._targets[name]

    def _target(self, name: str) -> Target | None:
        values = self[name]
        if not values.ndim:
            size = max(abs(values), self._floor(name))
            return Target(None, values, size) if isfinite(values) and size > 0 else None
        defined = np.isfinite(values)
        if name in OF_ROWS:
            defined &= self.answer.row_factors > 0
            sizes = np.full(len(values), np.abs(values[defined]).max(initial=0))
        elif name == "cov":
            sizes = self["se"] * self["se"][:, None]
        else:
            sizes = np.fmax(np.abs(values), self._floor(name))
        defined &= sizes > 0
        if defined.all():
            return Target(..., values, sizes)
        return Target(defined, values[defined], sizes[defined]) if defined.any() else None

    def _floor(self, name: str) -> Any:
        """Below this, digits are of no use to anyone: a t or a sequential F under 1, a p-value near underflow."""
        if name == "sequential_ss":
            return self["mse"]
        return {"t": 1.0, "p": self.answer.smallest, "f_p": self.answer.smallest}.get(name, 0.0)

    @cached_property
    def out_of_range(self) -> bool:
        """Whether the squares that every formula for a statistic passes through overflow or underflow."""
        answer = self.answer
        if not answer.y_squares_fit or not answer.x_squares_fit:
            return True
        if answer.rank < answer.p or not (answer.rss and self.df > 0):
            return False
        return not answer.holds(2 * np.log2(self["se"]))
