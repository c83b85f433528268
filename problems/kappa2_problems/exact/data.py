"""Users' arrays, checked and taken without rounding."""

from fractions import Fraction
from typing import Any, cast

import numpy as np

from kappa2_problems.errors import InputError
from kappa2_problems.model import Array

EXACT_INTEGERS = 2**53  # float64 holds every integer below this


def regression(X: Any, y: Any, weights: Any = None) -> tuple[Array, Array, Array | None]:
    """X, y and the weights as `numbers`, with shapes that agree."""
    X = numbers("X", X)
    if X.ndim != 2:
        raise InputError(f"X must have two dimensions, rows by columns, but its shape is {X.shape}.")
    if X.size == 0:
        raise InputError(f"X is empty: its shape is {X.shape}.")
    y = per_row("y", y, len(X))
    if weights is None:
        return X, y, None
    weights = per_row("weights", weights, len(X))
    if (negative := np.flatnonzero(weights < 0)).size:
        raise InputError(f"weights has a negative value, {weights[negative[0]]}, at row {negative[0]}.")
    if not (weights > 0).any():
        raise InputError("All the weights are zero, so no row is left to fit.")
    return X, y, weights


def per_row(name: str, values: Any, rows: int) -> Array:
    return one_a_row(name, numbers(name, values), rows)


def one_a_row(name: str, array: Array, rows: int) -> Array:
    if array.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"{name} must have one value for each of the {rows} rows of X, but its shape is {array.shape}."
        )
    return array.reshape(rows)


def numbers(name: str, values: Any) -> Array:
    """Finite values: as float32 or float64 where that is exact, otherwise as an array of Fractions."""
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked values. Remove those rows first.")
    if hasattr(values, "toarray"):
        values = values.toarray()
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length.") from None
    if array.dtype.kind not in "fiubOU":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}.")
    if array.size and not _fits_float64(array, converted=not isinstance(values, np.ndarray)):
        return _fractions(name, np.asarray(values, dtype=object))
    if array.dtype not in (np.float32, np.float64):
        array = array.astype(np.float64)
    if not np.isfinite(array).all():
        index = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        raise _not_finite(name, array[index], index)
    return array


def _fits_float64(array: Array, converted: bool) -> bool:
    if array.dtype.kind in "OU" or array.dtype.itemsize > 8:
        return False
    if array.dtype.kind == "f" and not converted:
        return True
    # NumPy rounds a large integer that stands beside floats in a list or a data frame.
    return not (float(array.max()) >= EXACT_INTEGERS or float(array.min()) <= -EXACT_INTEGERS)


def _fractions(name: str, array: Array) -> Array:
    exact = []
    try:
        for value in array.flat:
            exact.append(value if type(value) is Fraction else fraction(value))
    except (ArithmeticError, TypeError, ValueError):
        raise _not_finite(name, value, tuple(map(int, np.unravel_index(len(exact), array.shape)))) from None
    return np.fromiter(exact, dtype=object).reshape(array.shape)


def fraction(value: Any) -> Fraction:
    """The exact value of an integer, float, Decimal, Fraction, mpmath number or decimal string."""
    if hasattr(value, "_mpf_"):
        sign, mantissa, exponent, _ = value._mpf_
        if exponent and not mantissa:
            raise ValueError(f"{value} is not finite")
        return (-1 if sign else 1) * int(mantissa) * Fraction(2) ** int(exponent)
    if isinstance(value, np.floating):
        return Fraction(*cast(float, value).as_integer_ratio())
    return Fraction(value.item() if isinstance(value, np.generic) else value)


def _not_finite(name: str, value: Any, index: tuple[int, ...]) -> InputError:
    place = ", ".join(f"{axis} {at}" for axis, at in zip(("row", "column"), index, strict=False))
    shown = "NaN" if str(value) == "nan" else repr(value) if isinstance(value, str) else value
    return InputError(f"{name} has {shown}{place and ' at '}{place}. Every value must be a finite number.")
