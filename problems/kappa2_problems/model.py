"""A problem, and the case that names and rebuilds it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Parameter: TypeAlias = int | float | str

DTYPES = {"float64": np.float64, "float32": np.float32}


@dataclass(frozen=True, eq=False)
class Certified:
    """A published answer, with the exact decimal data that it was computed from."""

    X: Array
    y: Array
    values: Mapping[str, Array]  # by quantity: coef, se


@dataclass(frozen=True, eq=False)
class Problem:
    """The stored numbers that a solver receives. The truth is the exact answer for these."""

    X: Array
    y: Array
    model: str = "gaussian"
    # Keywords without which a solver would answer another question, such as weights.
    needs: Mapping[str, Any] = field(default_factory=dict)
    # Keywords that a solver gets if it asks for them, and may do without.
    offers: Mapping[str, Any] = field(default_factory=dict)
    certified: Certified | None = None

    @property
    def weights(self) -> Array | None:
        return self.needs.get("weights")

    def rounded(self, dtype: str) -> "Problem":
        """The problem with its real numbers rounded to `dtype`."""

        def cast(value: Any) -> Any:
            real = isinstance(value, np.ndarray) and value.dtype.kind == "f"
            return np.ascontiguousarray(value, dtype=dtype) if real else value

        needs = {name: cast(value) for name, value in self.needs.items()}
        return replace(self, X=cast(self.X), y=cast(self.y), needs=needs)


@dataclass(frozen=True, eq=False)
class Case:
    """A problem by name. It is small enough to send to a worker, which builds the problem."""

    id: str
    family: str
    shape: tuple[int, int]
    dtype: str
    parameters: Mapping[str, Parameter]
    build: Callable[[], Problem]
