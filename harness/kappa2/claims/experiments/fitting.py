"""Sums of squares, fitted values and p-values."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from mpmath import mp
from scipy.special import stdtr

from kappa2.claims.charts import Chart
from kappa2.claims.claim import CLEARLY, Check, Finding, claim
from kappa2.claims.curves import Curve
from kappa2.claims.lab import Lab, Trial, changed, distance, size, wide
from kappa2.metrics import MARGIN
from kappa2_problems.exact.doubled import SplitMatrix

FREEDOM = 100
QUOTED_ERROR = 1e-3  # p-values are quoted to three digits


@claim(11, "rss-by-subtraction", "RSS = ‖y‖² − ‖c‖² is the more stable formula")
def rss_by_subtraction(lab: Lab) -> Finding:
    """After Householder QR, with c = Q₁ᵀy, the formula is compared with the plain ‖y − Xβ‖² on 100×10 problems of
    κ = 10 and ever closer fits."""

    def subtracted(trial: Trial) -> Any:
        return trial.fit("rss-by-subtraction").rss

    def summed(trial: Trial) -> Any:
        r = trial.y - trial.X @ trial.fit("householder").coef
        return r @ r

    trials = {10**-k: lab.trials("graded", log10_kappa=1, residual=10**-k) for k in lab.decades(0, 0.6)}
    formula = Curve.of(trials, lambda trial: distance([subtracted(trial)], [trial.exact.rss]))
    plain = Curve.of(trials, lambda trial: distance([summed(trial)], [trial.exact.rss]))
    closest, gain = min(trials), plain.times(formula, lab.u)
    return Finding(
        {
            "slope of the error of ‖y‖² − ‖c‖² against the residual": formula.within(lab.u**0.5).slope(),
            "slope of the error of ‖y − Xβ‖²": plain.within(lab.u**0.5).slope(),
            "most that the subtraction gains, as a ratio of median errors": gain,
            "most that it loses": formula.times(plain, lab.u),
            f"subtractions that are not positive at a residual of {closest:.0e}, of {lab.replicates}": sum(
                bool(subtracted(trial) <= 0) for trial in trials[closest]
            ),
        },
        [Chart("Two formulas", "‖r‖/‖Xβ‖", "error of RSS", {"‖y‖² − ‖c‖²": formula, "‖y − Xβ‖²": plain})],
        [Check("At some residual the subtraction gains a digit", gain > CLEARLY)],
    )


@claim(12, "fitted-from-q", "Q₁c gives better fitted values than Xβ")
def fitted_from_q(lab: Lab) -> Finding:
    """Both come from one Householder factorisation of 40×6 problems with a small residual, √u of the signal. The
    fitted values are compared with the exact ones, and each residual is tested for orthogonality to X."""
    residual = float(f"{lab.u**0.5:.0e}")
    trials = {10**k: lab.trials("graded", (40, 6), log10_kappa=k, residual=residual) for k in lab.decades(0, 0.7)}

    def through_q(trial: Trial) -> tuple[Any, Any]:
        fit = trial.fit("householder")
        return fit.fitted, fit.residuals

    def through_x(trial: Trial) -> tuple[Any, Any]:
        fitted = trial.X @ trial.fit("householder").coef
        return fitted, trial.y - fitted

    def error(route: Callable[[Trial], Any], trial: Trial) -> float:
        return distance(route(trial)[0], trial.exact.predict(trial.X))

    def slant(route: Callable[[Trial], Any], trial: Trial) -> float:
        r = wide(route(trial)[1])
        return size(SplitMatrix(wide(trial.X)).transposed_times(r)[0]) / (size(trial.X) * size(r))

    routes = {"Q₁c": through_q, "Xβ": through_x}
    values, slants = ({n: Curve.of(trials, partial(f, r)) for n, r in routes.items()} for f in (error, slant))
    gains = [curves["Xβ"].times(curves["Q₁c"], lab.u) for curves in (values, slants)]
    return Finding(
        {"most that Q gains in the fitted values, as a ratio": gains[0], "the same in orthogonality": gains[1]},
        [Chart("Fitted values", "κ", "error", values), Chart("Residuals", "κ", "‖Xᵀr‖ / (‖X‖‖r‖)", slants)],
        [Check("At some κ the fitted values gain a digit", gains[0] > CLEARLY)],
        "better means that the residual is more nearly orthogonal to X",
        [Check("At some κ the orthogonality gains a digit", gains[1] > CLEARLY)],
    )


@claim(21, "one-minus-cdf", "1 − cdf gives the p-value")
def one_minus_cdf(lab: Lab) -> Finding:
    """Two-sided p-values of Student's t on 100 degrees of freedom, as 2(1 − cdf(t)) and as 2 cdf(−t), are compared
    with the incomplete beta function at 50 digits."""
    real, context = np.dtype(lab.dtype).type, mp.clone()
    context.dps = 50
    exact = {
        t: context.betainc(FREEDOM / 2, 0.5, 0, context.mpf(FREEDOM) / (FREEDOM + t * t), regularized=True)
        for t in range(1, 13)
    }
    statistics = {float(p): [t] for t, p in exact.items()}

    def subtracted(t: int) -> Any:
        return 2 * (1 - real(stdtr(FREEDOM, t)))

    naive = Curve.of(statistics, lambda t: distance([subtracted(t)], [exact[t]]))
    tail = Curve.of(statistics, lambda t: distance([2 * real(stdtr(FREEDOM, -t))], [exact[t]]))
    least = 2 * lab.u / QUOTED_ERROR
    return Finding(
        {
            "true p-value at t = 12": float(exact[12]),
            "2(1 − cdf) there": float(subtracted(12)),
            "slope of its error against p": naive.within(lab.u).slope(),
            "largest error of 2 cdf(−t)": tail.worst,
        },
        [Chart("Student's t", "true p-value", "error of p", {"2(1 − cdf(t))": naive, "2 cdf(−t)": tail})],
        [Check("Every p-value has three correct digits", naive.worst < QUOTED_ERROR)],
        f"p is above {least:.0e}",
        [Check("The same for those p-values", naive.within(least).worst < QUOTED_ERROR)],
    )


@claim(22, "sums-of-squares", "SST = SSR + SSE")
def sums_of_squares(lab: Lab) -> Finding:
    """Noisy 100×10 problems, with a constant added to y, are fitted with and without an intercept. SST and SSR are
    taken about the mean of y."""

    def defect(trial: Trial) -> float:
        y, fitted = wide(trial.y), wide(trial.fit("householder").fitted)
        total, explained, left = (size(v) ** 2 for v in (y - y.mean(), fitted - y.mean(), y - fitted))
        return abs(total - explained - left) / total

    def shifted(trial: Trial, shift: float) -> Trial:
        return trial.but(y=trial.y + trial.y.dtype.type(shift * trial.y.std() - trial.y.mean()))

    trials = changed(lab.trials("graded", log10_kappa=1, residual=1), (0.01, 0.03, 0.1, 0.3, 1, 3, 10), shifted)
    without = Curve.of(trials, defect)
    within = Curve.of(trials, lambda trial: defect(trial.but(X=np.column_stack([np.ones_like(trial.y), trial.X]))))
    limit = MARGIN * max(trials) * lab.u
    return Finding(
        {"largest defect with an intercept": within.worst, "largest defect without": without.worst},
        [Chart("The identity", "mean / spread of y", "defect / SST", {"no intercept": without, "intercept": within})],
        [Check(f"In every fit the defect is below {MARGIN} × 10u", max(within.worst, without.worst) < limit)],
        "the model has an intercept",
        [Check("The same in the fits with an intercept", within.worst < limit)],
    )
