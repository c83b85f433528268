"""Who pays κ, and who pays κ²."""

from math import inf

import numpy as np

from kappa2.claims.charts import Chart
from kappa2.claims.claim import CLEARLY, Check, Finding, claim, slope_is
from kappa2.claims.curves import Curve
from kappa2.claims.lab import Lab, attainable, errors, wide
from kappa2.metrics import MARGIN
from kappa2.registry import built_in_solvers
from kappa2.report.blocks import digits

DIRECT = ("Information matrix", "Orthogonal", "Repaired")
WELL_CONDITIONED = 10
TEXTBOOK_KAPPA = 1e6


def power_guides(lab: Lab, curve: Curve) -> dict[str, Curve]:
    return {name: Curve({x: [x**k * lab.u] for x in curve.points}) for k, name in ((1, "κu"), (2, "κ²u"))}


@claim(1, "methods-agree", "On a well-conditioned problem all methods agree")
def methods_agree(lab: Lab) -> Finding:
    """Every built-in direct method solves the same 100×10 problems, with a residual of a tenth of the signal."""
    names = [name for name, each in built_in_solvers().items() if each.group in DIRECT and "gaussian" in each.models]
    trials = {kappa: level[:5] for kappa, level in lab.graded(0.3, residual=0.1).items()}
    found = {kappa: [[trial.error(name) for name in names] for trial in level] for kappa, level in trials.items()}
    worst, typical = Curve.of(found, max), Curve.of(found, lambda each: float(np.median(each)))
    largest = worst.within(high=WELL_CONDITIONED).worst
    curves = {"the worst method": worst, "the median method": typical, "the best method": Curve.of(found, min)}
    return Finding(
        {"methods": len(names), "largest error of any method up to κ = 10": largest},
        [Chart("All direct methods", "κ", "error of β", curves)],
        [Check(f"Up to κ = 10 every error is below {MARGIN} × 10²u", largest < MARGIN * WELL_CONDITIONED**2 * lab.u)],
    )


@claim(2, "kappa-squared", "κ(XᵀX) = κ(X)², and the normal equations lose twice the digits of QR")
def kappa_squared(lab: Lab) -> Finding:
    """Consistent 100×10 systems of graded κ are solved by LU on the normal equations and by Householder QR.
    κ(XᵀX) is that of the matrix as it is formed in the working precision."""
    trials = lab.graded(0.9)
    gram = Curve.of(trials, lambda trial: np.linalg.cond(wide(trial.X.T @ trial.X)))
    normal, qr = errors(trials, "normal"), errors(trials, "householder")
    slopes = [gram.within(high=0.1 * lab.u**-0.5).slope(), normal.growth(), qr.growth()]
    named = dict(zip(("κ(XᵀX)", "the normal equations' error", "QR's error"), slopes, strict=True))
    squares = {"κ²": Curve({kappa: [kappa**2] for kappa in trials})}
    return Finding(
        {f"slope of {name} against κ": slope for name, slope in named.items()},
        [
            Chart("Zero residual", "κ", "error of β", {"normal equations": normal, "QR": qr}, power_guides(lab, qr)),
            Chart("Rounding caps κ(XᵀX) near 1/u", "κ", "κ(XᵀX)", {"normal equations": gram}, squares, top=lab.u**-1.5),
        ],
        [slope_is(power, *each) for power, each in zip((2, 2, 1), named.items(), strict=True)],
    )


@claim(3, "qr-escapes", "QR escapes κ²")
def qr_escapes(lab: Lab) -> Finding:
    """Householder QR solves 100×10 problems of graded κ, with residuals from zero to the size of the signal."""
    curves = {f"{r:g}": errors(lab.graded(0.9, residual=r), "householder") for r in (0, 0.001, 1)}
    given = {10**k: {"log10_kappa": k, "residual": 10**-k, "spectrum": "one-large"} for k in lab.decades(0, 0.9)}
    curves["1/κ"] = errors({kappa: lab.trials("graded", **each) for kappa, each in given.items()}, "householder")
    named = {f"‖r‖/‖Xβ‖ = {residual}": curve for residual, curve in curves.items()}
    slopes = {name: curve.growth() for name, curve in named.items()}
    zero, _, large, shrinking = (slope_is(1, f"the error at {name}", slope) for name, slope in slopes.items())
    return Finding(
        {f"slope against κ at {name}": slope for name, slope in slopes.items()},
        [Chart("Householder QR", "κ", "error of β", named, power_guides(lab, curves["0"]))],
        [zero, large],
        "the residual is small, at most about ‖Xβ‖/κ",
        [zero, shrinking],
    )


@claim(4, "normal-meaningless", "At κ = 1e6 the normal equations are meaningless")
def normal_meaningless(lab: Lab) -> Finding:
    """LU on the normal equations solves consistent 100×10 systems. An answer is meaningless when it has less than
    one correct digit."""
    trials = {10.0**k: lab.trials("graded", log10_kappa=k, spectrum="one-large") for k in range(12)}
    curve = errors(trials, "normal")
    left = digits(curve.medians[TEXTBOOK_KAPPA])
    pairs = zip((trial for level in trials.values() for trial in level), curve.values, strict=True)
    lost = [(trial, error) for trial, error in pairs if digits(error) < 1]
    return Finding(
        {
            "median correct digits at κ = 1e6": left,
            "first κ with a meaningless median": min(
                (kappa for kappa, median in curve.medians.items() if digits(median) < 1), default=inf
            ),
            "meaningless or refused solves": len(lost),
            "of these, with no error or warning": sum(e < inf and not t.outcome("normal").warning for t, e in lost),
        },
        [Chart("Zero residual", "κ", "error of β", {"normal equations": curve}, power_guides(lab, curve))],
        [Check("At κ = 1e6 the median solve has less than one correct digit", left < 1)],
    )


@claim(16, "gram-pseudo-inverse", "(XᵀX)⁺Xᵀy is as good as X⁺y")
def gram_pseudo_inverse(lab: Lab) -> Finding:
    """The two pseudo-inverses, each cut at its own rounding level, solve consistent 100×10 systems."""
    trials = lab.graded(0.7)
    gram, direct = errors(trials, "normal-pinv"), errors(trials, "svd")
    ratio, kappa = gram.times(direct, lab.u), max(trials)
    benign = gram.within(high=WELL_CONDITIONED).times(direct, lab.u)
    return Finding(
        {
            f"error of (XᵀX)⁺Xᵀy at κ = {kappa:.0e}": gram.last,
            f"error of X⁺y at κ = {kappa:.0e}": direct.last,
            "largest ratio of the median errors": ratio,
            "the same up to κ = 10": benign,
            "slope of (XᵀX)⁺Xᵀy against κ": gram.growth(),
            "slope of X⁺y against κ": direct.growth(),
        },
        [
            Chart(
                "Zero residual",
                "κ",
                "error of β",
                {"(XᵀX)⁺Xᵀy": gram, "X⁺y": direct},
                {"attainable": attainable(trials)},
            )
        ],
        [Check("At every κ its median error is within a digit of that of X⁺y", ratio < CLEARLY)],
    )
