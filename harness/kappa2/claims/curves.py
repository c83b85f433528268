"""Replicated measurements against one variable, and their slopes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from math import inf, nan
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.special import stdtrit

T = TypeVar("T")
CONFIDENCE = 0.95
# An error grows freely once it has left its flat start, and until the last digits go.
LIFT_OFF, SATURATION = 10, 0.05
LEAST_LEVELS = 3


class Slope(NamedTuple):
    slope: float
    low: float
    high: float


@dataclass(frozen=True)
class Curve:
    """For each x, the values of the replicates. A replicate that gave no answer is inf."""

    points: Mapping[float, Sequence[float]]

    @classmethod
    def of(cls, trials: Mapping[Any, Sequence[T]], measure: Callable[[T], float]) -> "Curve":
        with np.errstate(all="ignore"):
            found = {x: [float(measure(trial)) for trial in level] for x, level in trials.items()}
        return cls({x: [inf if np.isnan(value) else value for value in values] for x, values in found.items()})

    @property
    def values(self) -> list[float]:
        return [value for values in self.points.values() for value in values]

    @property
    def medians(self) -> dict[float, float]:
        return {x: float(np.median(values)) for x, values in self.points.items()}

    @property
    def first(self) -> float:
        """The median at the smallest x."""
        return self.medians[min(self.points)]

    @property
    def last(self) -> float:
        return self.medians[max(self.points)]

    @property
    def worst(self) -> float:
        return max(self.values)

    def within(self, low: float = -inf, high: float = inf) -> "Curve":
        return Curve({x: values for x, values in self.points.items() if low <= x <= high})

    def times(self, other: "Curve", floor: float) -> float:
        """The largest ratio of the medians to those of another curve, where these count as at least `floor`."""
        return max(median / max(other.medians[x], floor) for x, median in self.medians.items())

    def growth(self) -> Slope:
        """The slope of an error where it grows freely, or of all of it if it stays flat."""
        medians = self.medians
        below = list(takewhile(lambda x: medians[x] < SATURATION, sorted(medians)))
        free = list(dropwhile(lambda x: medians[x] < LIFT_OFF * medians[below[0]], below))
        return Curve({x: self.points[x] for x in (free if len(free) >= LEAST_LEVELS else below)}).slope()

    def slope(self) -> Slope:
        """Of log value against log x, by least squares over all replicates, with Student's interval."""
        pairs = [(x, value) for x, values in self.points.items() for value in values if 0 < value < inf]
        if len({x for x, _ in pairs}) < LEAST_LEVELS:
            return Slope(nan, nan, nan)
        logs = np.log10(pairs)
        x, y = (logs - logs.mean(axis=0)).T
        slope, freedom = x @ y / (x @ x), len(x) - 2
        reach = stdtrit(freedom, (1 + CONFIDENCE) / 2) * np.linalg.norm(y - slope * x) / np.sqrt(freedom * (x @ x))
        return Slope(float(slope), float(slope - reach), float(slope + reach))
