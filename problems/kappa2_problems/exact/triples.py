"""Arrays of numbers of about 150 bits and any size, each with a bound on its relative error.

A number is (high + middle + low) × 2**power, with |middle| ≤ 2u |high| and |low| ≤ 8u² |high| for the
roundoff u of float64, and `high` near 1 or zero, so that nothing overflows or underflows. Each operation
gets the terms of size 1 and u without error, and rounds those of size u², which costs some hundred u³.
The bounds add up to first order, so they mean nothing once they are no longer tiny.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import ldexp
from typing import Any

import numpy as np
from flint import arb
from mpmath import mp

from kappa2_problems.exact.doubled import Halves, halves, ordered_sum, product_of_halves, two_sum
from kappa2_problems.exact.proof import FIRST_PRECISION, RETURNED_BITS, Ball, Mpf, precision, rounded
from kappa2_problems.model import Array

ROUNDING = 2.0**-146  # of one operation: 8192 u³
BITS = 159
ZERO_POWER = -(2**26)  # below that of any other number, so that adding zero shifts nothing out


class Triples:
    """One-dimensional. The other operand may also be one ball or rational."""

    def __init__(self, high: Array, middle: Array, low: Array, power: Array, error: Array) -> None:
        self.high, self.middle, self.low, self.power, self.error = high, middle, low, power, error

    @classmethod
    def of(cls, values: Array) -> "Triples":
        """Floats, without error."""
        high, power = np.frexp(values.astype(np.float64))
        middle, low, error = np.zeros((3, len(high)))
        return cls(high, middle, low, np.where(high == 0, ZERO_POWER, power), error)

    @classmethod
    def of_balls(cls, balls: Sequence[Ball]) -> "Triples":
        high, middle, low, power, error = np.array([_parts(ball) for ball in balls]).T.copy()
        return cls(high, middle, low, power.astype(np.int32), error)

    @classmethod
    def summed(cls, a: Array, b: Array, c: Array, power: Any, radius: Any) -> "Triples":
        """(a + b + c ± radius) × 2**power, from terms of size 1, a few u and some tens of u²."""
        b, c = two_sum(b, c)
        a, b = ordered_sum(a, b)
        high, shift = np.frexp(a)
        with np.errstate(all="ignore"):
            error = np.where(radius == 0, 0, radius / np.abs(a))
        return cls(high, np.ldexp(b, -shift), np.ldexp(c, -shift), np.where(a == 0, ZERO_POWER, power + shift), error)

    def __len__(self) -> int:
        return len(self.high)

    def __getitem__(self, index: Any) -> "Triples":
        return Triples(*(part[index] for part in self._fields))

    def replaced(self, index: Any, values: "Triples") -> "Triples":
        fields = [part.copy() for part in self._fields]
        for part, new in zip(fields, values._fields, strict=True):
            part[index] = new
        return Triples(*fields)

    @property
    def _fields(self) -> tuple[Array, ...]:
        return self.high, self.middle, self.low, self.power, self.error

    def floats(self, powers: Any = 0) -> Array:
        """The values times 2**powers, rounded."""
        with np.errstate(over="ignore", under="ignore"):
            return np.asarray(np.ldexp(self.high + self.middle, self.power + powers))

    def mpfs(self) -> Iterator[Mpf]:
        """The proven digits, as `to_mpf` gives those of a ball."""
        finite = np.isfinite(self.high + self.middle + self.low)
        if not (self.error[finite] <= 2.0 ** -(RETURNED_BITS + 1)).all():
            raise ArithmeticError(f"a value is not proven to {RETURNED_BITS} bits")
        parts = (np.ldexp(part, 2 * BITS).tolist() for part in (self.high, self.middle, self.low))
        for defined, power, high, middle, low in zip(finite.tolist(), self.power.tolist(), *parts, strict=True):
            yield rounded(int(high) + int(middle) + int(low), power - 2 * BITS) if defined else mp.nan

    def __sub__(self, other: Any) -> "Triples":
        other = _triples(other)
        power = np.maximum(self.power, other.power)
        with np.errstate(all="ignore"):
            mine, theirs = np.ldexp(1.0, self.power - power), np.ldexp(-1.0, other.power - power)
            a, b = self.high * mine, other.high * theirs
            high, carry = two_sum(a, b)
            middle, first = two_sum(self.middle * mine, other.middle * theirs)
            middle, second = two_sum(middle, carry)
            radius = np.abs(a) * (self.error + ROUNDING) + np.abs(b) * (other.error + ROUNDING)
            middle, low = two_sum(middle, first + second + self.low * mine + other.low * theirs)
            high, middle = two_sum(high, middle)  # either may be the larger, after cancelling
            return Triples.summed(high, middle, low, power, radius)

    def __rsub__(self, other: Any) -> "Triples":
        return _triples(other) - self

    def __mul__(self, other: Any) -> "Triples":
        other = _triples(other)
        (a, a_middle), (b, b_middle) = self._halves, other._halves
        high, carry = product_of_halves(a, b)
        (left, first), (right, second) = product_of_halves(a, b_middle), product_of_halves(a_middle, b)
        middle, third = two_sum(left, right)
        middle, fourth = two_sum(middle, carry)
        small = self.high * other.low + self.middle * other.middle + self.low * other.high
        low = first + second + third + fourth + small
        return _ordered(high, middle, low, self.power + other.power, self.error + other.error)

    def __truediv__(self, other: Any) -> "Triples":
        """NaN where the divisor is zero."""
        if not isinstance(other, Triples):
            with precision(FIRST_PRECISION):
                return self * _triples(1 / arb(other))
        with np.errstate(all="ignore"):
            high = self.high / other.high
            quotient, (b, b_middle) = halves(high), other._halves
            rest, small = self._less(quotient, b)
            product, error = product_of_halves(quotient, b_middle)
            rest, carry = two_sum(rest, -product)
            middle = rest / other.high
            product, tail = product_of_halves(halves(middle), b)
            rest = (rest - product) - tail + small + carry - error - high * other.low - middle * other.middle
            return _ordered(high, middle, rest / other.high, self.power - other.power, self.error + other.error)

    def sqrt(self, signs: Any = 1.0) -> "Triples":
        odd = self.power & 1
        even = Triples(np.ldexp(self.high, odd), np.ldexp(self.middle, odd), np.ldexp(self.low, odd), odd, self.error)
        with np.errstate(all="ignore"):
            high = np.sqrt(even.high)
            root, divisor = halves(high), np.maximum(high, 2.0**-500)  # only a zero is that small
            rest, small = even._less(root, root)
            twice = rest / divisor
            product, tail = product_of_halves(halves(twice), root)
            half = signs * 0.5
            middle = twice * half
            low = ((rest - product) - tail + small - middle * middle) / divisor * half
            return _ordered(high * signs, middle, low, self.power >> 1, self.error * 0.5)

    @cached_property
    def _halves(self) -> tuple[Halves, Halves]:
        return halves(self.high), halves(self.middle)

    def _less(self, a: Halves, b: Halves) -> tuple[Array, Array]:
        """What is left, in terms of size u and u², after taking away a product that rounds to about `high`."""
        product, error = product_of_halves(a, b)
        # The remainder of a rounded quotient or root is a float, so these two subtractions are exact.
        rest, carry = two_sum((self.high - product) - error, self.middle)
        return rest, carry + self.low


def _ordered(high: Array, middle: Array, low: Array, power: Array, error: Array) -> Triples:
    """From terms of a few u and some tens of u²."""
    middle, low = two_sum(middle, low)
    high, middle = ordered_sum(high, middle)
    return Triples(high, middle, low, power, error + ROUNDING)


def _triples(value: Any) -> Triples:
    return value if isinstance(value, Triples) else Triples(*_parts(arb(value)))


def _parts(ball: Ball) -> tuple[Any, ...]:
    """The fields of `Triples` for one number. A ball around zero must be exactly zero."""
    if ball.is_zero() or not ball.is_finite():
        return (0.0 if ball.is_zero() else np.nan), 0.0, 0.0, ZERO_POWER, 0.0
    mantissa, exponent = map(int, ball.mid().man_exp())
    length = mantissa.bit_length()
    rest, parts = (mantissa << BITS) >> length, []
    for _ in range(3):
        parts.append(ldexp(rest, -BITS))
        rest -= int(float(rest))
    accuracy = min(max(ball.rel_accuracy_bits(), 0), BITS)
    return parts[0], parts[1], parts[2], exponent + length, ldexp(1, -accuracy) + ROUNDING
