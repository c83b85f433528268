"""Proven balls on their way to the user."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from flint import arb
from mpmath import mp

from kappa2_problems.exact.proof import Ball, Mpf, to_mpf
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

    def __init__(self, balls: Array) -> None:
        self._balls = balls

    def __len__(self) -> int:
        return len(self._balls)

    def __getitem__(self, index: Any) -> Any:
        found = self._balls[index]
        return Numbers(found) if isinstance(found, np.ndarray) else exported(found)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if dtype is None or dtype == np.dtype(object):
            return objects(map(exported, self._balls.flat)).reshape(self._balls.shape)
        return self._balls.astype(np.float64).astype(dtype, copy=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (list(self),)

    def __repr__(self) -> str:
        shown = [repr(value) if isinstance(value, Numbers) else mp.nstr(value, 30) for value in self[:6]]
        return f"({', '.join(shown)}{f', … {len(self):,} in all' * (len(self) > len(shown))})"
