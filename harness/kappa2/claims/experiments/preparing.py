"""Scaling, centering and weighting the data first."""

from functools import partial

import numpy as np

from kappa2.claims.charts import Chart
from kappa2.claims.claim import CLEARLY, Check, Finding, claim
from kappa2.claims.curves import Curve
from kappa2.claims.lab import Lab, Trial, changed, distance, errors
from kappa2.metrics import MARGIN
from kappa2_problems.families.units import units


@claim(17, "column-scaling", "QR is sensitive to column scaling")
def column_scaling(lab: Lab) -> Finding:
    """The columns of 100×10 problems of κ = 10 are put in ever more different units, each a power of two. Unpivoted
    QR, Cholesky and pivoted QR with the usual rank cutoff solve them."""

    def rescaled(trial: Trial, ratio: float) -> Trial:
        return trial.but(X=np.ldexp(trial.X, np.frexp(units(trial.X.shape[1], np.log10(ratio)))[1]))

    plain = lab.trials("graded", log10_kappa=1, residual=0.1)
    trials = changed(plain, [10**k for k in lab.decades(0, 1.3)[::2]], rescaled)

    def differing(solver: str) -> int:
        """Solves whose coefficients, scaled back, are not those of the plain problem in every bit."""
        pairs = (pair for level in trials.values() for pair in zip(plain, level, strict=True))
        return sum(bool((a.fit(solver).coef != b.fit(solver).coef * (b.X[0] / a.X[0])).any()) for a, b in pairs)

    names = {"householder": "unpivoted QR", "cholesky": "Cholesky", "pivoted": "pivoted QR"}
    curves = {name: errors(trials, solver) for solver, name in names.items()}
    growth = {name: max(curve.medians.values()) / curve.first for name, curve in curves.items()}
    ranks = Curve.of(trials, lambda trial: trial.fit("pivoted").rank)
    checks = [Check(f"Scaling costs {name} a digit", growth[name] > CLEARLY) for name in ("unpivoted QR", "pivoted QR")]
    return Finding(
        {
            "scaled solves": len(ranks.values),
            **{f"of these, changed in any bit: {name}": differing(solver) for solver, name in names.items()},
            "lowest rank that pivoted QR reported, of 10": int(min(ranks.values)),
        },
        [
            Chart("Coefficients", "ratio of units", "error of β", curves),
            Chart("Rank", "ratio of units", "reported rank", {"pivoted QR": ranks}, log_y=False),
        ],
        checks,
        "it decides a rank",
        [checks[1], Check("Its reported rank falls", ranks.last < ranks.first)],
    )


@claim(18, "centering", "Centering improves accuracy")
def centering(lab: Lab) -> Finding:
    """A predictor lies ever further from the origin. The normal equations solve the 100×4 problem as it is, after the
    means are subtracted from the data (two passes), and after they are subtracted from the sums of products (one
    pass). The error is that of the predictor's slope."""
    trials = {10**k: lab.trials("offset", (100, 4), log10_offset=k) for k in lab.decades(0, 0.4)}

    def error(solver: str, trial: Trial) -> float:
        return distance(trial.fit(solver).coef[1:2], trial.exact.coef[1:2])

    names = {"cholesky": "not centered", "one-pass-centering": "one pass", "centered-cholesky": "two passes"}
    curves = {name: Curve.of(trials, partial(error, solver)) for solver, name in names.items()}
    gains = {name: curves["not centered"].last / max(curves[name].last, lab.u) for name in ("two passes", "one pass")}
    checks = [Check(f"At the largest offset it gains a digit: {name}", gain > CLEARLY) for name, gain in gains.items()]
    # The replicates share the offset column and its rounding errors, so each level counts once.
    slopes = {
        name: Curve({x: [y] for x, y in curve.within(3).medians.items()}).slope() for name, curve in curves.items()
    }
    return Finding(
        {f"error at an offset of {max(trials):.0e}, {name}": curve.last for name, curve in curves.items()}
        | {f"slope against the offset, {name}": slope for name, slope in slopes.items()},
        [Chart("Normal equations", "offset / range", "error of the slope", curves)],
        checks,
        "the means are subtracted from the data, in a pass of their own",
        checks[:1],
    )


@claim(19, "stiff-weights", "QR of W^½X is safe")
def stiff_weights(lab: Lab) -> Finding:
    """Five rows of a benign 100×10 design, placed at random, weigh ever more than the rest. Householder QR factors
    W^½X as it comes, and with its rows sorted by size and its columns pivoted."""
    trials = {10**k: lab.trials("stiff", log10_ratio=k) for k in lab.decades(0, 1.6)[::2]}
    curves = {"as it comes": errors(trials, "householder"), "sorted and pivoted": errors(trials, "householder-sorted")}
    growth = {name: max(curve.medians.values()) / curve.first for name, curve in curves.items()}
    checks = [Check(f"The weights never raise the median error {MARGIN}×: {k}", v < MARGIN) for k, v in growth.items()]
    return Finding(
        {f"error at a ratio of {max(trials):.0e}, {name}": curve.last for name, curve in curves.items()}
        | {f"slope against the ratio, {name}": curve.within(1e3).slope() for name, curve in curves.items()},
        [Chart("Householder QR", "ratio of weights", "error of β", curves)],
        checks,
        "the rows are sorted and the columns pivoted",
        checks[1:],
    )
