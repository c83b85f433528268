"""Proven balls on their way to the user."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from flint import arb
from mpmath import mp

from kappa2_problems.exact.proof import Ball, Mpf, to_mpf
from kappa2_problems.exact.triples import Triples
from kappa2_problems.model import Array

UNDEFINED, INFINITE = arb("nan"), arb("inf")
WORKING_PRECISION = 128  # a few products and roots of balls proven to 120 bits keep the 112 that are returned


def objects(values: Iterable[Any]) -> Array:
    """An array on which NumPy applies flint's own arithmetic, entry by entry."""
    return np.fromiter(values, dtype=object)


def exported(ball: Ball) -> Mpf:
    """A division by an exact zero, which is the only way to a ball that is not finite, reads as NaN."""
    return to_mpf(ball) if ball.is_finite() else mp.mpf(float(ball.mid()))


class Numbers(Sequence[Mpf]):
    """Proven values, each of which is given as an mpmath number. `np.asarray(values, float)` rounds them."""

    def __init__(self, values: Array | Triples) -> None:
        self._values = values

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, index: Any) -> Any:
        found = self._values[index]
        if isinstance(found, Triples):
            return Numbers(found) if found.high.ndim else next(found[None].mpfs())
        return Numbers(found) if isinstance(found, np.ndarray) else exported(found)

    def __iter__(self) -> Iterator[Mpf]:
        values = self._values
        return values.mpfs() if isinstance(values, Triples) else map(Numbers if values.ndim > 1 else exported, values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        values, exact = self._values, dtype is None or dtype == np.dtype(object)
        if isinstance(values, Triples):
            return objects(self) if exact else values.floats().astype(dtype, copy=False)
        if exact:
            return objects(map(exported, values.flat)).reshape(values.shape)
        return values.astype(np.float64).astype(dtype, copy=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (list(self),)

    def __repr__(self) -> str:
        shown = [repr(value) if isinstance(value, Numbers) else mp.nstr(value, 30) for value in self[:6]]
        return f"({', '.join(shown)}{f', … {len(self):,} in all' * (len(self) > len(shown))})"
