"""Choices on which sound solvers differ. A solver declares its own in `conventions`, and is judged by them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from kappa2_problems.discovery import discover
from kappa2_problems.errors import lookup, unknown


@dataclass(frozen=True)
class Convention:
    """Any of these in a module of `kappa2.fields` may be declared."""

    name: str
    choices: tuple[Any, ...]  # the first is the default

    def of(self, declared: Mapping[str, Any]) -> Any:
        return declared.get(self.name, self.choices[0])


# By which a solver multiplies the textbook covariance, for n observations and rank p.
COV_FACTORS: dict[str, Callable[[float, float], float]] = {
    "1": lambda n, p: 1.0,
    "(n-1)/(n-p)": lambda n, p: (n - 1) / (n - p),
    "n/(n-p)": lambda n, p: n / (n - p),
    "(n-p)/n": lambda n, p: (n - p) / n,
}

OBSERVATIONS = Convention("observations", ("positive-weight", "all-rows", "weight-sum"))
COV_FACTOR = Convention("cov_factor", tuple(COV_FACTORS))
TOTAL = Convention("total", ("by-column", "centered", "uncentered", "detected"))
P_VALUES = Convention("p_values", ("t", "normal"))
ORTHOGONALITY = Convention("orthogonality", ("u", "kappa", "kappa^2"))
SPARSE = Convention("sparse", (False, True))
OVERWRITES = Convention("overwrites_input", (False, True))


@cache
def known_conventions() -> dict[str, Convention]:
    return {convention.name: convention for convention in discover("kappa2.fields", Convention)}


def check_conventions(declared: Mapping[str, Any]) -> None:
    for name, value in declared.items():
        choices = lookup("convention", name, known_conventions()).choices
        if value not in choices:
            raise unknown(f"value of the convention {name}", value, map(str, choices))
