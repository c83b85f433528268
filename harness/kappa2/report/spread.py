"""Medians of any number of values, in bounded memory."""

from collections import Counter
from math import nan

STEPS = 200  # to a unit: 0.005 of a digit, or about 1% of a value whose log₁₀ is kept


class Spread:
    """A histogram of finite values that span some tens of units, such as digits. An empty one gives nan."""

    def __init__(self) -> None:
        self.count = 0
        self._bins: Counter[int] = Counter()

    def add(self, value: float) -> None:
        self.count += 1
        self._bins[round(value * STEPS)] += 1

    @property
    def low(self) -> float:
        return min(self._bins, default=nan) / STEPS

    @property
    def high(self) -> float:
        return max(self._bins, default=nan) / STEPS

    @property
    def median(self) -> float:
        seen, lower = 0, None
        for step in sorted(self._bins):
            seen += self._bins[step]
            if lower is None and 2 * seen >= self.count:
                lower = step
            if lower is not None and 2 * seen > self.count:
                return (lower + step) / (2 * STEPS)
        return nan
