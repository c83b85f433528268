"""Lists and numbers as the audit prints them."""

from collections.abc import Sequence

from mpmath import mp

from kappa2_problems.exact.proof import Mpf

LISTED = 6


def listed(items: Sequence[object], most: int = LISTED) -> str:
    shown = ", ".join(map(str, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def decimal(value: Mpf, digits: int, keep_zeros: bool = False) -> str:
    """Infinities and NaN as `float` reads them."""
    if not mp.isfinite(value):
        return str(float(value))
    return str(mp.nstr(value, digits, strip_zeros=not keep_zeros, min_fixed=-5, max_fixed=min(digits, 10)))
