"""What a family declares: its generator, its parameters and the shapes it can take."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import getdoc
from typing import TypeAlias

from kappa2_problems.errors import InputError, unknown
from kappa2_problems.model import Parameter, Problem

Generator: TypeAlias = Callable[..., Problem]  # (draws, n, p, **parameters), in float64
Shaper: TypeAlias = Callable[[int, int], tuple[int, int]]


@dataclass(frozen=True)
class Number:
    default: float
    low: float
    high: float
    whole: bool = False

    def parse(self, name: str, value: object) -> Parameter:
        """The value in the one form that stands in a case id."""
        try:
            number = float(str(value))
        except ValueError:
            number = float("nan")
        if not self.low <= number <= self.high or (self.whole and not number.is_integer()):
            kind = "a whole number" if self.whole else "a number"
            raise InputError(f"{name} must be {kind} from {self.low:g} to {self.high:g}, not {value!r}.")
        return int(number) if number.is_integer() and abs(number) < 2**53 else number


@dataclass(frozen=True)
class Choice:
    names: tuple[str, ...]  # the first is the default

    @property
    def default(self) -> str:
        return self.names[0]

    def parse(self, name: str, value: object) -> Parameter:
        if value not in self.names:
            raise unknown(name, value, self.names)
        return str(value)


@dataclass(frozen=True, eq=False)
class Family:
    """Case ids leave out parameters at their defaults, so neither a default nor a generator may change."""

    name: str
    generate: Generator
    parameters: Mapping[str, Number | Choice]
    nearest_shape: Shaper

    @property
    def summary(self) -> str:
        return (getdoc(self.generate) or "").partition("\n")[0]


def family(
    name: str, shape: Shaper = lambda n, p: (n, p), **parameters: Number | Choice
) -> Callable[[Generator], Family]:
    """`shape` gives the shape that the family takes when it is asked for n × p."""
    return lambda generate: Family(name, generate, parameters, shape)


def tall(columns: int = 1, rows_per_column: int = 1) -> Shaper:
    """At least so many columns, and so many rows for each."""
    return lambda n, p: (max(n, rows_per_column * max(p, columns)), max(p, columns))
