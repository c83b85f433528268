"""Cook's distance and DFFITS as they are defined: by fitting without each row, in O(p²) a row."""

from copy import copy
from typing import Any

import numpy as np

from kappa2.algorithms.base import back_substitute, floating
from kappa2.algorithms.streaming import DowndateError, StreamingQR
from kappa2.fit import Fit
from kappa2_problems.errors import InputError


def leave_one_out(X: Any, y: Any) -> Fit:
    """The fit with `cooks` and `dffits`. Both are NaN for a row that cannot be deleted."""
    X, y, _ = floating(X, y)
    n, p = X.shape
    if n < p + 2:
        raise InputError(f"Leaving a row out of a fit of {p} columns takes {p + 2} rows, and X has {n}.")
    whole = StreamingQR(p, X.dtype)
    whole.add_rows(X, y)
    fit, R = whole.fit(), whole.R[:p, :p]
    cooks, dffits = np.full((2, n), np.nan, dtype=X.dtype)
    for i in range(n):
        rest = copy(whole)  # a change replaces R, so the copy may share it
        try:
            rest.drop_row(X[i], y[i])
        except DowndateError:
            continue
        without = rest.fit()
        shift, row_of_q = R @ (fit.coef - without.coef), back_substitute(R, X[i], transposed=True)
        cooks[i] = shift @ shift / (p * fit.rss / (n - p))
        dffits[i] = row_of_q @ shift / np.sqrt(row_of_q @ row_of_q * without.rss / (n - p - 1)) if X[i].any() else 0
    return Fit(fit.coef, rss=fit.rss, cooks=cooks, dffits=dffits)
