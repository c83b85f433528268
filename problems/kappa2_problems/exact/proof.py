"""Evaluate a formula in ball arithmetic until its digits are proven."""

from collections.abc import Callable, Sequence
from threading import RLock
from typing import Any, TypeAlias

from flint import arb, arb_mat, ctx, fmpq_mat
from mpmath import mp
from mpmath.libmp import from_man_exp

RETURNED_BITS = 112  # 33 digits
PROVEN_BITS = RETURNED_BITS + 8
FIRST_PRECISION = 320  # enough for the normal equations up to κ of about 1e25
LAST_PRECISION = 64 * FIRST_PRECISION
BITS_PER_COLUMN = 5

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
    """A⁻¹B, in balls or rationals.

    Plain elimination in balls is four times as fast as flint's default, which preconditions, but
    its radii grow by some bits with each column.
    """
    if isinstance(A, arb_mat) and ctx.prec >= BITS_PER_COLUMN * A.nrows():
        return A.solve(B, algorithm="lu")
    return A.solve(B)


def to_mpf(ball: Ball) -> Mpf:
    """The proven digits as an ordinary mpmath number, whatever mpmath's precision is set to."""
    if not ball.rel_accuracy_bits() >= RETURNED_BITS:
        raise ArithmeticError(f"{ball} is not proven to {RETURNED_BITS} bits")
    return rounded(*map(int, ball.mid().man_exp()))


def rounded(mantissa: int, exponent: int) -> Mpf:
    return mp.make_mpf(from_man_exp(mantissa, exponent, RETURNED_BITS, "n"))
