"""Pivots, sweeps and short rank."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import combinations

import numpy as np
from scipy.linalg import LinAlgError, qr

from kappa2.algorithms import cholesky
from kappa2.algorithms.sweep import sweep_on, tableau
from kappa2.claims.charts import Chart
from kappa2.claims.claim import CLEARLY, Check, Finding, claim
from kappa2.claims.curves import Curve
from kappa2.claims.experiments.squaring import WELL_CONDITIONED
from kappa2.claims.lab import Lab, Trial, distance, size, wide
from kappa2.metrics import MARGIN
from kappa2_problems.exact.data import fraction
from kappa2_problems.model import Array

DESIGNS = 200
rational = np.vectorize(fraction, otypes=[object])


def symmetric_sweep(T: Array, k: int, absolute: bool) -> None:
    """The form that keeps T symmetric: row and column are divided by the pivot, or by its absolute value."""
    pivot, column = T[k, k], T[:, k].copy()
    T -= column[:, None] * (column / pivot)
    T[k] = T[:, k] = column / (abs(pivot) if absolute else pivot)
    T[k, k] = -1 / pivot


@claim(7, "sweep-inverse", "A sweep is its own inverse")
def sweep_inverse(lab: Lab) -> Finding:
    """The ten variables of [X y]ᵀ[X y] are swept in and then out again in the same order, by three forms of the
    operator: the antisymmetric one, and the symmetric one with the pivot or with its absolute value."""
    forms: dict[str, Callable[[Array, int], None]] = {
        "antisymmetric": sweep_on,
        "symmetric, by |pivot|": partial(symmetric_sweep, absolute=True),
        "symmetric, by the pivot": partial(symmetric_sweep, absolute=False),
    }

    def drift(form: str, trial: Trial) -> float:
        before = tableau(trial.X, trial.y)
        T = before.copy()
        for k in [*range(trial.X.shape[1])] * 2:
            forms[form](T, k)
        return size(T - before) / size(before) if np.isfinite(T).all() else np.inf

    curves = {form: Curve.of(lab.graded(0.45, residual=0.1), partial(drift, form)) for form in forms}
    benign = {form: curve.within(high=WELL_CONDITIONED).worst for form, curve in curves.items()}
    limit = MARGIN * WELL_CONDITIONED**2 * lab.u
    return Finding(
        {f"largest change up to κ = 10, {form}": value for form, value in benign.items()}
        | {"slope of the change against κ, antisymmetric": curves["antisymmetric"].growth()},
        [Chart("In and out again", "κ", "change of the matrix", curves)],
        [
            Check(
                f"Every form comes back within {MARGIN} × 10²u at every κ",
                max(c.worst for c in curves.values()) < limit,
            )
        ],
        "the form keeps track of the sign, and κ is small",
        [Check(f"The same up to κ = 10: {form}", benign[form] < limit) for form in list(forms)[:2]],
    )


@claim(8, "zero-pivot", "An exact dependence gives a zero pivot")
def zero_pivot(lab: Lab) -> Finding:
    """In 200 integer designs of 30×5, one column is an exact combination of all the others. XᵀX is swept in floating
    point and in fractions, and the last pivot is compared with the diagonal entry that it started as."""

    def last_pivot(G: Array) -> float:
        T = G.copy()
        for k in range(len(T) - 1):
            sweep_on(T, k)
        return float(T[-1, -1] / G[-1, -1])

    designs = [trial.X for trial in lab.trials("combination", (30, 5), DESIGNS)]
    grams = [X.T @ X for X in designs]
    pivots = np.array([last_pivot(G) for G in grams])
    zeros, exact_zeros = int((pivots == 0).sum()), sum(last_pivot(X.T @ X) == 0 for X in map(rational, designs))
    factored = 0
    for G in grams:
        with suppress(LinAlgError):
            cholesky.factor(G)
            factored += 1
    ordered = Curve({at + 1: [value] for at, value in enumerate(np.sort(np.abs(pivots)))})
    return Finding(
        {
            "designs": DESIGNS,
            "zero pivots in floating point": zeros,
            "zero pivots in fractions": exact_zeros,
            "largest pivot, in units of u": ordered.worst / lab.u,
            "designs that Cholesky factored without an error": factored,
        },
        [Chart("The last pivot", "designs, sorted", "|pivot| / diagonal", {"floating point": ordered}, log_x=False)],
        [Check("Every last pivot is zero", zeros == DESIGNS)],
        "the arithmetic is exact",
        [Check("The same in fractions", exact_zeros == DESIGNS)],
    )


@claim(13, "pivoted-rank", "The diagonal of a pivoted R reveals the rank")
def pivoted_rank(lab: Lab) -> Finding:
    """The last diagonal entry of R over the first is compared with the exact 1/κ: on 100×10 matrices with one small
    singular value, and on Kahan's triangles, which pivoting leaves as they are."""

    def shown(trial: Trial) -> float:
        diagonal = np.abs(qr(trial.X, mode="r", pivoting=True)[0].diagonal())
        return float(diagonal[-1] / diagonal[0])

    random = lab.graded(0.8, spectrum="one-small")
    orders = np.linspace(5, -3 * np.log(lab.u), 6).astype(int).tolist()  # κ reaches about 1/u
    kahan = {trial.truth.facts.kappa: [trial] for p in orders for trial in lab.trials("kahan", (p, p), 1)}
    curves = {"random": Curve.of(random, shown), "Kahan": Curve.of(kahan, shown)}
    excess = {name: max(x * max(values) for x, values in curve.points.items()) for name, curve in curves.items()}
    checks = [Check(f"It is never {MARGIN}× too large: {name}", ratio < MARGIN) for name, ratio in excess.items()]
    guide = {"1/κ": Curve({x: [1 / x] for x in (1, max(kahan))})}
    return Finding(
        {
            f"|rₚₚ / r₁₁| of Kahan's matrix of order {orders[-1]}": curves["Kahan"].last,
            "its exact 1/κ": 1 / max(kahan),
            **{f"largest overestimate, {name}": ratio for name, ratio in excess.items()},
        },
        [Chart("Pivoted QR", "κ", "|rₚₚ / r₁₁|", curves, guide)],
        checks,
        "X is not built to defeat pivoting, as Kahan's matrix is",
        checks[:1],
    )


@claim(14, "pivoted-minimum-norm", "Pivoted QR gives the minimum-norm solution")
def pivoted_minimum_norm(lab: Lab) -> Finding:
    """On 100×10 integer designs of short rank, the exact minimum-norm solution is compared with that of pivoted QR,
    and with what a second QR from the right makes of it."""
    trials = {lost: lab.trials("combination", count=lost) for lost in range(1, 7)}

    def miss(solver: str, trial: Trial) -> float:
        return distance(trial.fit(solver).coef, trial.exact.coef)

    basic, complete = (Curve.of(trials, partial(miss, solver)) for solver in ("pivoted", "pivoted-min-norm"))
    length = Curve.of(trials, lambda trial: size(trial.fit("pivoted").coef) / size(trial.exact.coef))
    curves = {"pivoted QR": basic, "with a second QR": complete}
    return Finding(
        {
            "least distance of pivoted QR from the shortest solution": min(basic.values),
            "its median length over the shortest": float(np.median(length.values)),
            "largest distance after a second QR": complete.worst,
        },
        [Chart("Short rank", "p − rank", "distance from the shortest β", curves, log_x=False)],
        [Check("Half the digits of every solution are those of the shortest", basic.worst < lab.u**0.5)],
    )


@claim(15, "estimable-contrasts", "Estimable contrasts do not depend on the generalised inverse")
def estimable_contrasts(lab: Lab) -> Finding:
    """One-way layouts with an intercept and every level are solved by five methods, which pick different solutions.
    The spread between methods is taken over all differences of two levels, and over the coefficients themselves."""
    solvers = ("svd", "normal-pinv", "pivoted", "linpack", "sweep")
    trials = {levels: lab.trials("dummy-trap", (100, levels + 1), factors=1) for levels in (4, 6, 8, 12, 16)}

    def spread(contrasted: bool, trial: Trial) -> float:
        B = wide(np.array([trial.fit(solver).coef for solver in solvers]))
        if contrasted:
            B = np.column_stack([B[:, i] - B[:, j] for i, j in combinations(range(1, B.shape[1]), 2)])
        return float(np.ptp(B, axis=0).max() / np.abs(B).max())

    contrasts, coefficients = (Curve.of(trials, partial(spread, each)) for each in (True, False))
    curves = {"coefficients": coefficients, "differences of levels": contrasts}
    return Finding(
        {"largest spread of a contrast": contrasts.worst, "least spread of the coefficients": min(coefficients.values)},
        [Chart("Five generalised inverses", "levels", "spread between methods", curves, log_x=False)],
        [
            Check(f"Contrasts agree within {MARGIN} × 10²u", contrasts.worst < MARGIN * WELL_CONDITIONED**2 * lab.u),
            Check("The solutions themselves differ far more", min(coefficients.values) > CLEARLY * contrasts.worst),
        ],
    )
