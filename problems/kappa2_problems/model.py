"""A problem, and the case that names and rebuilds it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Parameter: TypeAlias = int | float | str

DTYPES = {"float64": np.float64, "float32": np.float32}
SPARSE_STORAGES = ("csr", "csc")
STORAGES = ("c", "fortran", "strided", "reversed", "read-only", *SPARSE_STORAGES)
NEW_ROWS = 4


@dataclass(frozen=True, eq=False)
class Certified:
    """A published answer, with the exact decimal data that it was computed from."""

    X: Array
    y: Array
    values: Mapping[str, Array]  # by the reference's name for them, such as coef and se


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
    storage: str = "c"  # how a solver is handed X; here it is always a dense array
    # Judge the solver against itself on equivalent problems, with no reference.
    invariance: bool = False

    @property
    def weights(self) -> Array | None:
        return self.needs.get("weights")

    @cached_property
    def new_X(self) -> Array:
        """Rows to predict at: each lies beyond one of the last rows of X, seen from one of the first."""
        first, last = self.X[:NEW_ROWS], self.X[::-1][:NEW_ROWS]
        with np.errstate(over="ignore"):
            beyond = last + (last - first) / 2
        return np.where(np.isfinite(beyond), beyond, last)

    def stored(self) -> tuple[Any, Array]:
        """Fresh copies of X and y, laid out as `storage` says."""
        if self.storage in SPARSE_STORAGES:
            return getattr(import_module("scipy.sparse"), f"{self.storage}_matrix")(self.X), self.y.copy()
        return _laid_out(self.X, self.storage), _laid_out(self.y, self.storage)

    def rounded(self, dtype: str) -> "Problem":
        """The problem with its real numbers rounded to `dtype`."""

        def cast(value: Any) -> Any:
            real = isinstance(value, np.ndarray) and value.dtype.kind == "f"
            return np.ascontiguousarray(value, dtype=dtype) if real else value

        needs = {name: cast(value) for name, value in self.needs.items()}
        return replace(self, X=cast(self.X), y=cast(self.y), needs=needs)


def _laid_out(values: Array, storage: str) -> Array:
    if storage == "strided":
        # Code that ignores the strides reads the numbers in between, which are plausible but wrong.
        view = np.ones([2 * size for size in values.shape], values.dtype)[(slice(None, None, 2),) * values.ndim]
        view[...] = values
        return view
    if storage == "reversed":
        return values[::-1].copy()[::-1]
    copy = values.copy("F" if storage == "fortran" else "C")
    copy.flags.writeable = storage != "read-only"
    return copy


@dataclass(frozen=True, eq=False)
class Case:
    """A problem by name. It is small enough to send to a worker, which builds the problem."""

    id: str
    family: str
    shape: tuple[int, int]
    dtype: str
    parameters: Mapping[str, Parameter]
    build: Callable[[], Problem]
