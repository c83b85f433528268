"""Easy to solve, and hard on the formulas that follow the solve."""

from math import sqrt

import numpy as np

from kappa2_problems.families.draws import Draws, length, power_of_ten, response, rotate
from kappa2_problems.families.family import Number, family
from kappa2_problems.families.units import REGRESSION, design
from kappa2_problems.model import Problem


@family("near-perfect", REGRESSION, log10_signal=Number(0, 0, 17))
def near_perfect(draws: Draws, n: int, p: int, log10_signal: float) -> Problem:
    """The signal is 10**log10_signal times the noise, so a difference of sums of squares cancels."""
    X = design(draws, n, p)
    return Problem(X, response(draws, X, power_of_ten(-log10_signal)))


@family("tail", REGRESSION, log10_tail=Number(1, 0, 400))
def tail(draws: Draws, n: int, p: int, log10_tail: float) -> Problem:
    """The last coefficient has a p-value a little below 10**-log10_tail, if the dtype can hold so small a residual."""
    share = power_of_ten(-2 * log10_tail / (n - p))  # of the residual in y's sum of squares; p is about share**(df / 2)
    Z = np.eye(n, p + 1)
    outside = draws.uniform(n - p)
    Z[p - 1, p], Z[p:, p] = sqrt(1 - share), outside * (sqrt(share) / length(outside))
    Z = rotate(draws, Z, p) * sqrt(n)
    return Problem(Z[:, :p], Z[:, p])


@family("leverage", REGRESSION, log10_distance=Number(0, 0, 15))
def leverage(draws: Draws, n: int, p: int, log10_distance: float) -> Problem:
    """One row lies 10**log10_distance out along a predictor, and off the line: its leverage approaches 1."""
    X = design(draws, n, p)
    y = response(draws, X, 0.3)
    X[draws.permutation(n)[0], 1] = power_of_ten(log10_distance)
    return Problem(X, y)
