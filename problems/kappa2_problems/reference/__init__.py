"""Proven answers."""

from typing import Any

from kappa2_problems.errors import lookup
from kappa2_problems.reference.linear import LinearReference

FAMILIES = {"gaussian": LinearReference.of}


def reference(X: Any, y: Any, weights: Any = None, family: str = "gaussian") -> LinearReference:
    """The exact fit of y on the columns of X, to 30 or more proven digits.

    Floats count as the numbers they store. Integers, Decimals, Fractions, mpmath numbers and decimal
    strings count exactly too. X holds the intercept column, if there is one.
    """
    return lookup("family", family, FAMILIES)(X, y, weights)
