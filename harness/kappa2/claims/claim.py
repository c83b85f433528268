"""A claim, and how its verdict follows from what its experiment measured."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from inspect import getdoc
from typing import Literal, NamedTuple, TypeAlias

from kappa2.claims.charts import Chart
from kappa2.claims.curves import Slope
from kappa2.claims.lab import Lab
from kappa2_problems.discovery import discover

Verdict: TypeAlias = Literal["holds", "holds only if", "false"]
CLEARLY = 10  # one method is better than another when it gains a whole digit


class Check(NamedTuple):
    text: str
    passed: bool


def slope_is(power: int, what: str, slope: Slope) -> Check:
    """The whole interval must be nearer to this power than to the next."""
    passed = power - 0.5 < slope.low and slope.high < power + 0.5
    return Check(f"The slope of {what} is within {power} ± 0.5, with all its interval", passed)


@dataclass(frozen=True)
class Finding:
    measured: Mapping[str, float | Slope]
    charts: Sequence[Chart]
    as_stated: Sequence[Check]
    condition: str = ""  # completes "holds only if"
    under_condition: Sequence[Check] = ()

    @property
    def verdict(self) -> Verdict:
        if all(check.passed for check in self.as_stated):
            return "holds"
        return "holds only if" if self.condition and all(check.passed for check in self.under_condition) else "false"

    @property
    def sentence(self) -> str:
        return f"{self.verdict} {self.condition}" if self.verdict == "holds only if" else self.verdict


@dataclass(frozen=True)
class Claim:
    order: int
    name: str
    statement: str
    experiment: Callable[[Lab], Finding]

    @property
    def method(self) -> str:
        return " ".join((getdoc(self.experiment) or "").split())


def claim(order: int, name: str, statement: str) -> Callable[[Callable[[Lab], Finding]], Claim]:
    """The docstring of the experiment tells the reader what was done."""
    return lambda experiment: Claim(order, name, statement, experiment)


@cache
def claims() -> dict[str, Claim]:
    found = sorted(discover("kappa2.claims.experiments", Claim), key=lambda each: each.order)
    return {each.name: each for each in found}
