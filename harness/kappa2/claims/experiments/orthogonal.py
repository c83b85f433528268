"""Gram-Schmidt, Householder, and what is computed from their factors."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import LinAlgError, get_lapack_funcs

from kappa2.algorithms import cholesky
from kappa2.algorithms.gram_schmidt import classical, modified
from kappa2.algorithms.householder import triangularise
from kappa2.claims.charts import Chart
from kappa2.claims.claim import CLEARLY, Check, Finding, claim, slope_is
from kappa2.claims.curves import Curve
from kappa2.claims.experiments.squaring import WELL_CONDITIONED, power_guides
from kappa2.claims.lab import Lab, Trial, attainable, errors, size, wide
from kappa2.metrics import MARGIN
from kappa2_problems.model import Array

Factor = Callable[[Array, Array], tuple[Array, Array]]


@claim(5, "gram-schmidt-orthogonality", "Classical Gram-Schmidt loses orthogonality as κ², modified as κ")
def gram_schmidt_orthogonality(lab: Lab) -> Finding:
    """Both forms factor 100×10 matrices of graded κ, and so does the classical form done twice."""

    def loss(factor: Factor, trial: Trial) -> float:
        Q = wide(factor(trial.X, trial.y)[0][:, :-1])
        return size(Q.T @ Q - np.eye(Q.shape[1]))

    forms: dict[str, Factor] = {
        "classical": partial(classical, passes=1),
        "modified": modified,
        "twice": partial(classical, passes=2),
    }
    curves = {name: Curve.of(lab.graded(0.9), partial(loss, factor)) for name, factor in forms.items()}
    slopes = {name: curve.growth() for name, curve in curves.items()}
    return Finding(
        {f"slope against κ, {name}": slope for name, slope in slopes.items()},
        [Chart("Loss of orthogonality", "κ", "‖QᵀQ − I‖", curves, power_guides(lab, curves["modified"]))],
        [slope_is(2, "the classical form", slopes["classical"]), slope_is(1, "the modified form", slopes["modified"])],
    )


@claim(6, "mgs-stable", "Modified Gram-Schmidt solves least squares stably")
def mgs_stable(lab: Lab) -> Finding:
    """Consistent 100×10 systems are solved by running the method on [X y], and by forming Qᵀy afterwards."""
    trials = lab.graded(0.8)
    curves, bound = {"on [X y]": errors(trials, "mgs"), "through Qᵀy": errors(trials, "mgs-qty")}, attainable(trials)
    excess = {name: curve.times(bound, 0) for name, curve in curves.items()}
    checks = [
        Check(f"The error {name} stays within {MARGIN}× the attainable", excess[name] < MARGIN) for name in curves
    ]
    return Finding(
        {f"slope against κ, {name}": curve.growth() for name, curve in curves.items()}
        | {f"largest median error over the attainable, {name}": ratio for name, ratio in excess.items()},
        [Chart("Zero residual", "κ", "error of β", curves, {"attainable": bound})],
        checks,
        "y is orthogonalised as one more column",
        checks[:1],
    )


@claim(9, "r-is-cholesky", "R from QR is the transposed Cholesky factor")
def r_is_cholesky(lab: Lab) -> Finding:
    """Householder's R is compared with the upper Cholesky factor of XᵀX, as it comes and with each row signed so
    that its diagonal is positive."""

    def difference(signed: bool, trial: Trial) -> float:
        R = triangularise(trial.X, trial.y).R
        try:
            return size(R * (np.sign(R.diagonal())[:, None] if signed else 1) - cholesky.factor(trial.X.T @ trial.X))
        except LinAlgError:
            return np.inf

    raw, signed = (Curve.of(lab.graded(0.45), partial(difference, each)) for each in (False, True))
    before, after = (curve.within(high=WELL_CONDITIONED).worst for curve in (raw, signed))
    limit = MARGIN * WELL_CONDITIONED * lab.u
    return Finding(
        {
            "largest difference up to κ = 10, as they come": before,
            "the same with signs matched": after,
            "slope of that difference against κ": signed.growth(),
        },
        [Chart("The two factors", "κ", "‖R − Lᵀ‖ / ‖X‖", {"as they come": raw, "signs matched": signed})],
        [Check(f"Up to κ = 10 they differ by less than {MARGIN} × 10u", before < limit)],
        "R's rows are signed to make its diagonal positive",
        [Check("The same with signs matched", after < limit)],
    )


@claim(10, "reflections", "p − 1 reflections triangularise X")
def reflections(lab: Lab) -> Finding:
    """Matrices of 10 columns and 10 to 20 rows get 9 reflections. What is left below the diagonal is measured
    against the length of the last column."""

    def left(trial: Trial) -> float:
        last = trial.X[:, -1]
        return size(triangularise(trial.X[:, :-1], last).qty[trial.X.shape[1] :]) / size(last)

    curve = Curve.of({extra: lab.trials("graded", (10 + extra, 10), log10_kappa=1) for extra in range(11)}, left)
    square, tall = curve.within(high=0).worst, curve.within(low=1)
    return Finding(
        {"most that is left, square": square, "least that is left, tall": min(tall.values)},
        [Chart("After p − 1 reflections", "n − p", "left below the diagonal", {"Householder": curve}, log_x=False)],
        [Check(f"At every shape less than {MARGIN}u is left", curve.worst < MARGIN * lab.u)],
        "X is square",
        [Check("The same when n = p", square < MARGIN * lab.u)],
    )


def times_inverse(X: Array, y: Array) -> Array:
    qr = triangularise(X, y)
    return np.asarray(get_lapack_funcs("trtri", (qr.R,))(qr.R)[0] @ qr.qty[: X.shape[1]])


@claim(20, "inverting-r", "Inverting R is less accurate than back substitution")
def inverting_r(lab: Lab) -> Finding:
    """From one Householder factorisation, β is found both as R⁻¹c and by back substitution. The 100×10 systems are
    consistent, with a geometric spectrum or with one small singular value."""
    plots, ratios = [], {}
    for spectrum in ("geometric", "one-small"):
        trials = lab.graded(0.8, spectrum=spectrum)
        inverse, substituted = errors(trials, times_inverse), errors(trials, "householder")
        ratios[f"largest ratio of the median errors, {spectrum} spectrum"] = inverse.times(substituted, lab.u)
        plots.append(Chart(f"Spectrum: {spectrum}", "κ", "error of β", {"R⁻¹c": inverse, "substitution": substituted}))
    return Finding(ratios, plots, [Check("At some κ the inverse loses a digit more", max(ratios.values()) > CLEARLY)])
