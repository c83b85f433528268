"""Evaluate a formula in ball arithmetic until its digits are proven."""

from collections.abc import Callable, Sequence
from threading import RLock
from typing import Any, TypeAlias

import numpy as np
from flint import arb, arb_mat, ctx, fmpq_mat
from mpmath import mp
from mpmath.libmp import from_man_exp

from kappa2_problems.model import Array

RETURNED_BITS = 112  # 33 digits
PROVEN_BITS = RETURNED_BITS + 8
FIRST_PRECISION = 384  # enough for the coefficients up to κ of about 1e30, and for every statistic up to 1e15
LAST_PRECISION = 64 * FIRST_PRECISION
BITS_PER_COLUMN = 5
LIKE_SIZES = 32  # bits between the norms of two columns

Ball: TypeAlias = Any
Mpf: TypeAlias = Any
# Given a matrix type, arb_mat or fmpq_mat, a formula computes numbers from exact data.
Formula: TypeAlias = Callable[[Any], Sequence[Any]]

_precision_lock = RLock()


class precision:
    """flint's precision is global: set it for one thread at a time, and put it back."""

    def __init__(self, bits: int) -> None:
        self._bits = bits

    def __enter__(self) -> None:
        _precision_lock.acquire()
        self._before, ctx.prec = ctx.prec, self._bits

    def __exit__(self, *_: object) -> None:
        ctx.prec = self._before
        _precision_lock.release()


def prove(formula: Formula, proven_bits: int = PROVEN_BITS) -> list[Ball]:
    """The formula's values, each with a relative radius below 2**-proven_bits or exactly zero.

    No ball proves a relative digit of zero. So when only balls around zero stay unproven, or the
    precision grows out of hand, the same formula runs in exact rationals.
    """
    bits = FIRST_PRECISION
    while bits <= LAST_PRECISION:
        with precision(bits):
            try:
                balls = list(formula(arb_mat))
            except ZeroDivisionError:  # too few bits to prove that a matrix is invertible
                balls = [arb("nan")]
        unproven = [ball for ball in balls if not ball.rel_accuracy_bits() >= proven_bits]
        if not unproven:
            return balls
        only_zeros = len(unproven) < len(balls) and all(ball.contains(0) for ball in unproven)
        if only_zeros and bits > FIRST_PRECISION:
            break
        bits *= 2
    with precision(FIRST_PRECISION):
        return [arb(value) for value in formula(fmpq_mat)]


def solve(A: Any, B: Any) -> Any:
    """A⁻¹B for a positive definite A, in balls or rationals.

    Plain elimination in balls is four times as fast as flint's default, which preconditions, but
    its radii grow by some bits with each column. The default needs a diagonal of like sizes.
    """
    if not isinstance(A, arb_mat):
        return A.solve(B)
    if ctx.prec >= BITS_PER_COLUMN * A.nrows():
        return A.solve(B, algorithm="lu")
    A, B, scales = balanced(A, B)
    return A.solve(B) if scales is None else rescaled(A.solve(B), scales, np.ones(B.ncols()))


def balanced(A: Any, B: Any) -> tuple[Any, Any, Array | None]:
    """SAS and SB for powers of two S that even out the diagonal, and S; None if there is no need."""
    sizes = [magnitude(A[j, j]) // 2 for j in range(A.nrows())] if isinstance(A, arb_mat) else [0]
    if max(sizes) - min(sizes) < LIKE_SIZES:
        return A, B, None
    scales = np.fromiter((arb((1, -size)) for size in sizes), dtype=object)
    return rescaled(A, scales, scales), rescaled(B, scales, np.ones(B.ncols())), scales


def rescaled(balls: Any, rows: Array, columns: Array) -> Any:
    """With each row and each column multiplied by its factor."""
    entries = np.fromiter(balls.entries(), dtype=object).reshape(len(rows), -1) * columns * rows[:, None]
    return arb_mat(*entries.shape, entries.ravel().tolist())


def magnitude(ball: Ball) -> int:
    """The power of two just above the midpoint; 0 if that is zero or not finite."""
    mantissa, exponent = ball.mid().man_exp() if ball.mid().is_finite() else (0, 0)
    return int(mantissa.bit_length() + exponent)


def to_mpf(ball: Ball) -> Mpf:
    """The proven digits as an ordinary mpmath number, whatever mpmath's precision is set to."""
    if not ball.rel_accuracy_bits() >= RETURNED_BITS:
        raise ArithmeticError(f"{ball} is not proven to {RETURNED_BITS} bits")
    return rounded(*map(int, ball.mid().man_exp()))


def rounded(mantissa: int, exponent: int) -> Mpf:
    return mp.make_mpf(from_man_exp(mantissa, exponent, RETURNED_BITS, "n"))
