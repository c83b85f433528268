"""Matrices of rationals, held as big integers times one common unit."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import gcd, lcm
from typing import Any

import numpy as np
from flint import fmpq, fmpz, fmpz_mat

from kappa2_problems.model import Array

LEAST_HALVED = 32  # columns; with fewer, halving saves a fifth of a millisecond at most


@dataclass(frozen=True, eq=False)
class Exact:
    """The array `ints × unit`, where `ints` holds Python integers."""

    ints: Array
    unit: Fraction

    @classmethod
    def of(cls, values: Array) -> "Exact":
        """From floats or Fractions."""
        if values.dtype == object:
            denominator = lcm(*{value.denominator for value in values.flat})
            ints = [value.numerator * (denominator // value.denominator) for value in values.flat]
            return cls(np.array(ints, dtype=object).reshape(values.shape), Fraction(1, denominator))
        mantissas, powers = np.frexp(values.astype(np.float64))
        lowest = int(powers.min(initial=0))
        whole = np.ldexp(mantissas, 53).astype(np.int64).astype(object)
        return cls(whole << (powers - lowest).astype(object), Fraction(2) ** (lowest - 53))

    def in_unit(self, unit: Fraction) -> Array:
        """The integers that give this array in `unit`, which must divide its own."""
        return self.ints * int(self.unit / unit)

    def __add__(self, other: "Exact") -> "Exact":
        unit = common_unit(self, other)
        return Exact(self.in_unit(unit) + other.in_unit(unit), unit)

    def __sub__(self, other: "Exact") -> "Exact":
        return self + Exact(-other.ints, other.unit)

    def __getitem__(self, index: Any) -> "Exact":
        return Exact(self.ints[index], self.unit)

    @cached_property
    def flint_unit(self) -> Any:
        return fmpq(self.unit.numerator, self.unit.denominator)


def common_unit(*arrays: Exact) -> Fraction:
    units = [array.unit for array in arrays]
    return Fraction(gcd(*(u.numerator for u in units)), lcm(*(u.denominator for u in units)))


def side_by_side(*arrays: Exact) -> Exact:
    unit = common_unit(*arrays)
    return Exact(np.column_stack([array.in_unit(unit) for array in arrays]), unit)


def symmetric(convert: Callable[..., Array], *arrays: Array) -> Array:
    """A symmetric matrix, as an entrywise function of the arrays' last two axes. A large one is worked out by half."""
    size = arrays[0].shape[-1]
    if size < LEAST_HALVED:
        return convert(*arrays)
    matrix, (rows, columns) = np.empty((size, size), dtype=object), np.triu_indices(size)
    matrix[rows, columns] = matrix[columns, rows] = convert(*(array[..., rows, columns] for array in arrays))
    return matrix


def to_flint(ints: Array) -> Any:
    return fmpz_mat(*ints.shape, ints.ravel().tolist())


def symmetric_to_flint(ints: Array) -> Any:
    return to_flint(ints if len(ints) < LEAST_HALVED else symmetric(np.frompyfunc(fmpz, 1, 1), ints))


def from_flint(matrix: Any) -> Array:
    entries = np.array([int(entry) for entry in matrix.entries()], dtype=object)
    return entries.reshape(matrix.nrows(), matrix.ncols())
